package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/starter"
)

func forkCommand(a *app) *cobra.Command {
	f := &foreground{app: a, trail: trail{}}
	var at string
	var repeat []string
	var detach bool
	cmd := &cobra.Command{
		Use:   "fork RUN --at STEP [-f FILE]...",
		Short: "Start a run that reuses another's first steps, and goes on live",
		Long: `Start a run that reuses another's replies and results before STEP, with their
labels, and goes on live with today's graph. weir show RUN --transcript numbers the steps.

A reused call does not run, and is never compensated. A tool that RUN has called
runs again only after an approval, unless it is fast or named by --repeat.
No approval carries over. The fork runs in the foreground, as with weir run.`,
		Example: `  weir fork trip-1 --at 12
  weir fork ticket-7 --at 14 -f support.yaml --repeat search_kb`,
		Args:              takes("RUN"),
		ValidArgsFunction: completeAnyRun,
		RunE: observed(func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			step, err := strconv.Atoi(strings.TrimPrefix(at, "#"))
			if err != nil {
				return usagef("--at takes the number of a step: see %s", shell("weir", "show", args[0], "--transcript"))
			}
			original, err := f.resolveFork(ctx, args[0], wire.Fork{Step: min(step, wire.WholeRecord-1), Repeat: repeat})
			if err != nil {
				return err
			}
			if a.explainFork(original, *f.fork, spec.Of(f.graph)); detach {
				return f.detach(ctx, a)
			}
			return f.host(ctx, f.attend)
		}),
	}
	cmd.Flags().StringVar(&at, "at", "", "the number of the first `STEP` that is done anew")
	cmd.Flags().StringSliceVar(&repeat, "repeat", nil, "a `TOOL` that may run again without asking; repeat it for more")
	cmd.Flags().BoolVar(&detach, "detach", false, "print the fork's id and leave it to the workers, as weir start does")
	cmd.Flags().StringVar(&f.id, "id", "", "the fork's `ID`, which can be used only once (default: a random one)")
	addFiles(cmd, &f.files)
	addStackFlags(cmd, &f.config)
	return cmd
}

// resolveFork reads the original and finds its graph, before anything is started.
func (r *request) resolveFork(ctx context.Context, id string, fork wire.Fork) (*record.Run, error) {
	if err := r.checkID(); err != nil {
		return nil, err
	}
	c, err := starter.Dial(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	run, err := c.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	stored, err := store.Of(c).RunByKey(ctx, run.Key)
	if err != nil {
		return nil, fmt.Errorf("%s has not begun: %w", id, err)
	}
	original, err := record.Read(ctx, store.Of(c), stored)
	if err != nil {
		return nil, err
	}
	if err := original.CheckFork(run.Graph, fork.Step); err != nil {
		return nil, usageError{err}
	}
	if err := r.find(ctx, run.Graph); err != nil {
		return nil, err
	}
	for _, tool := range fork.Repeat {
		if tools := spec.Of(r.graph).Tools; tools[tool] == nil {
			return nil, usagef("--repeat: %s has no tool %q; %s", run.Graph, tool, spec.Suggest(tool, slices.Sorted(maps.Keys(tools))))
		}
	}
	fork.Key, fork.Called = run.Key, original.Called()
	r.fork = &fork
	return original, nil
}

// explainFork says where a fork goes live, and what it will ask about.
func (a *app) explainFork(original *record.Run, fork wire.Fork, g *spec.Graph) {
	where := "after its last"
	if fork.Step <= len(original.Steps) {
		s := original.Steps[fork.Step-1]
		if where = stepName(s.Node, s.Tool); s.Tool == "" && s.At.Turn > 0 {
			where += ", turn " + strconv.Itoa(s.At.Turn)
		}
	}
	a.log.line("Forking %s at step %d (%s).", original.ID, fork.Step, where)
	var asks []string
	for _, name := range slices.Sorted(maps.Keys(g.Tools)) {
		if g.Tools[name].MayHaveEffect() && fork.Repeats(name) {
			asks = append(asks, name)
		}
	}
	if len(asks) > 0 {
		a.log.line("The fork asks before it calls %s, since %s may have done so. For a tool that can safely run again, add --repeat TOOL.",
			strings.Join(asks, " or "), original.ID)
	}
}
