package workflows

import (
	"cmp"
	"encoding/json"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/weir/weir/internal/engine/interp"
	"github.com/weir/weir/internal/engine/wire"
)

// Temporal terminates a run whose payload is over 2 MB, or whose workflow task
// sends over 4 MB. With these bounds one sends under 3 MB.
const (
	// maxTask is the largest task that goes into history, and maxPending bounds
	// those in flight together. Any other goes through the store.
	maxTask    = 128 << 10
	maxPending = 1 << 20
	// maxLocals bounds the local activities in flight, each with a result of up to [wire.MaxInlineResult].
	maxLocals = 32
	// maxMarkers is how many bytes of their results end a workflow task. Each adds about markerSize.
	maxMarkers = 512 << 10
	markerSize = 400
)

// A budget counts the bytes that a run asks Temporal to hold.
type budget struct{ pending, locals, markers int }

// perform runs a task within the budget. The result is nil if the task was abandoned or lost.
func (d *driver) perform(ctx workflow.Context, task wire.Task, how interp.How) (r *wire.Result) {
	if how.Local {
		r = d.local(ctx, task, how)
	}
	if r == nil {
		// Temporal retries a regular activity through an outage without adding to the history.
		how.Local = false
		r = d.regular(ctx, task, how)
	}
	if r == nil || r.Stored == nil {
		return r
	}
	var data []byte
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	for _, row := range r.Stored {
		chunk := d.regular(ctx, d.task(wire.Task{Load: []string{row}}), interp.How{Name: "load"})
		if chunk == nil || chunk.Failure != nil {
			return chunk
		}
		data = append(data, chunk.Chunk...)
	}
	return decodeResult(data)
}

// local returns nil if a few attempts have failed.
func (d *driver) local(ctx workflow.Context, task wire.Task, how interp.How) *wire.Result {
	data, err := d.budget.runLocal(ctx, func() workflow.Future { return d.schedule(ctx, task, task, how, false) })
	if err != nil {
		return nil
	}
	return decodeResult(data)
}

// runLocal schedules a local activity once there is room for it, and waits for its result.
func (b *budget) runLocal(ctx workflow.Context, schedule func() workflow.Future) (json.RawMessage, error) {
	if err := workflow.Await(ctx, func() bool { return b.locals < maxLocals && b.markers < maxMarkers }); err != nil {
		return nil, err
	}
	scheduled := schedule()
	if scheduled.IsReady() && ctx.Err() == nil { // Its name is not registered. To go on would make a history that others cannot replay.
		panic("this worker lacks a step of a newer deploy, and leaves the run to a newer one; if none is left, restart this one")
	}
	b.locals++
	data, err := resultOf(ctx, scheduled)
	b.locals--
	before := b.markers
	if b.markers += markerSize + len(data); before < maxMarkers && b.markers >= maxMarkers {
		_ = workflow.Sleep(ctx, time.Millisecond) // A timer fires only in a later workflow task.
		b.markers = 0
	}
	return data, err
}

func (d *driver) regular(ctx workflow.Context, task wire.Task, how interp.How) *wire.Result {
	b, sent, data := &d.budget, task, mustEncode(task)
	if len(data) > maxTask || b.pending+len(data) > maxPending {
		sent, data = d.task(wire.Task{Stored: d.save(ctx, data)}), nil
	}
	b.pending += len(data)
	r := d.result(ctx, d.schedule(ctx, task, sent, how, task.Named()), task, sent, how)
	if b.pending -= len(data); r != nil {
		b.markers = 0 // A result comes only in a new workflow task.
	}
	return r
}

// save puts data in the store, however long that is down, and returns its rows.
func (d *driver) save(ctx workflow.Context, data []byte) []string {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	for wait := time.Second; ; wait = min(2*wait, time.Hour) {
		if r := d.local(ctx, d.task(wire.Task{Save: data}), interp.How{Name: "save", Local: true}); r != nil {
			return r.Rows
		}
		probe := d.task(wire.Task{Save: []byte("probe")})
		_ = d.schedule(ctx, probe, probe, interp.How{Name: "wait for the store"}, false).Get(ctx, nil)
		_ = workflow.Sleep(ctx, wait) // The store may take a few bytes and still refuse these.
	}
}

// task makes t one of this run's. A run that has not yet begun will get the latest engine.
func (d *driver) task(t wire.Task) wire.Task {
	t.RunKey, t.Engine = d.machine.Run.Key, cmp.Or(d.machine.Run.Engine, wire.Latest)
	return t
}
