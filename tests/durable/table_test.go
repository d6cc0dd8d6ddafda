package durable_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// A scenario is a graph, what people do about its run, and how that must end.
type scenario struct {
	name   string
	graph  func(*world) options
	model  fakemodel.Model
	input  input
	people []act

	// status is completed unless it is given. result is the output, or a part of the failure's message.
	status wire.Status
	result string
	label  security.Label
	// effects are in order, unless parallel is set, and then sorted.
	effects  string
	parallel bool
	// keys is how many idempotency keys the tools saw, where that is the point.
	keys int
}

// An act is what a person does once the run has a status. A stall must have the given kind.
type act struct {
	when wire.Status
	kind wire.FailureKind
	do   func(driver)
}

var (
	approve = act{when: wire.Waiting, do: func(d driver) { d.decide(true) }}
	deny    = act{when: wire.Waiting, do: func(d driver) { d.decide(false) }}
)

func cancel(when wire.Status, kind wire.FailureKind) act { return act{when, kind, driver.cancel} }

func resume(kind wire.FailureKind, how starter.Resumption) act {
	return act{wire.Stalled, kind, func(d driver) { d.resume(how) }}
}

var (
	again  = starter.Resumption{}
	failed = starter.Resumption{Failed: true}
)

func result(text string) starter.Resumption { return starter.Resumption{Result: json.RawMessage(text)} }

// play sees a run through, checks its end, and returns its journal.
func (s scenario) play(t *testing.T, w *world, d driver) string {
	t.Helper()
	for i, a := range s.people {
		r := d.await(a.when)
		if r.Status != a.when || a.when == wire.Stalled && r.Stalls[0].Failure.Kind != a.kind {
			t.Fatalf("before act %d the run is %s (%+v, %+v), not %s %s", i+1, r.Status, r.Stalls, r.Failure, a.when, a.kind)
		}
		a.do(d)
	}
	status := cmp.Or(s.status, wire.Completed)
	r := d.await(status)
	if r.Status != status {
		t.Fatalf("the run is %s (%+v, %+v) after %s, not %s", r.Status, r.Stalls, r.Failure, w, status)
	}
	switch status {
	case wire.Completed:
		equal(t, "output", string(must(d.store().Resolve(t.Context(), r.Key, *r.Output)).JSON()), s.result)
	case wire.Failed:
		contains(t, r.Failure.Message, s.result)
	}
	equal(t, "label", r.Label, s.label)
	effects := w.list()
	if s.parallel {
		slices.Sort(effects)
	}
	equal(t, "effects", strings.Join(effects, " "), s.effects)
	if s.keys > 0 {
		equal(t, "idempotency keys", len(w.keys), s.keys)
	}
	equal(t, "approvals left pending", len(must(d.store().Pending(t.Context(), r.Key, store.Page{}))), 0)
	audit, steps := journal(t, d.store(), r.Key)
	return strings.Join(slices.Concat(audit, steps), "")
}

func (s scenario) inMemory(t *testing.T, db *store.Store, checkpoints bool, seed uint64) string {
	t.Helper()
	w := new(world)
	return s.play(t, w, inMemory(t, db, build("g", s.graph(w)...), s.model.Spec(), s.input, checkpoints, seed))
}

func scenarios() []scenario {
	return slices.Concat(edges, loops, maps, agents, failures, compensations)
}

func TestGraphsInMemory(t *testing.T) {
	t.Parallel()
	db := memoryStore(t)
	for _, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) {
			want := s.inMemory(t, db, false, 0)
			for seed := range uint64(6) {
				for _, checkpoints := range []bool{false, true} {
					if equal(t, "journal", s.inMemory(t, db, checkpoints, seed), want); t.Failed() {
						t.Fatalf("with seed %d and checkpoints %t", seed, checkpoints)
					}
				}
			}
		})
	}
}

func TestGraphsOnTemporal(t *testing.T) {
	t.Parallel()
	for _, s := range scenarios() {
		for _, every := range []int{0, 1} {
			t.Run(fmt.Sprintf("%s/CheckpointEvery=%d", s.name, every), func(t *testing.T) {
				t.Parallel()
				want, w := s.inMemory(t, memoryStore(t), false, 0), new(world)
				run := onServer(t, worker.Config{Model: s.model.Spec(), CheckpointEvery: every}, build("g", s.graph(w)...), s.input)
				equal(t, "journal", s.play(t, w, run), want)
			})
		}
	}
}
