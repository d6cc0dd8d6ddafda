package worker

import (
	"context"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// registerSteps registers do under each name by which a graph's activities appear in history.
func registerSteps(ctx context.Context, w worker.Registry, env activities.Env, do activities.Activity) error {
	g := env.Graph
	// Temporal cannot replay a local activity whose name a worker lacks, so tools that a deploy removed keep theirs.
	tools, err := env.Store.ToolsEverPublished(ctx, g.Name)
	if err != nil {
		return err
	}
	names := map[string]bool{"": true, wire.GateStep: true, spec.QuarantineTool: true}
	for _, tool := range tools {
		names[tool], names[wire.UndoStep(tool)] = true, true
	}
	for _, n := range g.Nodes {
		if n.Agent != nil {
			names[n.Name] = true
		}
	}
	for name := range names {
		w.RegisterActivityWithOptions(do, activity.RegisterOptions{Name: wire.ActivityName(g.Name, name)})
	}

	nothing := func(context.Context) error { return nil }
	for _, integrity := range []security.Integrity{security.Trusted, security.Untrusted} {
		for level := range security.UserIdentity + 1 {
			w.RegisterActivityWithOptions(nothing, activity.RegisterOptions{Name: wire.ActivityName(g.Name, wire.OutStep(security.NewLabel(integrity, level)))})
		}
	}
	return nil
}
