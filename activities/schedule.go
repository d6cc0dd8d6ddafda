package activities

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

// tick returns the input of a run that a schedule has started, or why it does not
// run. For any other run it returns neither.
func (w *work) tick(ctx context.Context) (*wire.Staged, *wire.Failure) {
	var tick wire.Tick
	if json.Unmarshal(w.Begin.Input, &tick) != nil || tick.Ref != wire.ScheduleRef {
		return nil, nil
	}
	now := time.Now().UTC()
	run := wire.Run{ID: w.Begin.ID, Key: w.RunKey, Graph: w.Graph.Name, Status: wire.Running, Started: now, Updated: now}
	input, free, err := w.Store.Tick(ctx, tick.Schedule, run)
	if errors.Is(err, store.ErrNotFound) {
		return nil, failure(wire.Invalid, "this graph has no such schedule in the store; weir schedule list shows those that it has").Failure
	} else if w.fail(err); !free {
		return nil, failure(wire.Skipped, "its schedule's last run had not ended, so this one was skipped").Failure
	}
	return &wire.Staged{Value: input}, nil
}
