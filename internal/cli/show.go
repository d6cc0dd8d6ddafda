package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/starter"
)

var statuses = []string{
	string(starter.Running), string(starter.Waiting), string(starter.Stalled),
	string(starter.Completed), string(starter.Failed), string(starter.Cancelled),
}

func runsCommand(a *app) *cobra.Command {
	var filter starter.Filter
	cmd := &cobra.Command{
		Use:     "runs",
		Short:   "List runs, newest first",
		Example: "  weir runs --status waiting",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if filter.Status != "" && !slices.Contains(statuses, string(filter.Status)) {
				return usagef("--status %q is not one of %s", filter.Status, orDash(statuses...))
			}
			return nil
		},
	}
	page := addPaging(cmd)
	cmd.RunE = withClient(func(ctx context.Context, c *starter.Client, _ []string) error {
		filter.Page = page.request(a)
		runs, err := c.Runs(ctx, filter)
		if err != nil {
			return err
		}
		runs, more := cut(runs, filter.Page)
		defer page.sayMore(a, more)
		return a.emit(runs, func() {
			var rows [][]string
			for _, r := range runs {
				rows = append(rows, []string{r.ID, r.Graph, statusWord(r), r.Label.String(), when(r.Started)})
			}
			if rows == nil {
				a.log.line("No runs.")
				return
			}
			a.out.table([]string{"RUN", "GRAPH", "STATUS", "LABEL", "STARTED"}, rows)
		})
	})
	cmd.Flags().StringVar(&filter.Graph, "graph", "", "only runs of this graph")
	cmd.Flags().StringVar(&filter.Tag, "tag", "", "only runs with this `TAG`")
	cmd.Flags().StringVar((*string)(&filter.Status), "status", "", "only runs that are "+orDash(statuses...))
	_ = cmd.RegisterFlagCompletionFunc("graph", completeGraphs)
	_ = cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(statuses, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// A report is all that is known of a run.
type report struct {
	starter.Run
	Tokens struct {
		Input  int `json:"input"`
		Output int `json:"output"`
	} `json:"tokens"`
	Cost      starter.Cost       `json:"cost"`
	Approvals []starter.Approval `json:"approvals"`
	Waits     []starter.Wait     `json:"waits,omitempty"`
	Steps     []step             `json:"steps"`
	// SameID lists the other runs that have had its id.
	SameID []starter.Run `json:"same_id,omitempty"`

	family []member
}

func readReport(ctx context.Context, c *starter.Client, id string) (r report, err error) {
	if r.family, err = family(ctx, c, id); err != nil {
		return r, err
	}
	r.Run = r.family[0].Run
	if r.Steps, err = (trail{}).news(ctx, c, r.family); err != nil {
		return r, err
	}
	for _, s := range r.Steps {
		r.Tokens.Input += s.InputTokens
		r.Tokens.Output += s.OutputTokens
	}
	if r.Cost, err = c.RunCost(ctx, id); err != nil {
		return r, err
	}
	if r.SameID, err = c.SameID(ctx, r.Run); err != nil {
		return r, err
	}
	if r.Waits, err = c.Waits(ctx, id); err != nil {
		return r, err
	}
	r.Approvals, err = c.Approvals(ctx, id, starter.Page{})
	return r, err
}

// failure is nil only for a run that completed.
func (r report) failure() error {
	if r.Status == starter.Completed {
		return nil
	} else if !r.Status.Closed() {
		return fmt.Errorf("run %s has stalled, with all its work kept", r.ID)
	}
	return &starter.RunError{Run: r.Run}
}

func showCommand(a *app) *cobra.Command {
	var wait bool
	var transcript *transcriptFlags
	cmd := &cobra.Command{
		Use:   "show RUN",
		Short: "Show a run: its steps, labels and tokens, its output or what it waits for",
		Example: `  weir show trip-1
  weir show trip-1 --wait --json
  weir show trip-1 --transcript
  weir show trip-1 --request 7 | jq .messages`,
		Args:              takes("RUN"),
		ValidArgsFunction: completeAnyRun,
		RunE: withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			if wait {
				if err := a.await(ctx, c, args[0]); err != nil {
					return err
				}
			}
			r, err := readReport(ctx, c, args[0])
			if err != nil {
				return err
			}
			if transcript.wanted() {
				err = a.showTranscript(ctx, c, r, transcript, args[0])
			} else if a.json {
				err = a.out.json(r, "  ")
			} else {
				err = a.out.report(r)
			}
			if err == nil && wait {
				return r.failure()
			}
			return err
		}),
	}
	transcript = addTranscriptFlags(cmd)
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until the run ends or stalls, and exit with 1 unless it completed")
	return cmd
}

// await waits until a run ends or stalls, and says meanwhile which approvals it needs.
func (a *app) await(ctx context.Context, c *starter.Client, id string) error {
	f := newFollower(a, c, id)
	f.quiet = true
	f.decide = func(_ context.Context, approval starter.Approval) error {
		a.log.line("Waiting for a decision on %s: %s", approval.Tool, shell("weir", "approvals", id))
		return nil
	}
	return f.follow(ctx)
}

func (p *printer) report(r report) error {
	at, running := endpoints()
	p.line("Run      %s", r.ID)
	p.line("Graph    %s", r.Graph)
	p.line("Status   %s", p.status(r.Status))
	p.line("Label    %s", p.label(r.Label))
	if r.Caller != "" {
		p.line("Caller   %s", r.Caller)
	}
	if r.Fork != nil {
		p.line("Origin   a fork of %s, at its step %d", r.Fork.Of, r.Fork.Step)
	}
	if len(r.Tags) > 0 {
		p.line("Tags     %s", orDash(r.Tags...))
	}
	if r.Queued {
		p.line("Thread   %s, queued behind an earlier message", r.Thread)
	} else if r.Thread != "" {
		p.line("Thread   %s", r.Thread)
	}
	p.line("Started  %s", when(r.Started))
	p.line("Updated  %s", when(r.Updated))
	p.line("Tokens   %d in, %d out", r.Tokens.Input, r.Tokens.Output)
	p.costLine(r.Cost)
	if len(r.Steps) > 0 {
		p.line("Content  %s", shell("weir", "show", r.family[0].asked, "--transcript"))
	}
	if at.TemporalUI != "" {
		p.line("History  %s", historyURL(at, r.ID))
	}
	for _, other := range r.SameID {
		p.line("Same id  a run started %s is %s: %s", when(other.Started), p.status(other.Status), shell("weir", "show", other.Key))
	}
	p.line("")
	for _, s := range r.Steps {
		p.step(s)
	}
	for _, m := range r.family {
		if m.depth > 0 {
			p.line("\nIt waits for run %s of %s, which is %s.", m.ID, m.Graph, p.status(m.Status))
		}
		p.underWay(m.Run)
		if m.Delay != "" {
			p.line("\n%s is delayed, and goes on by itself: %s", m.ID, m.Delay)
		}
	}
	if err := p.approvals(r.Approvals); err != nil {
		return err
	}
	for _, w := range r.Waits {
		p.wait(w)
	}
	p.stalls(r.family)
	if !r.Status.Closed() && !running {
		p.line("\nIt goes on only while weir dev is running.")
	}
	return p.result(r.Run, p)
}

// statusWord is a run's status in a list, where a tick that was skipped is not called a failure.
func statusWord(r starter.Run) string {
	if r.Error != nil && r.Error.Kind == string(wire.Skipped) {
		return r.Error.Kind
	}
	return string(r.Status)
}
