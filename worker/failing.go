package worker

import (
	"context"

	"go.temporal.io/sdk/temporal"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/engine/wire"
)

// failing makes a turn or a call that failed a failed activity, so that Temporal
// shows it as one. The result rides along, and the interpreter decides about retries.
func failing(do activities.Activity) activities.Activity {
	return func(ctx context.Context, task wire.Task) (wire.Result, error) {
		r, err := do(ctx, task)
		if err == nil && r.Failure != nil && task.Named() && !task.OfFirstRelease() {
			return wire.Result{}, temporal.NewApplicationErrorWithOptions(r.Failure.Message, wire.StepFailed, temporal.ApplicationErrorOptions{
				NonRetryable: true, Details: []any{r}, Category: temporal.ApplicationErrorCategoryBenign,
			})
		}
		return r, err
	}
}
