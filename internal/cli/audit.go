package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/starter"
)

func auditCommand(a *app) *cobra.Command {
	var (
		sinceFlag string
		since     time.Time
		lines     bool
		summary   bool
	)
	cmd := &cobra.Command{
		Use:   "audit [RUN]",
		Short: "List every decision about a call, in one run or in all",
		Example: `  weir audit trip-1
  weir audit --since 24h --jsonl
  weir audit --since 7d --summary`,
		Args:              takes("[RUN]"),
		ValidArgsFunction: completeAnyRun,
		PreRunE: func(cmd *cobra.Command, _ []string) (err error) {
			if lines && a.json {
				return usagef("give either --json or --jsonl")
			}
			if lines && summary {
				return usagef("a summary is not a list of records; give --json in place of --jsonl")
			}
			if cmd.Flags().Changed("since") {
				since, err = parseSince(sinceFlag, time.Now())
			}
			return err
		},
		RunE: withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			records, err := c.Audit(ctx, first(args), since)
			if err != nil {
				return err
			}
			if summary {
				tools := summarise(records)
				return a.emit(tools, func() { a.summaryTable(tools) })
			}
			if !lines {
				return a.emit(records, func() { a.auditTable(records) })
			}
			for _, r := range records {
				if err := a.out.json(r, ""); err != nil {
					return err
				}
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&sinceFlag, "since", "", "only records since an age (24h, 7d), a date or an RFC 3339 time")
	cmd.Flags().BoolVar(&lines, "jsonl", false, "print JSON Lines: one record on each line")
	cmd.Flags().BoolVar(&summary, "summary", false, "count, for each tool, how often it asked and why, and how often people said yes")
	return cmd
}

func (a *app) auditTable(records []starter.AuditRecord) {
	if len(records) == 0 {
		a.log.line("No audit records.")
		return
	}
	var rows [][]string
	for _, r := range records {
		outcome := r.Outcome
		if r.Permit != "" {
			outcome += " (" + r.Permit + ")"
		}
		if r.Why != "" {
			outcome += " (" + r.Why + ")"
		}
		by := "-"
		if r.By != "" {
			by = person(r.By, r.Verified)
		}
		rows = append(rows, []string{when(r.Time), r.Run, r.Tool, outcome, r.Label.String(), orDash(violationNames(r)...), by, orDash(r.Note)})
	}
	a.out.table([]string{"TIME", "RUN", "TOOL", "OUTCOME", "LABEL", "VIOLATIONS", "BY", "NOTE"}, rows)
}

func violationNames(r starter.AuditRecord) (names []string) {
	for _, v := range r.Violations {
		name := string(safely("%s", v.Kind))
		if v.Argument != "" {
			name += "(" + v.Argument + ")"
		}
		names = append(names, name)
	}
	return names
}
