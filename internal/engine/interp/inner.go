package interp

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

// An agent that is a tool runs as a node of its own, which belongs to the call
// and has no edges. Its control is the call's label.

// startInner starts the agent that a cleared call is of.
func (m *Machine) startInner(c *call) {
	c.Inner = &node{Phase: working, Control: c.label().Join(c.Counters).Through(c.hop())}
	m.linkInner(c)
	m.startJob(c.Inner, 0)
}

func (c *call) argumentNames() []string { return slices.Sorted(maps.Keys(c.Prepared.Args)) }

// argumentRoot names, in an inner agent's scope, one argument of its call.
func argumentRoot(i int) string { return fmt.Sprintf("(argument %d)", i) }

// linkInner rebuilds what is derived from the state of a call's agent.
func (m *Machine) linkInner(c *call) {
	n := c.Inner
	n.caller, n.spec = c, &spec.Node{Name: c.Tool, Inputs: map[string]spec.Arg{}}
	for i, name := range c.argumentNames() {
		n.spec.Inputs[name] = spec.Arg{From: spec.Selector{Root: argumentRoot(i)}}
	}
	for _, j := range n.Jobs {
		m.linkJob(n, j)
	}
}

// innerScope returns what an inner agent and its tools can read: the call's arguments, and all that its caller can.
func (m *Machine) innerScope(c *call) wire.Scope {
	scope := m.jobScope(c.job)
	for i, name := range c.argumentNames() {
		scope.Values[argumentRoot(i)] = c.Prepared.Args[name]
	}
	return scope
}

// endInner makes an inner agent's outcome that of its call.
func (m *Machine) endInner(c *call, o wire.Outcome) {
	c.Read, c.Inner = c.Read.Join(c.Inner.Outcome), nil
	m.wake(&c.Unit) // Other calls of its turn may be waiting for it.
	switch {
	case o.Failure != nil:
		m.fail(c, o.Failure)
	case o.Value != nil:
		step := c.step(wire.EventDone, "")
		step.Label = o.Value.Label()
		m.finishCall(c, step, o.Value)
	default:
		m.settle(c, wire.Outcome{})
	}
}
