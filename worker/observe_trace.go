package worker

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

// A run's first span is the parent of all its others. Its context is kept in
// the store, where every worker finds it and history need not carry it.
const (
	traceRow    = "trace"
	traceparent = "traceparent"
	maxRoots    = 10_000
)

// roots caches the traceparent of each run's first span, by the run's key.
type roots struct {
	mu    sync.Mutex
	byRun map[string]string
}

func (r *roots) get(key string) (parent string, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	parent, ok = r.byRun[key]
	return parent, ok
}

func (r *roots) put(key, parent string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byRun == nil || len(r.byRun) >= maxRoots {
		r.byRun = map[string]string{}
	}
	r.byRun[key] = parent
}

var unsampled = trace.ContextWithRemoteSpanContext(context.Background(),
	trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}}))

// tracing reports whether the program has set a provider. OpenTelemetry has no
// call for that, but only a real one gives a child an id of its own. The probe
// is never ended, and so never exported.
func tracing() bool {
	_, probe := otel.Tracer(scope).Start(unsampled, "probe")
	return probe.SpanContext().IsValid() && probe.SpanContext().SpanID() != trace.SpanID{1}
}

func under(ctx context.Context, parent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceparent: parent})
}

// inRun returns ctx with the run's first span as its current one.
func (o *observer) inRun(ctx context.Context, key string) context.Context {
	parent, cached := o.roots.get(key)
	if !cached {
		if blob, _, err := o.store.Get(ctx, key, traceRow); err == nil {
			parent = blob.Trace
		} else if !errors.Is(err, store.ErrNotFound) {
			return ctx
		}
		o.roots.put(key, parent)
	}
	return under(ctx, parent)
}

// trace starts a span for a run's start or end, a turn or a call.
func (o *observer) trace(ctx context.Context, task wire.Task) (_ context.Context, end func(wire.Result, error)) {
	ending := task.Journal != nil && task.Journal.Run != nil && task.Journal.Run.Status.Closed()
	if task.Begin == nil && !task.Named() && task.Permit == nil && !ending || !tracing() {
		return ctx, func(wire.Result, error) {}
	}
	var span trace.Span
	tracer := otel.Tracer(scope)
	switch {
	case task.Begin != nil:
		ctx, span = o.traceStart(ctx, task)
	case task.Named() || task.Permit != nil:
		name, attributes := stepSpan(task)
		ctx, span = tracer.Start(o.inRun(ctx, task.RunKey), name, trace.WithAttributes(attributes...))
		span.SetAttributes(attribute.String("weir.node", task.Node), attribute.Stringer("weir.label", task.Label.Label().Join(task.ArgumentLabel())))
	default:
		run := task.Journal.Run
		ctx, span = tracer.Start(o.inRun(ctx, task.RunKey), "end "+o.graph)
		span.SetAttributes(attribute.String("weir.status", string(run.Status)), attribute.Stringer("weir.label", run.Label))
		if run.Failure != nil {
			span.SetStatus(codes.Error, run.Failure.Message)
		}
	}
	span.SetAttributes(attribute.String("weir.graph", o.graph))
	return ctx, func(r wire.Result, err error) {
		if err != nil {
			span.SetStatus(codes.Error, "the attempt was cut short")
			span.SetAttributes(semconv.ErrorTypeOther)
		} else if r.Failure != nil {
			span.SetStatus(codes.Error, r.Failure.Message)
			span.SetAttributes(semconv.ErrorTypeKey.String(string(r.Failure.Kind)))
		}
		if len(r.Rules) > 0 {
			span.SetAttributes(attribute.StringSlice("weir.rules", r.Rules))
		}
		span.End()
	}
}

// stepSpan names a step's span, by OpenTelemetry's conventions for generative AI where they have a name for it.
func stepSpan(task wire.Task) (string, []attribute.KeyValue) {
	switch kind, name := step(task); {
	case task.Permit != nil:
		return "permits " + name, []attribute.KeyValue{semconv.GenAIAgentName(name)}
	case task.Turn != nil:
		return "turn " + name, []attribute.KeyValue{semconv.GenAIAgentName(name)}
	case kind == "call":
		return "execute_tool " + name, []attribute.KeyValue{semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(name), semconv.GenAIToolCallID(task.Call.ID)}
	default:
		return kind + " " + name, nil
	}
}

// traceStart starts a run's first span, under that of whoever started the run.
func (o *observer) traceStart(ctx context.Context, task wire.Task) (context.Context, trace.Span) {
	var envelope wire.Envelope
	_ = json.Unmarshal(task.Begin.Input, &envelope) // Any other input has no parent.
	ctx, span := otel.Tracer(scope).Start(under(ctx, envelope.Trace), "invoke_workflow "+o.graph,
		trace.WithAttributes(semconv.GenAIOperationNameInvokeWorkflow, semconv.GenAIWorkflowName(o.graph), attribute.String("weir.run", task.Begin.ID)))
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	row, err := store.NewRow(&store.Blob{Trace: carrier[traceparent]})
	if row.ID = traceRow; err == nil {
		err = o.store.Record(ctx, task.RunKey, nil, row)
	}
	if err != nil {
		o.logger.WarnContext(ctx, "a run's spans will not form one trace", "run", task.Begin.ID, "error", err)
	}
	return ctx, span
}

// traceApproval records, once it is over, the time that a call waited for a person.
func (o *observer) traceApproval(ctx context.Context, key string, a wire.Approval) {
	if !tracing() {
		return
	}
	_, span := otel.Tracer(scope).Start(o.inRun(ctx, key), "approval "+a.Tool, trace.WithTimestamp(a.Asked), trace.WithAttributes(
		attribute.String("weir.graph", o.graph), attribute.String("weir.node", a.Node), attribute.String("weir.outcome", string(a.Status))))
	span.End()
}
