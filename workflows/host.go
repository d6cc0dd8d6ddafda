package workflows

import (
	"encoding/json"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/weir/weir/internal/engine/interp"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
)

const (
	// heartbeatTimeout is how soon a dead worker is noticed.
	heartbeatTimeout = 10 * time.Second
	// margin is the time that a task has beyond that of the user's code in it.
	margin  = 10 * time.Minute
	forever = 100 * 365 * 24 * time.Hour
	// localAttempts is few, because history grows for as long as a local activity is retried.
	localAttempts = 3
	// notRegistered is the SDK's name for the error of an activity type that a worker lacks.
	notRegistered = "ActivityNotRegisteredError"
)

// retries covers only a worker or a store that is down. What a tool or a model
// does wrong is a result, and the interpreter decides about another attempt.
func retries(except ...string) *temporal.RetryPolicy {
	return &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 10 * time.Second, NonRetryableErrorTypes: except}
}

// Now implements [interp.Host].
func (d *driver) Now() time.Time { return workflow.Now(d.ctx) }

// Start implements [interp.Host].
func (d *driver) Start(task wire.Task, how interp.How, done func(*wire.Result)) func() {
	ctx, abandon := workflow.WithCancel(d.ctx)
	var scheduled workflow.Future
	if task.OfFirstRelease() {
		scheduled = d.schedule(ctx, task, task, how, task.Named())
	}
	workflow.Go(ctx, func(ctx workflow.Context) {
		var r *wire.Result
		if scheduled != nil {
			r = d.result(ctx, scheduled, task, task, how)
		} else if r = d.perform(ctx, task, how); r != nil {
			d.showLabelOut(ctx, task, how, *r)
		}
		if r == nil {
			_ = workflow.Sleep(ctx, time.Second) // Returns at once if the task was abandoned.
		}
		abandon() // Lets the context be collected.
		done(r)
		d.woken = true
	})
	return abandon
}

// result waits for an activity, and returns nil if it was abandoned or lost.
func (d *driver) result(ctx workflow.Context, scheduled workflow.Future, task, sent wire.Task, how interp.How) *wire.Result {
	data, err := resultOf(ctx, scheduled)
	if e, ok := errors.AsType[*temporal.ApplicationError](err); ok && e.Type() == notRegistered {
		// A deploy removed the step. What that means is for the graph's general activity to say.
		data, err = resultOf(ctx, d.schedule(ctx, task, sent, how, false))
	}
	if err != nil {
		return nil
	}
	return decodeResult(data)
}

// resultOf waits for an activity's result, which for a step that failed is inside its error.
func resultOf(ctx workflow.Context, scheduled workflow.Future) (data json.RawMessage, err error) {
	err = scheduled.Get(ctx, &data)
	if e, ok := errors.AsType[*temporal.ApplicationError](err); ok && e.Type() == wire.StepFailed {
		err = e.Details(&data)
	}
	return data, err
}

func decodeResult(data json.RawMessage) (r *wire.Result) {
	mustDecode(data, &r)
	return r
}

func mustEncode[T any](value T) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// mustDecode panics on what this code does not know. That fails the workflow
// task, and keeps the run for a newer worker.
func mustDecode[T any](data json.RawMessage, into *T) {
	if err := text.Unmarshal(data, into); err != nil {
		panic("this worker cannot read the run, and leaves it to a newer one: " + err.Error())
	}
}

// schedule starts an activity: under the name of its step if named, so that a
// history reads like the graph. Its input is sent, which is the task or refers to it.
func (d *driver) schedule(ctx workflow.Context, task, sent wire.Task, how interp.How, named bool) workflow.Future {
	name := wire.ActivityName(d.graph, "")
	if task.Call != nil && task.Call.Undo != nil && !task.OfFirstRelease() {
		how.Name = wire.UndoStep(how.Name)
	}
	if how.Local {
		if task.Prepare != nil {
			name = wire.ActivityName(d.graph, wire.GateStep)
		} else if task.Call != nil && !task.OfFirstRelease() {
			name = wire.ActivityName(d.graph, how.Name)
		}
		policy := retries()
		if !task.OfFirstRelease() {
			policy.MaximumAttempts = localAttempts
		}
		return workflow.ExecuteLocalActivity(workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
			StartToCloseTimeout: how.Timeout + margin, ScheduleToCloseTimeout: forever, RetryPolicy: policy, Summary: summary(task, how, false),
		}), name, sent)
	}
	options := workflow.ActivityOptions{
		StartToCloseTimeout: how.Timeout + margin, HeartbeatTimeout: heartbeatTimeout, RetryPolicy: retries(), Summary: summary(task, how, named),
	}
	if named {
		name, options.RetryPolicy = wire.ActivityName(d.graph, how.Name), retries(notRegistered)
	}
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), name, sent)
}

// await runs a task for the driver itself, until it succeeds.
func (d *driver) await(task wire.Task, how interp.How) (r wire.Result) {
	for d.schedule(d.ctx, task, task, how, false).Get(d.ctx, &r) != nil {
		_ = workflow.Sleep(d.ctx, time.Second) // The context is never cancelled.
	}
	return r
}
