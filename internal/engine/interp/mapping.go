package interp

import (
	"slices"

	"github.com/weir/weir/internal/engine/wire"
)

// foldAt is how many finished items, or calls to compensate, the state holds before they move to the store.
const foldAt = 100

// A mapping is the progress of a node over its list.
type mapping struct {
	List wire.List `json:"list"`
	// Next is the first item that has not started.
	Next int `json:"next"`
	// Done holds the finished items that are not yet in one of Rows.
	Done []wire.Item `json:"done,omitempty"`
	Rows []string    `json:"rows,omitempty"`
	// Failure is that of the first item to fail. No item starts after it.
	Failure *wire.Failure `json:"failure,omitempty"`
	// Deferred is a failure that takes effect only after the last item: see [Machine.mayStop].
	Deferred *wire.Failure `json:"deferred,omitempty"`
}

func (m *Machine) stepMap(n *node) {
	p := n.Map
	switch {
	case p == nil && m.Ending != "":
		m.leave(n, wire.Outcome{})
	case p == nil:
		m.split(n)
	case p.Failure != nil || m.Ending != "":
		if len(n.Jobs) == 0 {
			m.leave(n, wire.Outcome{Failure: p.Failure})
		}
	default:
		for ; p.Next < p.List.Length && len(n.Jobs) < n.spec.Each.Concurrency; p.Next++ {
			m.startJob(n, p.Next)
		}
		if final := len(n.Jobs) == 0; final && p.Deferred != nil {
			m.leave(n, wire.Outcome{Failure: p.Deferred})
		} else if final || len(p.Done) >= foldAt {
			m.gather(n, final)
		}
	}
}

func (m *Machine) split(n *node) {
	list := &wire.Select{From: n.spec.Each.List, Scope: m.scope(n.spec.Each.List.Roots()...)}
	m.start(&n.Unit, wire.Task{Node: n.spec.Name, Label: n.Control, Split: list}, How{Name: "split " + n.spec.Name, Local: true}, func(r wire.Result) {
		// The list decides how often the node runs, also when that is never.
		n.Control = n.Control.Join(r.List.Label)
		if r.Failure != nil {
			m.failMap(n, r.Failure)
			return
		}
		n.Map = &mapping{List: *r.List}
	})
}

func (m *Machine) gather(n *node, final bool) {
	p := n.Map
	gather := &wire.Gather{Items: slices.Clone(p.Done), Final: final}
	if final {
		gather.Rows = p.Rows
	}
	m.start(&n.Unit, wire.Task{Node: n.spec.Name, Label: n.Control, Gather: gather}, How{Name: "gather " + n.spec.Name, Local: true}, func(r wire.Result) {
		switch {
		case r.Failure != nil:
			m.failMap(n, r.Failure)
		case final:
			m.leave(n, wire.Outcome{Value: r.Value})
		default:
			p.Done, p.Rows = p.Done[len(gather.Items):], append(p.Rows, r.Rows...)
		}
	})
}

func (m *Machine) failMap(n *node, f *wire.Failure) {
	m.record(wire.Step{Node: n.spec.Name, Event: wire.EventFailed, Label: n.Control.Label(), Note: f.Message})
	m.leave(n, wire.Outcome{Failure: f})
}
