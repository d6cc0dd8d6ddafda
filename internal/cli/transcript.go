package cli

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
)

// transcriptFlags are those with which weir show prints content in place of its report.
type transcriptFlags struct {
	cmd       *cobra.Command
	whole     bool
	request   int
	level     string
	clearance security.Confidentiality
}

func addTranscriptFlags(cmd *cobra.Command) *transcriptFlags {
	f := &transcriptFlags{cmd: cmd}
	cmd.Flags().BoolVar(&f.whole, "transcript", false, "show what each model was shown and answered, and each call's real arguments and result")
	cmd.Flags().IntVar(&f.request, "request", 0, "print the bytes that the provider got in this `STEP` of the transcript")
	cmd.Flags().StringVar(&f.level, "clearance", "user_identity", "leave out of the transcript all that is above this `LEVEL`: public, private or user_identity")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch err := f.clearance.UnmarshalText([]byte(f.level)); {
		case err != nil:
			return usagef("--clearance: %w", err)
		case f.whole && cmd.Flags().Changed("request"):
			return usagef("give either --transcript or --request")
		case cmd.Flags().Changed("clearance") && !f.wanted():
			return usagef("--clearance goes with --transcript or --request")
		}
		return nil
	}
	return f
}

func (f *transcriptFlags) wanted() bool { return f.whole || f.cmd.Flags().Changed("request") }

func (a *app) showTranscript(ctx context.Context, c *starter.Client, r report, f *transcriptFlags, id string) error {
	if !f.whole {
		return a.showRequest(ctx, c, id, f)
	}
	t, err := c.Transcript(ctx, id, f.clearance)
	if err != nil {
		return err
	}
	return a.emit(t, func() {
		a.out.line("Run      %s\nGraph    %s\nStatus   %s\nLabel    %s", r.ID, r.Graph, a.out.status(r.Status), a.out.label(r.Label))
		a.out.line("Tokens   %d in, %d out", r.Tokens.Input, r.Tokens.Output)
		a.out.costLine(r.Cost)
		a.out.transcript(t)
	})
}

// showRequest prints a step's requests as they were sent. Only a terminal gets invisible characters as escapes.
func (a *app) showRequest(ctx context.Context, c *starter.Client, id string, f *transcriptFlags) error {
	bodies, err := c.RequestBodies(ctx, id, f.request, f.clearance)
	for i, body := range bodies {
		if isTerminal(os.Stdout) {
			fmt.Fprintln(a.out, text.VisibleJSON(strings.TrimSuffix(string(body), "\n")))
		} else if _, _ = a.out.Write(body); i+1 < len(bodies) && !bytes.HasSuffix(body, []byte("\n")) { // The printer keeps its error.
			fmt.Fprintln(a.out)
		}
	}
	return err
}

func (p *printer) transcript(t starter.Transcript) {
	for _, lack := range t.Lacks {
		p.line("\n%s", p.paint(yellow, lack))
	}
	for _, s := range t.Steps {
		p.transcriptHeading(s)
		if s.Event == string(wire.EventStarted) {
			p.content("input", "", t.Input)
		}
		for _, name := range slices.Sorted(maps.Keys(s.Arguments)) {
			p.content("argument", name, new(s.Arguments[name]))
		}
		for _, r := range s.Requests {
			p.request(r)
		}
		p.content("result", "", s.Result)
		p.content("error", "", s.Error)
		if s.Callee != "" {
			p.line("  %s %s", p.field("callee"), shell("weir", "show", s.Callee, "--transcript"))
		}
	}
	if len(t.Unplaced) > 0 {
		p.line("\n%s", p.paint(bold, "Turns that cannot be matched to their steps"))
	}
	for _, r := range t.Unplaced {
		p.request(r)
		p.line("")
	}
}

func (p *printer) transcriptHeading(s starter.TranscriptStep) {
	name := s.Node
	if s.Item > 0 {
		name += fmt.Sprintf("[%d]", s.Item)
	}
	if s.Tool != "" && s.Tool != s.Node {
		name += " > " + s.Tool
	}
	event := s.Event
	if turn := fmt.Sprint("turn ", s.Turn); s.Event == string(wire.EventTurn) && s.Turn > 0 {
		event = turn
	} else if s.Tool == "" && s.Turn > 0 {
		event = turn + ", " + event
	}
	heading := safely("%s  %s  %s", p.paint(bold, fmt.Sprintf("#%d  %s", s.Seq, name)), p.paint(eventColours[wire.Event(s.Event)], event), p.label(s.Label))
	if s.Took > 0 {
		heading += safely("  %s", text.Duration(s.Took))
	}
	p.line("\n%s", heading)
	for _, u := range s.Usage {
		p.line("  %s %s", p.field("model"), u.String())
	}
	if s.Note != "" {
		p.line("  %s %s", p.field("note"), s.Note)
	}
}

func (p *printer) request(r starter.Request) {
	if r.Purpose != string(wire.ForTurn) {
		p.line("  %s for %s, to %s  %s", p.field("request"), r.Purpose, r.Model, p.label(r.Label))
	}
	for _, why := range r.Rose {
		p.line("  %s %s", p.field("rose"), p.paint(yellow, why))
	}
	if r.Withheld {
		p.line("  %s The request and its reply are %s.", p.field("withheld"), r.Label.Confidentiality())
	}
	p.passage("system", r.Instructions)
	p.passage("tools", strings.Join(r.Tools, ", "))
	if r.Recalls {
		p.line("  %s Earlier messages of its thread come first; --request prints them.", p.field("memory"))
	}
	for _, m := range r.Shown {
		p.message(m.Role, m)
	}
	for _, id := range slices.Sorted(maps.Keys(r.Hidden)) {
		p.content("hidden", "["+id+"]", new(r.Hidden[id]))
	}
	if r.Reply != nil {
		p.message("reply", *r.Reply)
	}
}

func (p *printer) message(field string, m starter.ModelMessage) {
	p.passage(field, m.Text)
	for _, call := range m.Calls {
		p.passage("calls", call.Tool+" "+call.Arguments)
	}
}

// content prints a value under its name and its label.
func (p *printer) content(field, name string, c *starter.Content) {
	if c == nil {
		return
	}
	heading := safely("  %s %s", p.field(field), p.label(c.Label))
	if name != "" {
		heading = safely("  %s %s  %s", p.field(field), name, p.label(c.Label))
	}
	const short = 60
	switch s := security.NewValue(c.Value, security.Taint{}).String(); {
	case c.Withheld:
		p.line("%s  (withheld)", heading)
	case len(s) <= short && !strings.Contains(s, "\n"):
		p.line("%s  %s %s", heading, p.paint(dim, "|"), s)
	default:
		p.line("%s", heading)
		p.passage("", s)
	}
}

// passage prints somebody else's text. A bar starts each of its lines, so that none can pass for one of Weir's.
func (p *printer) passage(field, s string) {
	for line := range strings.Lines(s) {
		p.line("  %s %s %s", p.field(field), p.paint(dim, "|"), strings.TrimSuffix(line, "\n"))
		field = ""
	}
}

func (p *printer) field(name string) styled { return p.paint(dim, fmt.Sprintf("%-9s", name)) }
