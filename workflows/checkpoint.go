package workflows

import (
	"encoding/json"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/weir/weir/internal/engine/interp"
	"github.com/weir/weir/internal/engine/wire"
)

const (
	// maxInlineState is the largest state that travels in the checkpoint itself.
	maxInlineState = 256 << 10
	// maxCarried bounds the signals that a checkpoint carries unread.
	maxCarried = 16
	// maxEvents is the length of history at which a run that only gets signals makes a checkpoint.
	maxEvents = 10_000
	// A checkpoint gives way to a step that takes longer than slowStep, until the
	// history has fullEvents or fullBytes, which is under half of what Temporal allows.
	slowStep   = 5 * time.Second
	fullEvents = 20_000
	fullBytes  = 20 << 20
	// fewTasks is the least progress that is worth a checkpoint which was not asked for.
	fewTasks = 20
)

// A checkpoint is what one Temporal run hands to the next.
type checkpoint struct {
	// Format is the run's engine, or 1 for the first release's.
	Format wire.Engine `json:"weir_checkpoint"`
	// State is the machine's, unless it is so large that it is in the store, as Chunks.
	State  json.RawMessage `json:"state,omitempty"`
	Chunks []string        `json:"pages,omitempty"`
	// Signals and Cancelled came while the chunks were being written.
	Signals   signals `json:"signals,omitzero"`
	Cancelled bool    `json:"cancelled,omitempty"`
}

// checkpointDue is never true before the machine has advanced, so each Temporal run makes progress.
func (d *driver) checkpointDue() bool {
	m, info := d.machine, workflow.GetInfo(d.ctx)
	if !d.advanced || m.Begun == nil || m.Run.Status.Closed() {
		return false
	}
	// The server's hint lags behind local activities, and reading a large checkpoint alone can trip it.
	due := m.Started() >= m.Begun.CheckpointEvery || m.Started() >= fewTasks && info.GetContinueAsNewSuggested()
	return due && m.Started() >= d.notBefore || info.GetCurrentHistoryLength() > maxEvents || d.full()
}

func (d *driver) full() bool {
	info := workflow.GetInfo(d.ctx)
	return d.machine.Run.Engine > 0 && (info.GetCurrentHistoryLength() > fullEvents || info.GetCurrentHistorySize() > fullBytes)
}

// patience returns the moment from which a checkpoint no longer holds the run up
// for the tasks in flight, or the zero time if it waits however long they take.
func (d *driver) patience() time.Time {
	since := d.machine.BusySince()
	if since.IsZero() || d.machine.Run.Engine == 0 || d.full() {
		return time.Time{}
	}
	return since.Add(slowStep)
}

// checkpoint ends this Temporal run, once the machine is idle.
func (d *driver) checkpoint(cancellable workflow.Context) error {
	for {
		state := mustEncode(d.machine.Snapshot())
		next := checkpoint{Format: max(d.machine.Run.Engine, 1), State: state}
		if len(state) > maxInlineState && d.machine.Run.Engine > 0 {
			next.State, next.Chunks = nil, d.save(d.ctx, state)
		} else if len(state) > maxInlineState {
			next.State = nil
			next.Chunks = d.await(wire.Task{RunKey: d.machine.Run.Key, Save: state}, interp.How{Name: "checkpoint", Local: true}).Rows
		}
		// Nothing may yield between here and the return: a signal that came later would be lost.
		next.Signals, next.Cancelled = d.receive(), cancellable.Err() != nil
		if next.Signals.count() <= maxCarried {
			return workflow.NewContinueAsNewError(d.ctx, d.graph, json.RawMessage("null"), next)
		}
		d.deliver(next.Signals)
	}
}

// restore makes the machine from a checkpoint.
func (d *driver) restore(saved json.RawMessage) {
	var last checkpoint
	if mustDecode(saved, &last); last.Format == 0 || last.Format > wire.Latest {
		panic(fmt.Sprintf("this worker reads checkpoints up to format %d, and this one is of format %d: upgrade Weir", wire.Latest, last.Format))
	}
	for _, chunk := range last.Chunks {
		last.State = append(last.State, d.await(wire.Task{RunKey: workflow.GetInfo(d.ctx).FirstRunID, Load: []string{chunk}}, interp.How{Name: "restore"}).Chunk...)
	}
	var state interp.State
	mustDecode(last.State, &state)
	d.machine = interp.Restore(d, state)
	d.deliver(last.Signals)
	if last.Cancelled {
		d.machine.Cancel()
	}
}
