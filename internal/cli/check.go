package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/graph/yamlgraph"
	"github.com/weir/weir/internal/demo/shipped"
	"github.com/weir/weir/internal/engine/analysis"
	"github.com/weir/weir/internal/engine/spec"
)

func checkCommand(a *app) *cobra.Command {
	var files, against []string
	var details bool
	cmd := &cobra.Command{
		Use:   "check [GRAPH] [-f FILE]...",
		Short: "Say what the gate will do with each tool, and what would make it ask less",
		Long: `Say what the gate will do with each tool, and what would make it ask less.
--details adds each path from a source to a sink, and what each change would give up.

Nothing is run. With no GRAPH, it checks every file given, or else every shipped
agent. Warnings do not change the exit status; a file that is not valid does.

With --against, it replays stored runs of the graph, and says which of their calls
would newly be held, blocked or let through. It runs no tool and no model.`,
		Example: `  weir check booking
  weir check booking --details
  weir check -f issues.yaml --json
  weir check -f issues.yaml --against 7d`,
		Args:              takes("[GRAPH]"),
		ValidArgsFunction: completeGraphs,
		RunE: func(cmd *cobra.Command, names []string) error {
			loaded, err := load(cmd.Context(), files, yamlgraph.Offline())
			if err != nil {
				return err
			}
			defer closeAll(loaded)
			if cmd.Flags().Changed("against") {
				return a.checkAgainst(cmd.Context(), first(names), loaded, against, details)
			}
			if len(names) == 0 {
				for _, g := range loaded {
					names = append(names, g.Name())
				}
			}
			if len(names) == 0 {
				names = shipped.Names()
				for _, name := range names { // The store may have a user's graph of the same name.
					g, err := shipped.Graph(name, shipped.Config{})
					if err != nil {
						return err
					}
					loaded = append(loaded, g)
				}
			}
			var reports []analysis.Report
			for _, name := range names {
				g, err := declared(cmd.Context(), name, loaded)
				if err != nil {
					return err
				}
				reports = append(reports, analysis.Check(spec.Of(g)))
			}
			if a.json && len(reports) == 1 {
				return a.out.json(reports[0], "  ")
			}
			return a.emit(reports, func() {
				for i, r := range reports {
					if i > 0 {
						a.out.line("")
					}
					_ = r.WriteText(a.out, details) // The printer keeps any error.
				}
			})
		},
	}
	addFiles(cmd, &files)
	cmd.Flags().StringSliceVar(&against, "against", nil, "the stored `RUNS` to replay: ids, an age such as 7d, a date, or all")
	cmd.Flags().BoolVar(&details, "details", false, "show each path, and what each change would give up")
	return cmd
}

func drawCommand(a *app) *cobra.Command {
	var files []string
	cmd := &cobra.Command{
		Use:   "draw GRAPH [-f FILE]",
		Short: "Print a graph as a Mermaid diagram, marked with its labels",
		Example: `  weir draw booking > booking.mmd
  weir draw -f issues.yaml`,
		Args:              takes("[GRAPH]"),
		ValidArgsFunction: completeGraphs,
		RunE: func(cmd *cobra.Command, args []string) error {
			loaded, err := load(cmd.Context(), files, yamlgraph.Offline())
			if err != nil {
				return err
			}
			defer closeAll(loaded)
			g, err := declared(cmd.Context(), first(args), loaded)
			if err != nil {
				return err
			}
			diagram := analysis.Mermaid(spec.Of(g))
			return a.emit(map[string]string{"graph": g.Name(), "mermaid": diagram}, func() { fmt.Fprint(a.out, diagram) })
		},
	}
	addFiles(cmd, &files)
	return cmd
}
