package interp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

type phase string

const (
	pending  phase = ""
	working  phase = "working"
	routing  phase = "routing" // Its work is over, and its edges are being decided.
	finished phase = "finished"
)

// A node is the progress of one node of the graph.
type node struct {
	Unit  unit  `json:"unit,omitzero"`
	Phase phase `json:"phase,omitempty"`
	// Control is the label of all that decided whether the node runs. It only
	// rises, also from one round of a loop to the next.
	Control security.Taint `json:"control"`
	// Runs counts its starts, and Rounds the rounds of the loop that ends at it.
	Runs   int `json:"runs,omitempty"`
	Rounds int `json:"rounds,omitempty"`

	Jobs []*job   `json:"jobs,omitempty"`
	Map  *mapping `json:"map,omitempty"`

	// A node that was skipped has neither an output nor a failure.
	Output  *wire.Handle  `json:"output,omitempty"`
	Failure *wire.Failure `json:"failure,omitempty"`
	// Outcome is the taint of all that decided which of the two it has, and Bits
	// counts how often its edges have carried that about untrusted data.
	Outcome security.Taint `json:"outcome,omitzero"`
	Bits    int            `json:"bits,omitempty"`

	// LeftLoop and Routes say how far routing has come.
	LeftLoop bool    `json:"left_loop,omitempty"`
	Routes   []route `json:"routes,omitempty"`

	spec    *spec.Node
	in, out []int // Its edges, loops apart.
	loop    *spec.Edge
	waits   int // Incoming edges that are not settled.
	catches bool
	caller  *call // Set for an agent that is a tool.

	leadsToAgent bool
}

// link rebuilds all that is derived from the state, and has every unit stepped.
func (m *Machine) link() {
	m.byName = make(map[string]*node, len(m.Nodes))
	for i, n := range m.Nodes {
		n.spec = &m.shape().Nodes[i]
		m.byName[n.spec.Name] = n
	}
	m.markWaysToAgents()
	for i, e := range m.shape().Edges {
		from, to := m.byName[e.From], m.byName[e.To]
		if e.Kind == spec.Loop {
			from.loop = e
			continue
		}
		from.out, to.in = append(from.out, i), append(to.in, i)
		from.catches = from.catches || e.Kind == spec.OnError
		if m.Edges[i] == nil {
			to.waits++
		}
	}
	for _, n := range m.Nodes {
		if n.Phase != finished {
			m.open++
		}
		if n.Phase == working || n.Phase == routing {
			m.active++
		}
		for _, j := range n.Jobs {
			m.linkJob(n, j)
		}
		m.attach(&n.Unit, func() { m.stepNode(n) })
	}
}

func (m *Machine) stepNode(n *node) {
	switch {
	case n.Phase == pending && n.waits == 0 && m.Ending == "" && !m.awaitsTurn():
		m.enter(n)
	case n.Phase == working && n.spec.Each != nil:
		m.stepMap(n)
	case n.Phase == routing && m.Ending != "":
		m.finish(n)
	case n.Phase == routing && !n.Unit.paused():
		m.route(n)
	}
}

// enter joins a node's incoming edges, and runs it or skips it.
func (m *Machine) enter(n *node) {
	taken := len(n.in) == 0
	n.Control = n.Control.Join(m.Begun.Control)
	for _, i := range n.in {
		n.Control = n.Control.Join(m.Edges[i].Control)
		taken = taken || m.Edges[i].Taken
	}
	m.active++
	n.Phase, n.Outcome = working, security.Taint{}
	n.Runs++
	switch {
	case !taken:
		m.record(wire.Step{Node: n.spec.Name, Event: wire.EventSkipped, Label: n.Control.Label()})
		m.leave(n, wire.Outcome{})
	case n.spec.Each != nil:
		m.wake(&n.Unit)
	default:
		m.startJob(n, 0)
	}
}

