package interp

import (
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// A route is a settled edge. Taken or not, it passes on control.
type route struct {
	Taken   bool           `json:"taken,omitempty"`
	Control security.Taint `json:"control"`
}

// route decides whether a node's loop goes round again, and if not, each of its
// edges. They are settled together, so a loop never resets a node in mid-route.
func (m *Machine) route(n *node) {
	if n.loop != nil && !n.LeftLoop {
		m.decide(n, n.loop, n.Output != nil && n.Rounds+1 < n.loop.Max, func(r route) {
			m.noteRouting(n.loop, r.Control.Label())
			if n.Control = r.Control; r.Taken {
				m.repeat(n)
			} else {
				n.LeftLoop, n.Rounds = true, 0
			}
		})
		return
	}
	if len(n.Routes) < len(n.out) {
		e := m.shape().Edges[n.out[len(n.Routes)]]
		applies := e.Kind == spec.Next && n.Output != nil || e.Kind == spec.OnError && n.Failure != nil
		m.decide(n, e, applies, func(r route) {
			m.noteRouting(e, r.Control.Label())
			n.Routes = append(n.Routes, r)
		})
		return
	}
	for i, edge := range n.out {
		m.Edges[edge] = &n.Routes[i]
		to := m.byName[m.shape().Edges[edge].To]
		to.waits--
		m.wake(&to.Unit)
	}
	m.finish(n)
}

// decide settles one edge, testing its condition if the edge applies at all.
func (m *Machine) decide(n *node, e *spec.Edge, applies bool, settle func(route)) {
	if !applies || e.If == nil {
		settle(route{applies, n.Control})
		m.wake(&n.Unit)
		return
	}
	if f := n.Unit.markedFailed("the condition on " + e.Key()); f != nil {
		m.end(wire.Failed, f)
		m.wake(&n.Unit)
		return
	}
	var roots []string
	for _, sel := range e.If.Reads {
		roots = append(roots, sel.Root)
	}
	test := &wire.Test{Edge: e.Key(), Scope: m.scope(roots...), Supplied: n.Unit.supplied()}
	m.start(&n.Unit, wire.Task{Node: n.spec.Name, Label: n.Control, Test: test}, How{Name: "if " + e.Key(), Local: true}, func(r wire.Result) {
		if r.Failure != nil {
			m.stall(&n.Unit, r.Failure, wire.Step{Node: n.spec.Name, Label: n.Control.Label()}, "")
			return
		}
		m.release(&n.Unit)
		settle(route{r.Tested.Holds, n.Control.Join(r.Tested.Read)})
	})
}

// repeat starts the next round of the loop that ends at n. The nodes of its body
// keep their outputs until they run again.
func (m *Machine) repeat(n *node) {
	n.Rounds++
	m.finish(n)
	for _, name := range n.loop.Body {
		member := m.byName[name]
		member.Phase = pending
		m.open++
		for _, edge := range member.out {
			if m.Edges[edge] != nil {
				m.Edges[edge] = nil
				m.byName[m.shape().Edges[edge].To].waits++
			}
		}
	}
	head := m.byName[n.loop.To]
	head.Control = n.Control // Nothing is lost: control has only risen on its way from the head to n.
	m.wake(&head.Unit)
}
