package workflows

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

const (
	// noticeAttempt bounds one attempt to deliver a notice, and noticeLifetime all of them.
	noticeAttempt  = 30 * time.Second
	noticeLifetime = 7 * 24 * time.Hour
)

// Notice is the workflow that delivers one notice, with the activity of its own
// name. It stands apart from the run, which therefore never waits for a receiver.
func Notice(ctx workflow.Context, notice json.RawMessage) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: noticeAttempt, ScheduleToCloseTimeout: noticeLifetime,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 5 * time.Minute},
	})
	return workflow.ExecuteActivity(ctx, workflow.GetInfo(ctx).WorkflowType.Name, notice).Get(ctx, nil)
}
