package cli

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/starter"
)

func when(t time.Time) string { return t.Local().Format(time.DateTime) }

var statusColours = map[starter.Status]string{
	starter.Completed: green, starter.Waiting: yellow, starter.Stalled: red, starter.Failed: red, starter.Cancelled: red,
}

func (p *printer) status(s starter.Status) styled { return p.paint(statusColours[s], s) }

// approval prints all that a person needs to decide. Nothing of an argument is left out.
func (p *printer) approval(a starter.Approval) error {
	p.line("\n%s %s wants to call %s", p.paint(yellow, "Approval "+a.ID+":"), a.Graph+"/"+a.Node, p.paint(bold, a.Tool))
	p.line("  Run %s, asked %s, expires %s", a.Run, when(a.Asked), when(a.Expires))
	p.line("  Arguments")
	for _, name := range slices.Sorted(maps.Keys(a.Arguments)) {
		value, err := encode(a.Arguments[name], "")
		if err != nil {
			return err
		}
		// The label comes first, where a value cannot imitate it.
		p.line("    %s [%s] = %s", name, p.label(a.Labels[name]), value)
	}
	p.line("  Why it is held")
	for _, v := range a.Violations {
		p.line("    %s: %s", p.paint(red, v.Kind), v.Explanation)
	}
	if a.Departure != "" {
		p.line("    %s: %s", p.paint(red, "no permit"), a.Departure)
	}
	if a.Reason != "" {
		p.line("    %s: %s", p.paint(red, "the tool's check"), a.Reason)
	}
	if a.Approvers != "" {
		p.line("  Who decides\n    %s", a.Approvers)
	}
	for _, by := range a.ApprovedBy {
		p.line("    approved so far by %s", by.By)
	}
	if len(a.Findings) > 0 {
		p.line("  Suspicious text on the way here")
	}
	for _, f := range a.Findings {
		p.line("    %s, from %s:", f.Rule, cmp.Or(f.Tool, f.Node))
		p.line("      %s%s%s", f.Before, p.paint(red, ">>"+f.Match+"<<"), f.After)
	}
	return nil
}

// howToDecide prints the ways to answer an approval.
func (p *printer) howToDecide(a starter.Approval, at local.Endpoints) error {
	if at.TemporalUI != "" {
		p.line("  Temporal UI  %s", historyURL(at, a.Run))
	}
	p.line("  To approve   %s", shell("weir", "approve", a.ID))
	p.line("  To deny      %s", shell("weir", "deny", a.ID))
	if a.Signed {
		p.line("  It takes only signed decisions, so a plain Temporal signal has no effect.")
		return nil
	}
	input, err := encode(wire.Decision{ID: a.ID, Approve: new(true), By: username()}, "")
	words := []string{"temporal", "workflow", "signal"}
	if address := cmp.Or(os.Getenv("TEMPORAL_ADDRESS"), at.Temporal); address != "" {
		words = append(words, "--address", address)
	}
	p.line("  By signal    %s", shell(append(words, "--workflow-id", a.Run, "--name", wire.ApprovalSignal, "--input", string(input))...))
	return err
}

// stalls prints what has stalled in a run or those that it waits for, and the commands that resume it.
func (p *printer) stalls(all []member) {
	for _, m := range all {
		if m.elsewhere() && m.stalled() {
			p.line("\n%s %s of %s, in another store. Resume it there.", p.paint(red, "Stalled:"), m.ID, m.Graph)
		}
		for _, s := range m.Stalls {
			p.line("\n%s %s", p.paint(red, "Stalled at "+m.Graph+"/"+s.Node+":"), s.Reason.Message)
			if s.Reason.Detail != "" {
				p.line("  Detail             %s", s.Reason.Detail)
			}
			if s.Call != "" {
				p.line("  Idempotency key    %s", s.Call)
			}
			if s.ID == store.Lost {
				p.line("  It goes on by itself if Temporal gets it back.")
				p.line("  To give it up      %s", shell("weir", "cancel", m.ID, "--abandon"))
				continue
			}
			resume := shell("weir", "resume", m.ID)
			if len(m.Stalls) > 1 {
				resume = shell("weir", "resume", m.ID, "--stall", s.ID)
			}
			p.line("  To try it again    %s", resume)
			if s.Tool != "" && s.Tool != wire.ModelSink {
				p.line("  If it took effect  %s --result JSON", resume)
			}
			p.line("  To give it up      %s --failed", resume)
		}
	}
}

// result prints how a run ended: its output on out, and the rest on p.
func (p *printer) result(r starter.Run, out *printer) error {
	if r.Error != nil {
		p.line("\n%s %s", p.paint(red, "Error:"), r.Error.Message)
		if r.Error.Detail != "" {
			p.line("  Detail  %s", r.Error.Detail)
		}
	}
	if r.Forgotten {
		p.line("\nIts content has been erased.")
	}
	if r.Status != starter.Completed || r.Forgotten {
		return nil
	}
	p.line("")
	return out.json(r.Output, "  ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func orDash(words ...string) string { return cmp.Or(strings.Join(words, ", "), "-") }
