package worker

import (
	"context"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/workflows"
)

// wakingNext makes the activity that records the end of a message wake the next of its thread.
func (c Config) wakingNext(do activities.Activity) activities.Activity {
	return func(ctx context.Context, task wire.Task) (wire.Result, error) {
		r, err := do(ctx, task)
		if temporal, _, absent := c.Client.Temporal(); err == nil && absent == nil && task.Journal != nil {
			workflows.WakeNext(ctx, temporal, store.Of(c.Client), task.Journal.Run)
		}
		return r, err
	}
}
