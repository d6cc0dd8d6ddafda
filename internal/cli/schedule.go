package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/starter"
)

func scheduleCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "schedule", Short: "Start runs at set times", Example: "  weir schedule list"}
	cmd.AddCommand(addScheduleCommand(a), &cobra.Command{
		Use: "list", Short: "List schedules", Example: "  weir schedule list", Args: cobra.NoArgs,
		RunE: withClient(func(ctx context.Context, c *starter.Client, _ []string) error {
			all, err := c.Schedules(ctx)
			if err != nil {
				return err
			}
			return a.emit(all, func() {
				var rows [][]string
				for _, s := range all {
					rows = append(rows, []string{s.Name, s.Graph, cmp.Or(strings.TrimSpace(s.Cron+" "+s.TimeZone), "every "+s.Every.String())})
				}
				if rows == nil {
					a.log.line("No schedules.")
					return
				}
				a.out.table([]string{"SCHEDULE", "GRAPH", "WHEN"}, rows)
			})
		}),
	}, &cobra.Command{
		Use: "delete NAME", Short: "End a schedule, and erase its input", Example: "  weir schedule delete daily", Args: takes("NAME"),
		RunE: withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			if err := c.DeleteSchedule(ctx, args[0]); err != nil {
				return err
			}
			return a.emit(map[string]string{"deleted": args[0]}, func() { a.out.line("Deleted %s.", args[0]) })
		}),
	})
	return cmd
}

func addScheduleCommand(a *app) *cobra.Command {
	var r request
	var s starter.Schedule
	var every string
	cmd := &cobra.Command{
		Use:   "add NAME GRAPH --input JSON|@FILE --cron LINE|--every AGE",
		Short: "Add a schedule",
		Long: `Add a schedule. Its input stays in the store, out of Temporal's history.
A run whose time comes while the last is still open is skipped, and weir runs says so.
As with weir start, -f hosts nothing.`,
		Example: `  weir schedule add daily search --input @query.json --cron "0 9 * * *" --time-zone Europe/Lisbon`,
		Args:    takes("NAME", "GRAPH"),
		PreRunE: func(cmd *cobra.Command, args []string) error {
			var ok bool
			if s.Every, ok = text.ParseDuration(every); !ok && every != "" {
				return usagef("--every %q is not a duration such as 90m, 24h or 30d", every)
			}
			return r.resolve(cmd.Context(), args[1])
		},
		RunE: withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			s.Name, s.Graph = args[0], r.graph.Name()
			if err := sameVersion(ctx, c, r.loaded); err != nil {
				return err
			}
			if err := c.AddSchedule(ctx, r.graph, r.input, s); err != nil {
				return err
			}
			a.sayIfUnhosted(ctx, c, s.Graph, "each run")
			return a.emit(s, func() { a.out.line("Added %s. To see its runs: %s", s.Name, shell("weir", "runs", "--graph", s.Graph)) })
		}),
	}
	addFiles(cmd, &r.files)
	cmd.Flags().StringVar(&r.inputFlag, "input", "", "the input of each run: `JSON`, @FILE, or @- for standard input")
	cmd.Flags().StringVar(&s.Cron, "cron", "", "the times, as a `LINE` of cron")
	cmd.Flags().StringVar(&s.TimeZone, "time-zone", "", "the `ZONE` in which --cron is read (default: UTC)")
	cmd.Flags().StringVar(&every, "every", "", "the time between two runs, as an `AGE` such as 15m or 7d")
	return cmd
}
