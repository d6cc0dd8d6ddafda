// Package interp interprets a graph. It is a state machine that touches
// nothing: it asks a [Host] to run tasks, and is told their results, signals and
// the time. Package workflows drives it on Temporal, and weirtest in memory.
//
// All that it knows is in [State], a plain value. Each part of that state which
// can wait (a node, an agent, a call, the run itself) is a unit, with a step
// function that looks only at the state and starts whatever comes next. So a
// machine restored from a checkpoint just steps every unit once.
package interp

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// maxInFlight keeps a run well under Temporal's limit on pending activities.
const maxInFlight = 256

// A Host runs a machine's tasks.
type Host interface {
	Now() time.Time
	// Start runs a task, retrying while the store or a worker is down, and later
	// calls done, once and never concurrently with the machine. The result is nil
	// if the task was abandoned or lost, in which case it may be started again.
	Start(task wire.Task, how How, done func(*wire.Result)) (abandon func())
}

// How says in what way to run a task.
type How struct {
	// Name is the tool or the agent that the task is a step of, or else what it does.
	Name string
	// Local tasks have no effects, and may be repeated after a crash.
	Local bool
	// Timeout bounds the user's code in it.
	Timeout time.Duration
}

// State is everything that a run knows.
type State struct {
	Run wire.Run `json:"run"`
	// Begin is the input as it came, until it has been accepted and Begun is set.
	Begin *wire.Begin `json:"begin,omitempty"`
	Begun *wire.Begun `json:"begun,omitempty"`
	Input wire.Handle `json:"input"`
	// Nodes and Edges run parallel to those of the shape. An edge is nil until it is settled.
	Nodes []*node  `json:"nodes,omitempty"`
	Edges []*route `json:"edges,omitempty"`
	// Used counts against the limits.
	Used   spec.Limits `json:"used"`
	Events events      `json:"events,omitzero"`
	// Tallies count the calls of some tools, by name.
	Tallies map[string]*tally `json:"tallies,omitempty"`
	// Undo lists the finished calls that can be compensated, oldest first.
	Undo []*undo `json:"undo,omitempty"`
	// Folded names the chunks that hold still older ones.
	Folded [][]string `json:"folded,omitempty"`
	// Ending is the status that the run is winding down to, once it fails or is cancelled.
	Ending wire.Status `json:"ending,omitempty"`
	Unit   unit        `json:"unit,omitzero"`
	// Canceller is whoever last said that they would cancel the run.
	Canceller *canceller `json:"canceller,omitempty"`
	// Expected is what the store should hold, and Dispute is set while it does not.
	Expected wire.Expected `json:"expected,omitzero"`
	Dispute  *dispute      `json:"dispute,omitempty"`

	// Journal holds the records that no activity has taken yet.
	Journal wire.Journal `json:"journal,omitzero"`
	Steps   int          `json:"steps"`
	Audits  int          `json:"audits"`
	Stalls  int          `json:"stalls,omitempty"`
}

// A Machine advances one run.
type Machine struct {
	State
	host Host

	byName map[string]*node
	open   int // Nodes that have not finished.
	active int // Nodes that have started and not finished.

	ready     []*unit
	parked    []*unit // Units that wait for the clock, a person or another graph.
	toPrepare []*unit // Calls that wait for another of their tool to be prepared.
	inFlight  []*runningTask
	started   int
	nudged    bool      // An earlier message has ended since the run last asked for its turn.
	urgent    bool      // What the run waits for has changed, and the store does not know.
	stale     bool      // Run has changed since it last went into the journal.
	flushAt   time.Time // When the journal stops waiting for a task to ride on.
}

// New returns the machine of a run that is about to start.
func New(host Host, key, id, graph string, input json.RawMessage) *Machine {
	return Restore(host, State{
		Run:   wire.Run{ID: id, Key: key, Graph: graph, Status: wire.Running, Started: host.Now().UTC()},
		Begin: &wire.Begin{ID: id, Input: input},
	})
}

// Restore returns the machine of a run whose state was taken while it was [Machine.Idle].
func Restore(host Host, s State) *Machine {
	m := &Machine{State: s, host: host, urgent: s.Journal.Run != nil}
	m.attach(&m.Unit, m.stepRun)
	if m.Dispute != nil {
		m.attach(&m.Dispute.Unit, nil)
	}
	if m.Begun != nil {
		m.link()
	}
	return m
}

// Advance starts all that can start now. Call it after every event.
func (m *Machine) Advance() {
	now := m.host.Now()
	for _, u := range m.parked {
		if !u.Until.IsZero() && !u.Until.After(now) {
			u.Until = time.Time{}
			m.wake(u)
		}
	}
	if m.recordCancel(); m.Dispute != nil {
		m.stepDispute(m.Dispute)
	}
	for m.Dispute == nil && len(m.ready) > 0 && len(m.inFlight) < maxInFlight {
		// Waiting for the store also ends the workflow task, which local tasks would grow without bound.
		if m.unwritten() >= maxUnwritten {
			if m.Flush(); m.unwritten() >= maxUnwritten {
				break
			}
		}
		u := m.ready[0]
		m.ready, u.queued = m.ready[1:], false
		if u.running == nil && u.step != nil {
			u.step()
		}
		if u.call != nil {
			m.wakeHeldBack(u.call)
		}
	}
	m.Flush()
}

// Deadline returns the next moment at which the machine must be advanced, or the zero time.
func (m *Machine) Deadline() time.Time {
	next := m.flushAt
	for _, u := range m.parked {
		if !u.Until.IsZero() && (next.IsZero() || u.Until.Before(next)) {
			next = u.Until
		}
	}
	return next
}

// Started counts the tasks started since the machine was made or restored.
func (m *Machine) Started() int { return m.started }

// Idle reports whether no task is running.
func (m *Machine) Idle() bool { return len(m.inFlight) == 0 }

// BusySince returns when the oldest task that [Machine.Drain] would wait for was started, or the zero time.
func (m *Machine) BusySince() time.Time {
	for _, f := range m.inFlight {
		if !f.awaitsPeer() {
			return f.since
		}
	}
	return time.Time{}
}

// Preparing reports whether a local task is running, which means that more will start shortly.
func (m *Machine) Preparing() bool {
	return slices.ContainsFunc(m.inFlight, func(f *runningTask) bool { return f.how.Local })
}

// Done reports whether the run has ended and the store knows all of it.
func (m *Machine) Done() bool { return m.Run.Status.Closed() && m.Idle() && m.unwritten() == 0 }

// Drain gives up waiting for other graphs, so that the machine becomes idle
// soon if it is not advanced again.
func (m *Machine) Drain() {
	for _, f := range m.inFlight {
		if f.awaitsPeer() {
			f.abandon()
		}
	}
}

// raise combines a label into the run's.
func (m *Machine) raise(l security.Label) {
	if joined := m.Run.Label.Join(l); joined != m.Run.Label {
		m.Run.Label, m.stale = joined, true
	}
}

func (m *Machine) shape() *spec.Shape { return m.Begun.Shape }
