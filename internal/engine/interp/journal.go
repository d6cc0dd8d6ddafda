package interp

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

const (
	// maxUnwritten is how many records may wait for an activity to ride on.
	maxUnwritten = 200
	// maxDelay is how long they wait for one while other tasks are in flight.
	maxDelay = time.Second
	// maxListed bounds the kinds of step that a run lists as in flight.
	maxListed = 10
	// recordTask names a task that only writes the journal.
	recordTask = "record"
)

func (m *Machine) record(step wire.Step) {
	if m.Run.Engine == 0 {
		// The first release's steps have no such fields.
		step.Call, step.At, step.Check, step.Values = "", wire.At{}, security.NoCheck, wire.Values{}
		step.Cleared = false
	}
	step.Note = noteReuse(step)
	m.Steps++
	step.Seq, step.Time = m.Steps, m.host.Now().UTC()
	m.Journal.Steps = append(m.Journal.Steps, step)
}

// audit adds a record to the journal and returns it, or nil if the log is off.
func (m *Machine) audit(record wire.Audit) *wire.Audit {
	if !m.Begun.Audit {
		return nil
	}
	m.Audits++
	record.Seq, record.Time = m.Audits, m.host.Now().UTC()
	m.Journal.Audit = append(m.Journal.Audit, record)
	return &record
}

// carry makes sure that a call's audit record rides on the task that is about
// to have its effect. Another task may have taken it, and be slower.
func (m *Machine) carry(c *call) {
	if c.Record != nil && !slices.ContainsFunc(m.Journal.Audit, func(a wire.Audit) bool { return a.Seq == c.Record.Seq }) {
		m.Journal.Audit = append(m.Journal.Audit, *c.Record)
	}
	c.Record = nil
}

// updateStatus works out the run's status from what its units wait for, and puts the
// run in the journal if anything about it has changed.
func (m *Machine) updateStatus() {
	if !m.Run.Status.Closed() {
		now := m.Run
		now.Status, now.Stalls, now.Callees, now.Waits, now.Delay = wire.Running, nil, nil, nil, ""
		for _, u := range m.parked {
			status := wire.Running
			switch c := u.call; {
			case u.Stall != nil:
				status, now.Stalls = wire.Stalled, append(now.Stalls, *u.Stall)
			case c != nil && c.Approval != nil:
				status = wire.Waiting
			case c != nil && c.Wait != nil:
				status, now.Waits = wire.Waiting, append(now.Waits, *c.Wait)
			case c != nil && c.Callee != nil && c.Callee.Task != "":
				status = c.Callee.Status
			case c != nil && c.Callee != nil:
				status, now.Callees = c.Callee.Status, append(now.Callees, *c.Callee)
			}
			if status == wire.Stalled || status == wire.Waiting && now.Status == wire.Running {
				now.Status = status
			}
			if u.Delay != "" {
				now.Delay = u.Delay
			}
		}
		same := now.Status == m.Run.Status && now.Delay == m.Run.Delay && slices.Equal(now.Callees, m.Run.Callees) &&
			slices.EqualFunc(now.Waits, m.Run.Waits, func(a, b wire.Wait) bool { return a.ID == b.ID }) &&
			slices.EqualFunc(now.Stalls, m.Run.Stalls, func(a, b wire.Stall) bool { return a.ID == b.ID })
		m.Run, m.stale, m.urgent = now, m.stale || !same, m.urgent || !same
	}
	if now := m.listInFlight(); !slices.Equal(now, m.Run.InFlight) {
		m.Run.InFlight, m.stale = now, true
	}
	if m.stale {
		if m.Journal.Run == nil || m.Run.Engine == 0 { // Each task has the next version, so none can pass over a lost history's.
			m.Run.Version++
		}
		m.Run.Updated = m.host.Now().UTC()
		m.Journal.Run, m.stale = new(m.Run), false
	}
}

// listInFlight groups the turns and calls that are running. Those that await another graph are listed as callees.
func (m *Machine) listInFlight() (all []wire.InFlight) {
	for _, f := range m.inFlight {
		if m.Run.Engine == 0 || !f.task.Named() || f.how.Local || f.awaitsPeer() && f.task.Call.Callee.Task == "" {
			continue
		}
		step := wire.InFlight{Node: f.task.Node, Count: 1, Since: f.since}
		if c := f.task.Call; c != nil {
			step.Tool, step.Compensation = c.Tool, c.Undo != nil
		}
		if i := slices.IndexFunc(all, func(s wire.InFlight) bool { return s.Node == step.Node && s.Tool == step.Tool }); i >= 0 {
			all[i].Count++
		} else if len(all) < maxListed {
			all = append(all, step)
		}
	}
	return all
}

// Snapshot returns the state of an idle machine, for [Restore].
func (m *Machine) Snapshot() State {
	m.updateStatus()
	return m.State
}

func (m *Machine) unwritten() int {
	n := len(m.Journal.Steps) + len(m.Journal.Audit) + len(m.Journal.Approvals)
	if m.Journal.Run != nil || m.stale {
		n++
	}
	return n
}

func (m *Machine) takeJournal() *wire.Journal {
	if m.updateStatus(); m.unwritten() == 0 {
		return nil
	}
	taken := m.Journal
	m.Journal, m.urgent, m.flushAt = wire.Journal{}, false, time.Time{}
	return &taken
}

// returnJournal takes back the records of a task that may not have stored them.
func (m *Machine) returnJournal(j *wire.Journal) {
	if j == nil {
		return
	}
	m.stale, m.urgent = m.stale || j.Run != nil, true
	m.Journal.Steps = slices.Concat(j.Steps, m.Journal.Steps)
	m.Journal.Audit = slices.Concat(j.Audit, m.Journal.Audit)
	m.Journal.Approvals = slices.Concat(j.Approvals, m.Journal.Approvals)
}

// Flush writes the journal with a task of its own, when no other is about to
// take it along and somebody may be waiting for it.
func (m *Machine) Flush() {
	m.updateStatus()
	if m.Run.Status.Closed() && !m.Idle() {
		return // Whoever reads that the run has ended must find all its records.
	}
	if !m.flushAt.IsZero() && !m.host.Now().Before(m.flushAt) {
		m.urgent, m.flushAt = true, time.Time{}
	}
	if m.Dispute != nil && !m.Dispute.Rejoined {
		return // The store would refuse it.
	}
	n := m.unwritten()
	awaited := m.Idle() || len(m.Journal.Approvals) > 0 || m.urgent
	writing := slices.ContainsFunc(m.inFlight, func(f *runningTask) bool { return f.how.Name == recordTask && !f.task.Named() })
	if n >= maxUnwritten && !writing || n > 0 && awaited && !m.Preparing() {
		m.start(new(unit), wire.Task{Label: labelOnly(m.Run.Label)}, How{Name: recordTask}, func(wire.Result) {})
	} else if n > 0 && m.Run.Engine > 0 && !awaited && !m.Preparing() && m.flushAt.IsZero() {
		m.flushAt = m.host.Now().Add(maxDelay)
	}
}
