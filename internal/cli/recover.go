package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/starter"
)

func resumeCommand(a *app) *cobra.Command {
	var how starter.Resumption
	var result string
	cmd := &cobra.Command{
		Use:   "resume RUN",
		Short: "Continue a stalled run, with its labels intact",
		Long: `Continue a stalled run, with its labels intact.

With no flag, the stalled steps are tried again. If a tool's outcome is unknown,
find out first whether it took effect, and say so with --result or --failed.`,
		Example: `  weir resume trip-1
  weir resume trip-1 --result '{"id": "r-17"}'
  weir resume trip-1 --failed --stall 2`,
		Args:              takes("RUN"),
		ValidArgsFunction: completeRuns(func(s starter.Status) bool { return s == starter.Stalled }),
		PreRunE: func(cmd *cobra.Command, _ []string) (err error) {
			if !cmd.Flags().Changed("result") {
				return nil
			}
			if how.Failed {
				return usagef("give either --result or --failed")
			}
			if how.Result, err = readArgument("--result", result, spec.MaxResult); err == nil && len(how.Result) == 0 {
				return usagef("--result is empty: give the JSON that the tool would have returned")
			}
			return err
		},
		RunE: withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			if run, err := c.Run(ctx, args[0]); err == nil && run.Status == starter.Stalled {
				a.sayIfUnhosted(ctx, c, run.Graph, "resuming")
			}
			how.By = cmp.Or(how.By, username())
			if err := c.Resume(ctx, args[0], how); err != nil {
				return err
			}
			return a.acknowledge(ctx, c, args[0], "Resumed %s.")
		}),
	}
	cmd.Flags().StringVar(&result, "result", "", "the step took effect, and gave this `JSON` (or @FILE)")
	cmd.Flags().BoolVar(&how.Failed, "failed", false, "the step had no effect, and is not to be tried again")
	cmd.Flags().StringVar(&how.Stall, "stall", "", "the `ID` of the stall that is meant, if there are several")
	addSender(cmd, &how.By, &how.Note)
	return cmd
}

func cancelCommand(a *app) *cobra.Command {
	var abandon bool
	var how starter.Cancellation
	cmd := &cobra.Command{
		Use:               "cancel RUN",
		Short:             "Stop a run, and compensate what it did",
		Example:           `  weir cancel trip-1 --note "the guest called"`,
		Args:              takes("RUN"),
		ValidArgsFunction: completeOpenRun,
		RunE: withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			if abandon {
				if err := c.Abandon(ctx, args[0]); err != nil {
					return err
				}
				return a.acknowledge(ctx, c, args[0], "Abandoned %s. Nothing was compensated.")
			}
			how.By = cmp.Or(how.By, username())
			if err := c.CancelWith(ctx, args[0], how); err != nil {
				return err
			}
			if run, err := c.Run(ctx, args[0]); err == nil {
				a.sayIfUnhosted(ctx, c, run.Graph, "the cancellation")
			}
			return a.acknowledge(ctx, c, args[0], "Cancelling %s: it awaits effects in flight, then compensates.")
		}),
	}
	cmd.Flags().BoolVar(&abandon, "abandon", false, "end a run that Temporal does not have as failed, for good, and compensate nothing")
	addSender(cmd, &how.By, &how.Note)
	return cmd
}

func addSender(cmd *cobra.Command, by, note *string) {
	cmd.Flags().StringVar(by, "by", "", "who does this, for the audit log (default: your user name)")
	cmd.Flags().StringVar(note, "note", "", "a remark for the audit log; it also stays in Temporal's history")
}

// acknowledge prints a run that has just been told something.
func (a *app) acknowledge(ctx context.Context, c *starter.Client, id, format string) error {
	run, err := c.Run(ctx, id)
	if err != nil {
		return err
	}
	return a.emit(run, func() {
		a.out.line(format, id)
		a.log.line("To follow it: %s", shell("weir", "show", id, "--wait"))
	})
}
