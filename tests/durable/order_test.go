package durable_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
)

// inTurn plays a turn that calls first(0), then t(1), t(2) and t(3), with tasks finishing in several orders.
// It returns each order of effects that came of it.
func inTurn(t *testing.T, first behaviour, firstOptions, options []graph.ToolOption, people ...act) (orders []string) {
	turn, db := calls("first", 0), memoryStore(t)
	turn.Calls = append(turn.Calls, calls("t", 1, 2, 3).Calls...)
	for seed := range uint64(12) {
		w := new(world)
		g := build("g", graph.Agent("agent", "Write.", w.tool("first", first, firstOptions...), w.tool("t", nil, options...)))
		run := inMemory(t, db, g, script(turn, says("done")).Spec(), input{}, seed%2 == 1, seed)
		for _, a := range people {
			equal(t, "status", run.await(a.when).Status, a.when)
			a.do(run)
		}
		if r := run.await(wire.Completed); !r.Status.Closed() {
			t.Fatalf("seed %d: the run is %s after %s", seed, r.Status, w)
		}
		orders = append(orders, w.String())
	}
	slices.Sort(orders)
	return slices.Compact(orders)
}

func TestTheCallsOfATurnRunInTheOrderAsked(t *testing.T) {
	t.Parallel()
	type with = []graph.ToolOption
	for want, orders := range map[string][]string{
		"first(0) t(1) t(2) t(3)":                   inTurn(t, nil, nil, nil),
		"first(0) first(0) t(1) t(2) t(3)":          inTurn(t, first(1, errBusy), with{graph.Idempotent()}, nil),
		"t(1) t(2) t(3) first(0)":                   inTurn(t, nil, with{asks}, nil, approve),
		"t(1) t(2) t(3)":                            inTurn(t, nil, with{asks}, nil, deny),
		"first(0)":                                  inTurn(t, always(errLost), nil, nil, cancel(wire.Stalled, wire.Unknown)),
		"first(0) first(0) first(0) t(1) t(2) t(3)": inTurn(t, always(errLost), nil, nil, resume(wire.Unknown, again), resume(wire.Unknown, again), resume(wire.Unknown, failed)),
	} {
		equal(t, "orders of effects", strings.Join(orders, "; "), want)
	}
	for name, option := range map[string]graph.ToolOption{"concurrent": graph.Concurrent(), "fast": graph.Fast()} {
		if orders := inTurn(t, nil, nil, with{option}); len(orders) < 3 {
			t.Errorf("%s calls ran only as %q", name, orders)
		}
	}
}
