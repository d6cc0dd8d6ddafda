package worker

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

// These reach history, which the receiver's own words must not.
var (
	errNotQueued    = errors.New("a notice could not be queued in Temporal; the step will be tried again")
	errNotDelivered = errors.New("the notice was not delivered; the worker's log says why")
	errNoNotify     = errors.New("this worker has no Notify function or webhook")
)

// noticeName is the type of a graph's notice workflow, and of its activity.
func noticeName(graph string) string { return graph + ":notice" }

// notifying makes an activity start a workflow for each notice in its journal.
// It does so first, since the task that the journal rides on may take hours.
func (c Config) notifying(do activities.Activity) activities.Activity {
	if c.Notify == nil {
		return do
	}
	return func(ctx context.Context, task wire.Task) (wire.Result, error) {
		for _, n := range c.notices(task) {
			if err := c.enqueue(ctx, n); err != nil {
				c.Logger.WarnContext(ctx, "a notice could not be queued", "graph", n.Graph, "run", n.Run, "error", err)
				return wire.Result{}, errNotQueued
			}
		}
		return do(ctx, task)
	}
}

func (c Config) enqueue(ctx context.Context, n Notice) error {
	temporal, _, err := c.Client.Temporal()
	if err != nil {
		return err
	}
	_, err = temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: n.ID, TaskQueue: activity.GetInfo(ctx).TaskQueue,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
	}, noticeName(n.Graph), n)
	if _, queued := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); queued {
		return nil
	}
	return err
}

// deliver is the activity of a notice's workflow.
func (c Config) deliver(ctx context.Context, g *spec.Graph, n Notice) error {
	if c.Notify == nil {
		return errNoNotify
	}
	// A drain need not wait for a slow receiver: the next worker tries again.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-activity.GetWorkerStopChannel(ctx):
			cancel()
		case <-ctx.Done():
		}
	}()

	n, err := c.complete(ctx, g, n)
	if errors.Is(err, store.ErrNotFound) {
		return errors.New("what the notice tells is not in the store yet")
	}
	if err == nil {
		err = c.Notify(ctx, n)
	}
	meters().notices.Add(ctx, 1, with("graph", n.Graph, "type", string(n.Type), "delivered", fmt.Sprint(err == nil)))
	if err == nil {
		return nil
	} else if errors.Is(err, errGone) {
		c.Logger.ErrorContext(ctx, "a notice was dropped", "graph", n.Graph, "run", n.Run, "notice", n.ID, "error", err)
		return temporal.NewNonRetryableApplicationError(errNotDelivered.Error(), "gone", nil)
	}
	c.Logger.WarnContext(ctx, "a notice was not delivered, and will be tried again", "graph", n.Graph, "run", n.Run, "notice", n.ID, "error", err)
	later, _ := errors.AsType[retryAfterError](err) // A zero wait leaves it to the retry policy.
	return temporal.NewApplicationErrorWithOptions(errNotDelivered.Error(), "", temporal.ApplicationErrorOptions{NextRetryDelay: later.wait})
}
