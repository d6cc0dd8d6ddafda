package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/starter"
)

func forgetCommand(a *app) *cobra.Command {
	var olderThan, thread, tag string
	var age time.Duration
	cmd := &cobra.Command{
		Use:   "forget RUN | --thread THREAD | --tag TAG | --older-than AGE",
		Short: "Erase the content of runs that have ended; their steps and audit records stay",
		Long: `Erase from the store the input, transcripts, arguments and results of runs that
have ended. Their steps and audit records stay, and so may public values of up to
1 KiB, which Temporal's history holds too. A run of a graph that they called is a
run of its own, and has to be forgotten separately. A thread is erased only whole,
and a run together with its forks.`,
		Example: `  weir forget trip-1
  weir forget --thread lisbon
  weir forget --tag customer:42
  weir forget --older-than 30d`,
		Args:              takes("[RUN]"),
		ValidArgsFunction: completeRuns(starter.Status.Closed),
		PreRunE: func(cmd *cobra.Command, args []string) error {
			given := slices.DeleteFunc([]string{"thread", "tag", "older-than"}, func(name string) bool { return !cmd.Flags().Changed(name) })
			if len(args)+len(given) != 1 {
				return usagef("give either a run or --older-than, --thread or --tag, and only one of them")
			} else if len(args) == 0 && thread+tag+olderThan == "" {
				return usagef("--%s is empty", given[0])
			}
			var ok bool
			if age, ok = text.ParseDuration(olderThan); !ok && olderThan != "" {
				return usagef("--older-than %q is not an age such as 90m, 24h or 30d", olderThan)
			}
			return nil
		},
		RunE: withClient(func(ctx context.Context, c *starter.Client, ids []string) (err error) {
			if thread != "" {
				ids, err = forgetThread(ctx, c, thread)
			} else if tag != "" {
				ids, err = c.ForgetTagged(ctx, tag)
			} else if len(ids) == 1 {
				err = c.Forget(ctx, ids[0])
			} else {
				ids, err = c.ForgetBefore(ctx, time.Now().Add(-age))
			}
			if err != nil {
				return err
			}
			return a.emit(map[string][]string{"forgotten": ids}, func() {
				for _, id := range ids {
					a.out.line("%s", id)
				}
				if len(ids) == 0 {
					a.log.line("Erased the content of 0 runs.")
					return
				}
				a.log.line("Erased the content of %s and of any forks, but for short public values.", count(len(ids), "run"))
			})
		}),
	}
	cmd.Flags().StringVar(&thread, "thread", "", "the `THREAD` with this name or key, and all its runs")
	cmd.Flags().StringVar(&tag, "tag", "", "every run with this `TAG`, and the thread of each that is a message")
	cmd.Flags().StringVar(&olderThan, "older-than", "", "every run that ended longer ago than `AGE`, such as 24h or 30d")
	return cmd
}

// forgetThread erases the thread with this name or key, and returns the ids of its runs.
func forgetThread(ctx context.Context, c *starter.Client, name string) ([]string, error) {
	t, err := c.Thread(ctx, name)
	if err != nil {
		return nil, err
	}
	return c.ForgetThread(ctx, t)
}
