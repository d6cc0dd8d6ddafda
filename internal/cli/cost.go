package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/starter"
)

func costCommand(a *app) *cobra.Command {
	var thread, graph, sinceFlag string
	var since time.Time
	cmd := &cobra.Command{
		Use:   "cost [RUN]",
		Short: "Add up tokens and money by model, for a run, a thread, a graph or all",
		Long: `Add up tokens and money by model, for a run, a thread, a graph or all.

A run and a thread include the runs of other graphs that they called.
Money is by each model's price at the time of the request: set price in its
settings, or WEIR_MODEL_PRICE for the worker's own model.`,
		Example: `  weir cost trip-1
  weir cost --thread lisbon
  weir cost --graph travel --since 7d`,
		Args:              takes("[RUN]"),
		ValidArgsFunction: completeAnyRun,
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			given := cmd.Flags().Changed
			switch {
			case given("thread") && thread == "" || given("graph") && graph == "":
				return usagef("the name of the thread or the graph is empty")
			case len(args) > 0 && given("thread") || (len(args) > 0 || given("thread")) && (given("graph") || given("since")):
				return usagef("give a run, or --thread, or --graph and --since")
			case given("since"):
				since, err = parseSince(sinceFlag, time.Now())
			}
			return err
		},
		RunE: withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			cost, err := readCost(ctx, c, first(args), thread, graph, since)
			if err != nil {
				return err
			}
			return a.emit(cost, func() { a.costTable(cost) })
		}),
	}
	cmd.Flags().StringVar(&thread, "thread", "", "all messages of this thread, by its name or key")
	cmd.Flags().StringVar(&graph, "graph", "", "only runs of this graph")
	cmd.Flags().StringVar(&sinceFlag, "since", "", "only runs started since an age (24h, 7d), a date or an RFC 3339 time")
	_ = cmd.RegisterFlagCompletionFunc("graph", completeGraphs)
	return cmd
}

func readCost(ctx context.Context, c *starter.Client, run, thread, graph string, since time.Time) (starter.Cost, error) {
	if run != "" {
		return c.RunCost(ctx, run)
	} else if thread == "" {
		return c.GraphCost(ctx, graph, since)
	}
	t, err := c.Thread(ctx, thread)
	if err != nil {
		return starter.Cost{}, err
	}
	return c.ThreadCost(ctx, t)
}

func (a *app) costTable(cost starter.Cost) {
	var all starter.Usage
	row := func(name string, u starter.Usage) []string {
		money, n := "no price", strconv.Itoa
		if u.Priced {
			money = text.Money(u.Cost)
		}
		return []string{name, n(u.Input), n(u.Cached), n(u.Output), n(u.Reasoning), money}
	}
	var rows [][]string
	for _, u := range cost.Models {
		rows = append(rows, row(cmp.Or(u.Model, "(not recorded)"), u))
		all.Input, all.Cached, all.Output, all.Reasoning = all.Input+u.Input, all.Cached+u.Cached, all.Output+u.Output, all.Reasoning+u.Reasoning
	}
	if all.Cost, all.Priced = cost.Total, hasPrice(cost); len(rows) > 1 {
		rows = append(rows, row("total", all))
	}
	if rows == nil {
		a.log.line("No model was asked.")
	} else {
		a.out.table([]string{"MODEL", "INPUT", "CACHED", "OUTPUT", "REASONING", "COST"}, rows)
	}
	for _, id := range cost.Elsewhere {
		a.log.line("The run %s is left out, since it is in another store.", id)
	}
}

func hasPrice(cost starter.Cost) bool {
	return slices.ContainsFunc(cost.Models, func(u starter.Usage) bool { return u.Priced })
}

// costLine says what a run has cost, if any of its models has a price.
func (p *printer) costLine(cost starter.Cost) {
	switch {
	case !hasPrice(cost):
	case len(cost.Elsewhere) > 0 || slices.ContainsFunc(cost.Models, func(u starter.Usage) bool { return !u.Priced }):
		p.line("Cost     at least %s", text.Money(cost.Total))
	default:
		p.line("Cost     %s", text.Money(cost.Total))
	}
}
