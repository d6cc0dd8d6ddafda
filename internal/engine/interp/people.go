package interp

import (
	"cmp"
	"time"

	"github.com/weir/weir/internal/engine/wire"
)

// cancelWindow is how long a sender who has named themselves is taken for the author of a cancel.
const cancelWindow = time.Minute

// A canceller has said that they are about to cancel the run.
type canceller struct {
	wire.Sender
	Time time.Time `json:"time"`
}

// Resume applies a person's resolution to a stalled step. Any other changes nothing.
func (m *Machine) Resume(resolution wire.Resume) {
	if resolution == wire.NextInThread {
		m.nudge()
		return
	}
	for _, u := range m.parked {
		s := u.Stall
		if s == nil || s.ID != resolution.Stall || resolution.Result != "" && (resolution.Failed || s.Tool == wire.ModelSink || s.Failure.Kind == wire.Diverged) {
			continue
		}
		ruling, note := wire.Resumed, "to be tried again"
		if resolution.Failed {
			ruling, note = wire.MarkedFailed, "said to have failed"
		} else if resolution.Result != "" {
			ruling, note = wire.MarkedDone, "said to have succeeded"
		}
		m.recordAct(resolution.Sender, wire.Step{Node: s.Node, Tool: s.Tool, Event: wire.EventResumed, Note: note}, ruling, s.Call)
		if resolution.Sender = (wire.Sender{}); u.call != nil {
			m.resumeCall(u.call, resolution)
		}
		m.release(u)
		u.Resolution = &resolution
		m.wake(u)
		return
	}
}

// NameCanceller says who is about to call [Machine.Cancel].
func (m *Machine) NameCanceller(s wire.Sender) { m.Canceller = &canceller{s, m.host.Now().UTC()} }

// Cancel makes the run wind down and undo what it did.
func (m *Machine) Cancel() {
	m.end(wire.Cancelled, nil)
	m.recordCancel()
}

// recordCancel records a cancel once, and not before the run has begun.
func (m *Machine) recordCancel() {
	if m.Ending != wire.Cancelled || m.Run.Cancel != nil || m.Run.Engine == 0 {
		return
	}
	var sender wire.Sender
	now := m.host.Now().UTC()
	if c := m.Canceller; c != nil && now.Sub(c.Time) <= cancelWindow {
		sender = c.Sender
	}
	who := m.recordAct(sender, wire.Step{Node: wire.WholeRun, Event: wire.EventCancelled}, wire.CancelAsked, "")
	m.Run.Cancel, m.stale, m.urgent = &wire.Cancel{By: who.By, Verified: who.Verified, Time: now}, true, true
}

// recordAct records what a person did, as a step and in the audit log.
func (m *Machine) recordAct(s wire.Sender, step wire.Step, ruling wire.Ruling, call string) wire.Decider {
	if step.Label = m.Run.Label; m.Run.Engine > 0 && m.Begun != nil {
		step.Decider = wire.Decider{By: cmp.Or(s.By, "unknown"), Verified: s.Verified, Note: s.Note}
		m.audit(wire.Audit{Node: step.Node, Tool: step.Tool, Call: call, Context: step.Label, Label: step.Label, Outcome: ruling, Decider: step.Decider})
	}
	m.record(step)
	return step.Decider
}
