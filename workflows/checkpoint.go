package workflows

import (
	"encoding/json"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/weir/weir/internal/interp"
	"github.com/weir/weir/internal/wire"
)

const (
	// format is the version of a checkpoint.
	format = 1
	// maxInlineState is the largest state that travels in the checkpoint itself.
	maxInlineState = 256 << 10
	// maxCarried bounds the signals that a checkpoint carries unread.
	maxCarried = 16
	// maxEvents is the length of history at which a run that only gets signals makes a checkpoint.
	maxEvents = 10_000
	// fewTasks is the least progress that is worth a checkpoint which was not asked for.
	fewTasks = 20
)

// A checkpoint is what one Temporal run hands to the next.
type checkpoint struct {
	Format int `json:"weir_checkpoint"`
	// State is the machine's, unless it is so large that it is in the store, as Pages.
	State json.RawMessage `json:"state,omitempty"`
	Pages []string        `json:"pages,omitempty"`
	// Signals and Cancelled came while the pages were being written.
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
	return due && m.Started() >= d.notBefore || info.GetCurrentHistoryLength() > maxEvents
}

// checkpoint ends this Temporal run, once the machine is idle.
func (d *driver) checkpoint(cancellable workflow.Context) error {
	for {
		state, err := json.Marshal(d.machine.Snapshot())
		if err != nil {
			panic(err)
		}
		next := checkpoint{Format: format, State: state}
		if len(state) > maxInlineState {
			next.State = nil
			next.Pages = d.await(wire.Task{Run: d.machine.Run.Key, Save: state}, interp.How{Name: "checkpoint", Local: true}).Rows
		}
		// Nothing may yield between here and the return: a signal that came later would be lost.
		next.Signals, next.Cancelled = d.receive(), cancellable.Err() != nil
		if next.Signals.count() <= maxCarried {
			return workflow.NewContinueAsNewError(d.ctx, d.graph, json.RawMessage("null"), next)
		}
		d.deliver(next.Signals)
	}
}

// restore makes the machine from a checkpoint. One that cannot be read panics,
// which fails the workflow task and keeps the run for a worker that can.
func (d *driver) restore(saved json.RawMessage) {
	var last checkpoint
	if err := json.Unmarshal(saved, &last); err != nil || last.Format != format {
		panic(fmt.Sprintf("this worker reads checkpoints of format %d, and this one is of format %d: upgrade Weir", format, last.Format))
	}
	for _, page := range last.Pages {
		last.State = append(last.State, d.await(wire.Task{Run: workflow.GetInfo(d.ctx).FirstRunID, Load: []string{page}}, interp.How{Name: "restore"}).Page...)
	}
	var state interp.State
	if err := json.Unmarshal(last.State, &state); err != nil {
		panic(fmt.Sprintf("the checkpoint is damaged: %v", err))
	}
	d.machine = interp.Restore(d, state)
	d.deliver(last.Signals)
	if last.Cancelled {
		d.machine.Cancel()
	}
}
