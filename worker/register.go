package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/workflows"
)

var errNoClient = errors.New("worker.Config.Client is required: make one with starter.Dial or starter.New")

// Register adds graphs to a Temporal worker of yours, beside your own workflows.
// Set Config.TaskQueue to that worker's queue, and give the worker a
// WorkerStopTimeout: without one, a deploy cuts effects short. Also run
// [starter.Client.Maintain], which [Start] would do for you.
func Register(ctx context.Context, w worker.Registry, config Config, graphs ...graph.Any) error {
	if config.Client == nil {
		return errNoClient
	}
	if err := checkNoticeTypes(config.NotifyOf); err != nil {
		return err
	}
	if m, ok := llm.FromEnv(); ok && config.Model == nil {
		config.Model = &m
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	attributes := config.ensureSearchAttributes(ctx)
	for _, g := range graphs {
		env := activities.Env{
			Graph: spec.Of(g), Store: store.Of(config.Client), Model: config.Model,
			Tokens: config.Tokens, Peers: config.Peers, Verifier: config.Verifier, Signalled: config.signalled,
			SearchAttributes: attributes, CheckpointEvery: config.CheckpointEvery,
			Stopping: activity.GetWorkerStopChannel, Witness: witness{}, PeerWaits: peerWaits, Logger: config.Logger,
		}
		if err := env.Check(); err != nil {
			return fmt.Errorf("graph %s: %w", g.Name(), err)
		}
		if err := env.Store.Publish(ctx, env.Graph, config.queue(g)); err != nil {
			return fmt.Errorf("graph %s: write to the store: %w", g.Name(), err)
		}
		w.RegisterWorkflowWithOptions(workflows.Run, workflow.RegisterOptions{Name: g.Name()})
		w.RegisterWorkflowWithOptions(workflows.Notice, workflow.RegisterOptions{Name: noticeName(g.Name())})
		deliver := func(ctx context.Context, n Notice) error { return config.deliver(ctx, env.Graph, n) }
		w.RegisterActivityWithOptions(deliver, activity.RegisterOptions{Name: noticeName(g.Name())})
		do := failing(config.beating(spilling(config.notifying(config.wakingNext(observed(env, activities.New(env)))))))
		if err := registerSteps(ctx, w, env, do); err != nil {
			return fmt.Errorf("graph %s: write to the store: %w", g.Name(), err)
		}
	}
	return nil
}

func (c Config) queue(g graph.Any) string { return cmp.Or(c.TaskQueue, g.Name()) }
