// Package workflows drives the interpreter on Temporal: its tasks become
// activities, its deadlines a timer, and its checkpoints continue-as-new.
//
// Package worker registers it. Programs have no need to import it, except to
// replay a history.
package workflows

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/weir/weir/internal/engine/interp"
	"github.com/weir/weir/internal/engine/wire"
)

// A driver connects one machine to one Temporal run.
type driver struct {
	// ctx is not cancelled with the run, which must outlast that to wind down.
	ctx     workflow.Context
	graph   string
	machine *interp.Machine
	// woken says that something has happened since the machine last advanced.
	woken    bool
	advanced bool
	// notBefore puts the next checkpoint off until so many tasks have started.
	notBefore int

	budget budget

	approvals, resumes, cancellers, answers, events workflow.ReceiveChannel
	alarm                                           time.Time
	stopAlarm                                       workflow.CancelFunc
	shown                                           display
}

// Run is the workflow of every graph, registered under each graph's name. Its
// input is the graph's own JSON. Only the workflow itself may pass a checkpoint.
func Run(ctx workflow.Context, input, saved json.RawMessage) (wire.Run, error) {
	info := workflow.GetInfo(ctx)
	// A retry or a cron run also counts as continued, and copies the client's arguments.
	switch {
	case info.RetryPolicy != nil || info.CronSchedule != "":
		return wire.Run{}, refuse("a Weir run cannot have a retry policy or a cron schedule, which would repeat its effects; use weir resume, or a Schedule")
	case saved != nil && info.ContinuedExecutionRunID == "":
		return wire.Run{}, refuse("a Weir run takes one argument, its input; it cannot be started from a checkpoint")
	}

	d := &driver{graph: info.WorkflowType.Name}
	d.ctx, _ = workflow.NewDisconnectedContext(ctx)
	d.approvals, d.resumes = workflow.GetSignalChannel(d.ctx, wire.ApprovalSignal), workflow.GetSignalChannel(d.ctx, wire.ResumeSignal)
	d.answers, d.events = workflow.GetSignalChannel(d.ctx, wire.AnswerSignal), workflow.GetSignalChannel(d.ctx, wire.EventSignal)
	d.cancellers = workflow.GetSignalChannel(d.ctx, wire.CancelSignal)
	err := workflow.SetQueryHandler(d.ctx, wire.ApprovalsQuery, func() ([]wire.Approval, error) {
		if d.machine == nil {
			return nil, temporal.NewApplicationError("the run is reading its checkpoint; ask again", "busy")
		}
		return d.machine.Approvals(), nil
	})
	if err != nil {
		return wire.Run{}, err
	}
	if saved == nil {
		d.machine = interp.New(d, info.FirstRunID, info.WorkflowExecution.ID, d.graph, input)
	} else {
		d.restore(saved)
	}
	return d.drive(ctx)
}

func refuse(why string) error {
	return temporal.NewNonRetryableApplicationError(why, string(wire.Refused), nil)
}

func (d *driver) drive(cancellable workflow.Context) (wire.Run, error) {
	m := d.machine
	cancelled, draining := false, false
	for {
		d.woken = false
		received := d.receive()
		d.deliver(received)
		if received.count() > 0 && !m.Idle() && m.Begun != nil {
			// A person is not kept waiting behind a slow step in another branch.
			draining, d.notBefore = false, m.Started()+min(fewTasks, 3*m.Begun.CheckpointEvery)
		}
		if cancellable.Err() != nil && !cancelled {
			cancelled = true
			m.Cancel()
		}
		patience := d.patience()
		if !patience.IsZero() && !patience.After(d.Now()) {
			draining = false
		} else if !draining && d.checkpointDue() {
			draining = true
			m.Drain()
		}
		if draining && m.Idle() && !m.Done() {
			return wire.Run{}, d.checkpoint(cancellable)
		}
		if draining {
			if m.Flush(); m.Run.Engine > 0 {
				d.setAlarm(patience)
			}
		} else {
			m.Advance()
			d.advanced = true
			d.setAlarm(m.Deadline())
			d.show()
		}
		if m.Done() {
			return m.Run, outcome(m.Run)
		}
		_ = workflow.Await(d.ctx, func() bool { // It fails only when its context is cancelled.
			return d.woken || d.signalled() || cancellable.Err() != nil && !cancelled
		})
	}
}

func outcome(r wire.Run) error {
	switch r.Status {
	case wire.Cancelled:
		return temporal.NewCanceledError(r)
	case wire.Failed:
		return temporal.NewNonRetryableApplicationError(r.Failure.Message, string(r.Failure.Kind), nil, r)
	}
	return nil
}

// setAlarm keeps one timer, for the machine's nearest deadline.
func (d *driver) setAlarm(at time.Time) {
	if at.Equal(d.alarm) {
		return
	}
	if d.stopAlarm != nil {
		d.stopAlarm()
	}
	if d.alarm, d.stopAlarm = at, nil; at.IsZero() {
		return
	}
	var ctx workflow.Context
	ctx, d.stopAlarm = workflow.WithCancel(d.ctx)
	timer := workflow.NewTimerWithOptions(ctx, max(at.Sub(d.Now()), time.Millisecond), workflow.TimerOptions{Summary: "next expiry, retry or end of a wait"})
	workflow.Go(d.ctx, func(ctx workflow.Context) {
		if timer.Get(ctx, nil) == nil && d.alarm.Equal(at) {
			d.alarm, d.stopAlarm, d.woken = time.Time{}, nil, true
		}
	})
}
