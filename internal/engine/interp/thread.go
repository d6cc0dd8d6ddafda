package interp

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// A queued message is signalled when the one before it ends. In case that signal
// is lost it also looks by itself: soon at first, and then at most this far apart.
const maxQueueWait = time.Minute

// awaitsTurn reports whether the run is a message whose turn has not come.
func (m *Machine) awaitsTurn() bool { return m.Run.Thread != nil && m.Run.Thread.Queued }

// changeThread changes a copy of the run's place in its thread, since journals in flight share the old one.
func (m *Machine) changeThread(change func(*wire.InThread)) {
	t := *m.Run.Thread
	t.Transcripts, t.Routing = slices.Clone(t.Transcripts), slices.Clone(t.Routing)
	change(&t)
	m.Run.Thread, m.stale = &t, true
}

// enterThread asks the store whether all earlier messages have ended, and waits on a timer if not.
func (m *Machine) enterThread() {
	m.nudged = false
	m.start(&m.Unit, wire.Task{Enter: true}, How{Name: "queue", Local: true}, func(r wire.Result) {
		switch {
		case r.Failure != nil:
			m.end(wire.Failed, r.Failure)
		case r.Entered != nil:
			m.admit(r.Entered)
			for _, n := range m.Nodes {
				m.wake(&n.Unit)
			}
		case !m.nudged && m.Ending == "":
			now := m.host.Now().UTC()
			m.Unit.Until = now.Add(min(time.Second+now.Sub(m.Run.Started)/2, maxQueueWait))
			m.park(&m.Unit)
		}
	})
}

func (m *Machine) admit(e *wire.Entered) {
	m.release(&m.Unit)
	m.Run.SecretBits = e.SecretBits
	m.changeThread(func(t *wire.InThread) { t.Queued = false })
}

// nudge ends a queued message's wait on its timer.
func (m *Machine) nudge() {
	if m.nudged = true; m.awaitsTurn() {
		m.release(&m.Unit)
		m.wake(&m.Unit)
	}
}

// noteForThread keeps what later messages need to know of a task. They take the
// run's label for that of how it ended, so all that could have ended it is added:
// also what came from earlier messages, and the source of a call that gave no value.
func (m *Machine) noteForThread(task wire.Task, r wire.Result) {
	m.raise(r.Read.Label())
	if r.Prepared != nil {
		m.raise(r.Prepared.Source.Label())
	}
	if r.Turned == nil {
		return
	}
	m.raise(r.Turned.Context.Label())
	if r.Turned.Remembers && r.Turned.Head != "" {
		m.changeThread(func(t *wire.InThread) {
			now := wire.Transcript{Node: task.Node, Head: r.Turned.Head}
			if i := slices.Index(t.Transcripts, wire.Transcript{Node: task.Node, Head: task.Turn.Head}); i >= 0 {
				t.Transcripts[i] = now
			} else {
				t.Transcripts = append(t.Transcripts, now)
			}
		})
	}
}

// noteRouting records the control of an edge on the way to an agent, since later messages show whether that one answered.
// Each edge counts, and not just the last: a later one may add a label for which all of its control is hidden.
func (m *Machine) noteRouting(e *spec.Edge, control security.Label) {
	if m.Run.Thread == nil || !m.byName[e.To].leadsToAgent || control == (security.Label{}) {
		return
	}
	m.changeThread(func(t *wire.InThread) {
		if i := slices.IndexFunc(t.Routing, func(l security.Label) bool {
			return l.Integrity() == control.Integrity() && l.Confidentiality() == control.Confidentiality()
		}); i >= 0 {
			t.Routing[i] = t.Routing[i].Join(control)
		} else {
			t.Routing = append(t.Routing, control)
		}
	})
}

// markWaysToAgents marks each agent, and each node from which edges or loops lead to one.
func (m *Machine) markWaysToAgents() {
	before := map[string][]string{}
	for _, e := range m.shape().Edges {
		before[e.To] = append(before[e.To], e.From)
	}
	var visit func(*node)
	visit = func(n *node) {
		if !n.leadsToAgent {
			n.leadsToAgent = true
			for _, name := range before[n.spec.Name] {
				visit(m.byName[name])
			}
		}
	}
	for _, n := range m.Nodes {
		if n.spec.Tool == "" {
			visit(n)
		}
	}
}
