package interp

import (
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/internal/engine/wire"
)

const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// maxRetryAfter bounds the wait that a provider can ask for.
	maxRetryAfter = time.Hour
)

// A unit is a part of the run that waits for one thing at a time.
type unit struct {
	// Failures counts failed attempts in a row, and Outages those that found a service down.
	Failures int `json:"failures,omitempty"`
	Outages  int `json:"outages,omitempty"`
	// Until is when to step it again at the latest, and Delay the outage that it is sitting out.
	Until time.Time `json:"until,omitzero"`
	Delay string    `json:"delay,omitempty"`
	// Stall holds it until a person resumes it. Resolution is what they then decided.
	Stall      *wire.Stall  `json:"stall,omitempty"`
	Resolution *wire.Resume `json:"word,omitempty"`

	step    func() // Nil once the unit is finished.
	queued  bool
	running *runningTask
	call    *call // The call that it is, if it is one.
}

// A runningTask is a task that has started.
type runningTask struct {
	task    wire.Task
	how     How
	since   time.Time
	abandon func()
}

func (f *runningTask) awaitsPeer() bool {
	return f.task.Call != nil && f.task.Call.Callee != nil && !f.task.Call.Cancel
}

// attach gives a new or restored unit its step, and has it stepped.
func (m *Machine) attach(u *unit, step func()) {
	u.step = step
	if !u.Until.IsZero() || u.Stall != nil || u.call != nil && (u.call.Approval != nil || u.call.Callee != nil) {
		m.park(u)
	}
	m.wake(u)
}

func (m *Machine) wake(u *unit) {
	if !u.queued {
		u.queued = true
		m.ready = append(m.ready, u)
	}
}

func (m *Machine) park(u *unit) {
	if !slices.Contains(m.parked, u) {
		m.parked = append(m.parked, u)
	}
}

// release ends whatever u waits for, and forgets its failures.
func (m *Machine) release(u *unit) {
	u.Failures, u.Outages, u.Until, u.Delay, u.Stall, u.Resolution = 0, 0, time.Time{}, "", nil, nil
	m.parked = slices.DeleteFunc(m.parked, func(other *unit) bool { return other == u })
}

// paused reports whether u is stalled, or backing off.
func (u *unit) paused() bool { return u.Stall != nil || !u.Until.IsZero() }

// start runs a task for u, records its result with done, and steps u again.
// A regular task takes the journal along, so each record is stored before its effect.
func (m *Machine) start(u *unit, task wire.Task, how How, done func(wire.Result)) {
	task.RunKey, task.Engine = m.Run.Key, m.Run.Engine
	if t := m.Run.Thread; t != nil && (task.Enter || task.Turn != nil || task.Permit != nil) {
		task.Thread = &t.Place
	}
	f := &runningTask{task: task, how: how, since: m.host.Now().UTC()}
	u.running, m.inFlight = f, append(m.inFlight, f)
	if !how.Local {
		m.stale = m.stale || task.Engine > 0
		if task.Journal = m.takeJournal(); task.Engine > 0 {
			task.Expected = m.expect(task.Journal.Run)
		}
	}
	m.started++
	f.abandon = m.host.Start(task, how, func(r *wire.Result) {
		u.running, m.inFlight = nil, slices.DeleteFunc(m.inFlight, func(other *runningTask) bool { return other == f })
		m.wake(u)
		switch {
		case r == nil:
			m.returnJournal(task.Journal)
			return
		case r.Failure != nil && r.Failure.Kind == wire.Diverged:
			m.returnJournal(task.Journal)
			m.diverge(r.Failure.Message)
			return
		case task.Expected != nil:
			m.confirm(task.Journal.Run)
		}
		m.Used.Tokens += r.Tokens.Input + r.Tokens.Output
		for _, u := range r.Usage {
			m.Used.Cost = wire.AddCost(m.Used.Cost, u.Cost)
		}
		// A source's label enters the run in one of these three.
		if r.Prepared != nil && r.Prepared.Reason != nil {
			m.raise(r.Prepared.Reason.Label())
		}
		if r.Value != nil {
			m.raise(r.Value.Label())
		}
		if r.Failure != nil && r.Failure.Detail != nil {
			m.raise(r.Failure.Detail.Label())
		}
		if m.Run.Thread != nil {
			m.noteForThread(task, *r)
		} else if m.Run.Fork != nil && r.Turned != nil { // It may remember its original's thread.
			m.raise(r.Turned.Context.Label())
		}
		done(*r)
	})
}

// retry makes u wait for another attempt, if f allows one of so many.
func (m *Machine) retry(u *unit, f *wire.Failure, attempts int, step wire.Step) bool {
	switch {
	case f.Kind == wire.Unavailable:
		u.Outages++
		u.Delay = f.Message
	case f.Kind == wire.Transient && u.Failures+1 < attempts:
		u.Failures++
	default:
		return false
	}
	if f.Kind == wire.Transient || u.Outages == 1 {
		step.Event, step.Note, step.Values.Failure = wire.EventRetrying, f.Message, f
		m.record(step)
	}
	wait := min(firstBackoff<<min(u.Failures+u.Outages-1, 10), maxBackoff)
	u.Until = m.host.Now().UTC().Add(max(wait, min(f.RetryAfter, maxRetryAfter)))
	m.park(u)
	return true
}

// stall holds u, with all its work, until a person resumes it.
func (m *Machine) stall(u *unit, f *wire.Failure, step wire.Step, call string) {
	m.release(u)
	m.Stalls++
	u.Stall = &wire.Stall{ID: strconv.Itoa(m.Stalls), Node: step.Node, Tool: step.Tool, Call: call, Failure: *f}
	m.park(u)
	step.Event, step.Note, step.Values.Failure = wire.EventStalled, f.Message, f
	m.record(step)
}

// supplied returns the row with the result that a person supplied, if there is one.
func (u *unit) supplied() string {
	if u.Resolution == nil {
		return ""
	}
	return u.Resolution.Result
}

// markedFailed returns a failure if a person has said that u failed.
func (u *unit) markedFailed(what string) *wire.Failure {
	if u.Resolution == nil || !u.Resolution.Failed {
		return nil
	}
	return &wire.Failure{Kind: wire.Permanent, Message: what + " stalled, and a person marked it as failed"}
}

// fixable reports whether a person could make a failed step succeed, so that
// it stalls unless its node has an error path.
func fixable(f *wire.Failure) bool {
	return f.Kind == wire.Transient || f.Kind == wire.Stuck || f.Kind == wire.Invalid
}
