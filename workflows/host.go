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
	future := d.schedule(ctx, task, how, task.Named())
	workflow.Go(d.ctx, func(waiting workflow.Context) {
		var data json.RawMessage
		err := future.Get(waiting, &data)
		if e, ok := errors.AsType[*temporal.ApplicationError](err); ok && e.Type() == notRegistered {
			// A deploy removed the step. What that means is for the graph's general activity to say.
			err = d.schedule(ctx, task, how, false).Get(waiting, &data)
		}
		var r *wire.Result
		if err == nil {
			mustDecode(data, &r)
		} else {
			_ = workflow.NewTimer(ctx, time.Second).Get(waiting, nil) // Returns at once if the task was abandoned.
		}
		abandon() // Lets the context be collected.
		done(r)
		d.woken = true
	})
	return abandon
}

// mustDecode panics on what this code does not know. That fails the workflow
// task, and keeps the run for a newer worker.
func mustDecode[T any](data json.RawMessage, into *T) {
	if err := text.Unmarshal(data, into); err != nil {
		panic("this worker cannot read the run, and leaves it to a newer one: " + err.Error())
	}
}

// schedule starts an activity: under the name of its step if named, so that a
// history reads like the graph.
func (d *driver) schedule(ctx workflow.Context, task wire.Task, how interp.How, named bool) workflow.Future {
	label := task.Label.Label().Join(task.ArgumentLabel()).String()
	name, summary := wire.ActivityName(d.graph, ""), markdown(how.Name+" · "+label)
	if how.Local {
		// Only names that every deploy has: a missing local activity leaves no trace to replay.
		if task.Prepare != nil {
			name = wire.ActivityName(d.graph, wire.GateStep)
		}
		return workflow.ExecuteLocalActivity(workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
			StartToCloseTimeout: how.Timeout + margin, ScheduleToCloseTimeout: forever, RetryPolicy: retries(), Summary: summary,
		}), name, task)
	}
	options := workflow.ActivityOptions{
		StartToCloseTimeout: how.Timeout + margin, HeartbeatTimeout: heartbeatTimeout, RetryPolicy: retries(), Summary: summary,
	}
	if named {
		name, options.Summary, options.RetryPolicy = wire.ActivityName(d.graph, how.Name), label, retries(notRegistered)
	}
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), name, task)
}

// await runs a task for the driver itself, until it succeeds.
func (d *driver) await(task wire.Task, how interp.How) (r wire.Result) {
	for d.schedule(d.ctx, task, how, false).Get(d.ctx, &r) != nil {
		_ = workflow.Sleep(d.ctx, time.Second) // The context is never cancelled.
	}
	return r
}
