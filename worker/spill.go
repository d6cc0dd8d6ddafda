package worker

import (
	"context"
	"encoding/json"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/engine/wire"
)

// spilling makes an activity take a task from the store, and leave its result
// there, when either is too large for history.
func spilling(do activities.Activity) activities.Activity {
	return func(ctx context.Context, sent wire.Task) (wire.Result, error) {
		task := sent
		if sent.Stored != nil {
			r, err := do(ctx, wire.Task{Engine: sent.Engine, RunKey: sent.RunKey, Load: sent.Stored})
			if err != nil || r.Failure != nil {
				return r, err
			}
			task = wire.Task{}
			if err := json.Unmarshal(r.Chunk, &task); err != nil {
				return wire.Result{}, err
			}
		}
		r, err := do(ctx, task)
		// One chunk always fits, and is how the workflow reads a stored result.
		if err != nil || task.OfFirstRelease() || len(task.Load) == 1 {
			return r, err
		}
		data, err := json.Marshal(r)
		if err != nil || len(data) <= wire.MaxInlineResult {
			return r, err
		}
		saved, err := do(ctx, wire.Task{RunKey: task.RunKey, Save: data})
		return wire.Result{Stored: saved.Rows}, err
	}
}