// leave ends a node's work. A failure that no error path takes fails the run.
func (m *Machine) leave(n *node, o wire.Outcome) {
	n.Phase, n.Output, n.Failure, n.Map = routing, o.Value, o.Failure, nil
	if o.Failure != nil && o.Failure.Kind == wire.Limit { // Any part of the run may have used it up.
		n.Outcome = n.Outcome.Join(labelOnly(m.Run.Label))
	}
	if !m.labelsOutcomes() {
		n.Outcome = security.Taint{}
	} else if n.catches {
		m.raise(n.Outcome.Label())
		m.passOutcome(n)
	}
	if o.Failure != nil && !n.catches {
		m.end(wire.Failed, o.Failure)
	}
	m.wake(&n.Unit)
}

func (m *Machine) finish(n *node) {
	n.Phase, n.LeftLoop, n.Routes = finished, false, nil
	m.release(&n.Unit)
	m.open--
	m.active--
	m.wake(&m.Unit)
}

// scope returns the values behind the given roots of selectors, and the run's input.
func (m *Machine) scope(roots ...string) wire.Scope {
	values := map[string]wire.Handle{spec.InputRoot: m.Input}
	for _, root := range roots {
		name, wantsError := strings.CutPrefix(root, spec.ErrorRoot)
		switch n := m.byName[name]; {
		case n == nil:
		case wantsError && n.Failure != nil && n.Failure.Detail != nil:
			values[root] = *n.Failure.Detail
		case wantsError && n.Failure != nil && n.Failure.ByPolicy:
			values[root] = wire.Handle{Value: security.Text(n.Failure.Message, n.Control)}
		case wantsError && n.Failure != nil:
			values[root] = wire.Handle{Value: security.Text(n.Failure.Message, n.Control.Join(n.Outcome))}
		case !wantsError && n.Output != nil:
			values[root] = *n.Output
		default:
			values[root] = wire.Absent(n.Control)
		}
	}
	return wire.Scope{Values: values}
}

// A job is one run of a node's agent or tool. A map has one for each item in progress.
type job struct {
	Item  int    `json:"item,omitempty"`
	Agent *agent `json:"agent,omitempty"`
	Call  *call  `json:"call,omitempty"`

	node *node
}

func (m *Machine) startJob(n *node, item int) {
	j := &job{Item: item, node: n}
	if n.spec.Tool == "" {
		j.Agent = &agent{Context: n.Control}
	} else {
		j.Call = m.newCall(j, n.spec.Tool, n.Control, 0, 0)
	}
	n.Jobs = append(n.Jobs, j)
	m.linkJob(n, j)
}

func (m *Machine) linkJob(n *node, j *job) {
	j.node = n
	if j.Call != nil {
		m.linkCall(j, j.Call)
		return
	}
	for _, c := range j.Agent.Calls {
		m.linkCall(j, c)
	}
	m.attach(&j.Agent.Unit, func() { m.stepAgent(j) })
}

func (m *Machine) jobScope(j *job) wire.Scope {
	if c := j.node.caller; c != nil {
		return m.innerScope(c)
	}
	scope := m.scope(j.node.spec.Reads...)
	if j.node.Map != nil {
		scope.List, scope.Item = j.node.Map.List.Row, j.Item
	}
	return scope
}

// endJob reports a job's outcome to its node. The outcome is empty if the run is winding down.
func (m *Machine) endJob(j *job, o wire.Outcome) {
	n := j.node
	n.Jobs = slices.DeleteFunc(n.Jobs, func(other *job) bool { return other == j })
	n.Outcome = n.Outcome.Join(o.Label)
	if n.caller != nil {
		m.endInner(n.caller, o)
		return
	}
	if n.Map == nil {
		m.leave(n, o)
		return
	}
	if o.Value != nil {
		n.Map.Done = append(n.Map.Done, wire.Item{Index: j.Item, Output: *o.Value})
	} else if o.Failure != nil && !m.mayStop(n, o.Label.Label()) {
		n.Map.Deferred = cmp.Or(n.Map.Deferred, o.Failure)
	} else if o.Failure != nil && n.Map.Failure == nil {
		if n.Map.Failure = o.Failure; !n.catches {
			m.end(wire.Failed, o.Failure)
		}
	}
	m.wake(&n.Unit)
}
