package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

// An observer turns one graph's tasks into logs, metrics and spans. It never
// opens a handle, and outside handles a task has no content.
type observer struct {
	graph  string
	store  *store.Store
	logger *slog.Logger
	roots  roots
}

// observed makes an activity report what it did. A record may ride on several
// tasks and attempts, so it is reported by the one that gets it into the store.
func observed(env activities.Env, do activities.Activity) activities.Activity {
	o := &observer{graph: env.Graph.Name, store: env.Store, logger: env.Logger.With("graph", env.Graph.Name)}
	return func(ctx context.Context, task wire.Task) (wire.Result, error) {
		began := time.Now()
		ctx, end := o.trace(ctx, task)
		r, err := do(store.OnNew(ctx, func(j *wire.Journal) { o.journal(ctx, task.RunKey, j) }), task)
		if err == nil {
			o.task(ctx, task, r, time.Since(began))
		}
		if errors.Is(err, wire.ErrCalleeOpen) {
			end(r, nil)
		} else {
			end(r, err)
		}
		return r, err
	}
}

// step returns the kind and the declared name of a turn or a call.
func step(task wire.Task) (kind, name string) {
	switch {
	case task.Call == nil:
		return "turn", task.Node
	case task.Call.Undo != nil:
		return "compensate", task.Call.Tool
	case task.Call.Callee != nil:
		return "await", task.Call.Tool
	}
	return "call", task.Call.Tool
}

func (o *observer) task(ctx context.Context, task wire.Task, r wire.Result, took time.Duration) {
	m := meters()
	if task.Begin != nil {
		m.started.Add(ctx, 1, with("graph", o.graph))
		o.logger.InfoContext(ctx, "run started", "run", task.Begin.ID)
	}
	if !task.Named() {
		return
	}
	kind, name := step(task)
	outcome := "ok"
	if r.Failure != nil {
		outcome = string(r.Failure.Kind)
	}
	m.stepTime.Record(ctx, took.Seconds(), with("graph", o.graph, "kind", kind, "step", name, "outcome", outcome))
	if r.Tokens != (wire.Tokens{}) {
		m.tokens.Add(ctx, int64(max(0, r.Tokens.Input)), with("graph", o.graph, "node", task.Node, "direction", "input"))
		m.tokens.Add(ctx, int64(max(0, r.Tokens.Output)), with("graph", o.graph, "node", task.Node, "direction", "output"))
	}
}

func (o *observer) journal(ctx context.Context, key string, j *wire.Journal) {
	m, run := meters(), j.Run
	log := func(level slog.Level, message string, args ...any) {
		if !o.logger.Enabled(ctx, level) {
			return
		}
		if run == nil {
			stored, _ := o.store.RunByKey(ctx, key) // Without the run's id, the line is still worth having.
			run = &stored
		}
		o.logger.Log(ctx, level, message, append([]any{"run", run.ID}, args...)...)
	}

	for _, s := range j.Steps {
		for _, rule := range s.Rules {
			source := cmp.Or(s.Tool, s.Node)
			m.findings.Add(ctx, 1, with("graph", o.graph, "rule", rule, "source", source))
			log(slog.LevelWarn, "scanner finding", "rule", rule, "source", source, "node", s.Node)
		}
		if s.Event == wire.EventStalled {
			m.held.Add(ctx, 1, with("graph", o.graph, "node", s.Node, "for", "resume"))
			log(slog.LevelWarn, "run stalled", "node", s.Node, "tool", s.Tool, "reason", s.Note)
		}
	}
	for _, a := range j.Approvals {
		if a.Status != wire.Pending {
			m.approvalTime.Record(ctx, time.Since(a.Asked).Seconds(), with("graph", o.graph, "tool", a.Tool, "outcome", string(a.Status)))
			o.traceApproval(ctx, key, a)
		} else if a.Version == 1 {
			m.held.Add(ctx, 1, with("graph", o.graph, "node", a.Node, "for", "approval"))
			log(slog.LevelInfo, "run waiting", "node", a.Node, "tool", a.Tool, "approval", a.ID, "expires", a.Expires)
		}
	}
	for _, a := range j.Audit {
		if !a.Outcome.OfGate() {
			log(slog.LevelInfo, "a person intervened", "node", a.Node, "tool", a.Tool, "outcome", string(a.Outcome), "verified", a.Decider.Verified)
			continue
		}
		kinds := make([]string, len(a.Violations))
		for i, v := range a.Violations {
			kinds[i] = string(v.Kind)
			m.violations.Add(ctx, 1, with("graph", o.graph, "tool", a.Tool, "kind", kinds[i]))
		}
		m.decisions.Add(ctx, 1, with("graph", o.graph, "tool", a.Tool, "outcome", string(a.Outcome)))
		if span := trace.SpanFromContext(ctx); span.IsRecording() {
			span.AddEvent("gate decision", trace.WithAttributes(attribute.String("weir.tool", a.Tool),
				attribute.String("weir.outcome", string(a.Outcome)), attribute.StringSlice("weir.violations", kinds)))
		}
		level := slog.LevelInfo
		if a.Outcome == wire.Allowed {
			level = slog.LevelDebug
		}
		log(level, "gate decision", "node", a.Node, "tool", a.Tool, "outcome", string(a.Outcome), "violations", kinds, "label", a.Label.String())
	}
	if r := j.Run; r != nil && r.Status.Closed() {
		took, args := r.Updated.Sub(r.Started), []any{"status", string(r.Status), "label", r.Label.String()}
		if r.Failure != nil {
			args = append(args, "reason", r.Failure.Message)
		}
		m.ended.Add(ctx, 1, with("graph", o.graph, "status", string(r.Status)))
		m.runTime.Record(ctx, took.Seconds(), with("graph", o.graph, "status", string(r.Status)))
		log(slog.LevelInfo, "run ended", append(args, "took", took.Round(time.Millisecond))...)
	}
}
