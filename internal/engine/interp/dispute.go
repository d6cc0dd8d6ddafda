package interp

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/wire"
)

const disputeAdvice = ". Going on could repeat an effect, so compare weir audit with the systems that the tools talk to. " +
	"Then weir resume goes on from where the history is, and weir resume --failed ends the run with nothing more run or compensated"

// A dispute holds the whole run, because the store and the history disagree about it.
type dispute struct {
	Unit  unit   `json:"unit,omitzero"`
	Cause string `json:"cause"`
	// Rejoined says that the run's records now follow on from the store's.
	Rejoined bool `json:"rejoined,omitempty"`
}

// expect returns what a task that carries the run's record should find in the store.
func (m *Machine) expect(r *wire.Run) *wire.Expected {
	own, sent := wire.Stamp{Version: r.Version, Time: r.Updated}, m.Expected.Sent
	e := &wire.Expected{Stored: m.Expected.Stored, Sent: append(slices.Clone(sent), own)}
	// The first of a burst of tasks stands for them all, which keeps the list short.
	if len(sent) == 0 || own.Time.Sub(sent[len(sent)-1].Time) > time.Second {
		m.Expected.Sent = append(sent, own)
	}
	return e
}

// confirm notes that the store agreed with a task, and has its record.
func (m *Machine) confirm(r *wire.Run) {
	m.Expected.Stored = max(m.Expected.Stored, r.Version)
	m.Expected.Sent = slices.DeleteFunc(m.Expected.Sent, func(s wire.Stamp) bool { return s.Version <= r.Version })
}

// diverge stops the run from starting anything. That may be the task that was to record its end.
func (m *Machine) diverge(cause string) {
	if m.Dispute != nil {
		m.release(&m.Dispute.Unit)
	}
	m.Dispute, m.Run.Status, m.Run.Output = &dispute{Cause: cause}, wire.Running, nil
	m.wake(&m.Unit)
	m.Drain()
}

func (m *Machine) stepDispute(d *dispute) {
	switch {
	case d.Unit.Stall != nil || m.Run.Status.Closed():
	case !d.Rejoined:
		if m.Idle() {
			m.start(&d.Unit, wire.Task{Rejoin: true}, How{Name: "rejoin", Local: true}, func(r wire.Result) { m.rejoin(d, *r.Position) })
		}
	case d.Unit.markedFailed("") == nil:
		m.Dispute = nil
	default:
		for _, u := range slices.Clone(m.parked) {
			if u.call != nil && u.call.Approval != nil {
				m.closeApproval(u.call, wire.Withdrawn)
			}
		}
		m.Run.Failure = &wire.Failure{Kind: wire.Diverged, Message: "a person ended the run with nothing more compensated, since " + d.Cause}
		m.close(wire.Failed)
	}
}

// rejoin renumbers what is unwritten, so that the store drops none of it as a repeat, and stalls.
// Audit records that the store has lost stay visible as a gap.
func (m *Machine) rejoin(d *dispute, stored wire.Position) {
	j := m.Journal
	m.Journal, m.Expected, d.Rejoined = wire.Journal{Approvals: j.Approvals}, wire.Expected{}, true
	m.Run.Version, m.Steps, m.Audits = max(m.Run.Version, stored.Version), stored.Steps, max(m.Audits-len(j.Audit), stored.Audits)
	for _, step := range j.Steps {
		m.Steps++
		step.Seq = m.Steps
		m.Journal.Steps = append(m.Journal.Steps, step)
	}
	for _, record := range j.Audit {
		m.Audits++
		record.Seq = m.Audits
		m.Journal.Audit = append(m.Journal.Audit, record)
	}
	for _, u := range m.parked {
		if u.call != nil && u.call.Approval != nil {
			u.call.Approval.Version += stored.Version + maxDecisions // Past what the lost history made of it.
			m.publish(u.call.Approval)
		}
	}
	m.stall(&d.Unit, &wire.Failure{Kind: wire.Diverged, Message: d.Cause + disputeAdvice}, wire.Step{Node: wire.WholeRun, Label: m.Run.Label}, "")
}
