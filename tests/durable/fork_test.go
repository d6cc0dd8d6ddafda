package durable_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// A booker is an agent that reads a page, books with a person's approval, and then does what its script says.
type booker struct {
	*world
	live
	script atomic.Pointer[[]string]
	turns  atomic.Int64
}

// Step 1 is the input, 2 and 3 read, and 4 to 7 book: the turn, held, approved and done.
const afterApproval, afterBooking = 7, 8

func newBooker(t *testing.T) *booker {
	p := &booker{world: new(world)}
	model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		script := append([]string{"read 0", "book 1"}, *p.script.Load()...)
		if p.turns.Add(1); r.Turn() >= len(script) {
			return fakemodel.Reply{Content: "done"}
		}
		tool, n, _ := strings.Cut(script[r.Turn()], " ")
		return fakemodel.Reply{Calls: []fakemodel.Call{{Name: tool, Arguments: `{"n":` + n + `}`}}}
	})
	p.then()
	lenient := graph.AcceptsUntrusted()
	g := build("trip", graph.AutoHide(false), graph.Limits{Turns: 5}, graph.Agent("agent", "Book.", graph.UseModel(*model.Spec()),
		p.tool("read", nil, untrusted, lenient), p.tool("book", nil, graph.Idempotent(), p.undo("book", nil)),
		p.tool("pay", nil), p.tool("hire", nil, lenient, p.undo("hire", nil))))
	p.live = onServer(t, worker.Config{CheckpointEvery: 3}, g, input{})
	p.want(wire.Waiting)
	p.decide(true)
	p.want(wire.Completed)
	return p
}

func (p *booker) then(script ...string) { p.script.Store(&script) }

func (l live) fork(step int, options ...starter.StartOption) live {
	l.t.Helper()
	id, err := l.Fork(patient(l.t), l.id, step, options...)
	ok(l.t, err)
	return live{l.Client, l.t, id}
}

// refuse denies the call that a run waits for, and returns its tool and violations.
func (l live) refuse() (asked string) {
	l.t.Helper()
	l.want(wire.Waiting)
	held := l.pending()[0]
	for _, v := range held.Violations {
		asked += " " + string(v.Kind)
	}
	l.decide(false)
	return held.Tool + asked
}

func TestAForkRepeatsNoBooking(t *testing.T) {
	t.Parallel()
	p := newBooker(t)
	const once = "read(0) book(1)"
	asked := p.turns.Load()
	same := p.fork(afterBooking)
	run := same.want(wire.Completed)
	equal(t, "the fork's origin", *run.Fork, starter.Fork{Of: p.id, Step: afterBooking})
	equal(t, "its label", run.Label, tainted)
	equal(t, "its rulings", same.rulings(), "read:reused book:reused")
	equal(t, "its requests", p.turns.Load()-asked, 1)

	p.then("book 2")
	for name, fork := range map[string]func() live{"fork": func() live { return p.fork(afterBooking) }, "fork of a fork": func() live { return same.fork(afterBooking - 2) }} {
		other := fork()
		equal(t, "other arguments in a "+name, other.refuse(), "book untrusted_context repeated_effect")
		other.want(wire.Completed)
	}

	p.then("pay 3")
	labelled := p.fork(afterBooking)
	equal(t, "a new call, after the reused page", labelled.refuse(), "pay untrusted_context")
	labelled.want(wire.Completed)

	p.then()
	approved := p.fork(afterApproval, starter.Repeat("book"))
	equal(t, "the call that was approved", approved.refuse(), "book untrusted_context")
	approved.want(wire.Completed)

	early := p.fork(1)
	equal(t, "a call that its policy allows", early.refuse(), "read repeated_effect")
	eventually(t, "it asks again", func() bool { return len(early.pending()) == 1 })
	equal(t, "a call that the original made after the step", early.refuse(), "book repeated_effect")
	early.want(wire.Completed)
	equal(t, "effects", p.String(), once)

	p.then("hire 4", "hire 5", "hire 6")
	contains(t, p.fork(afterBooking).want(wire.Failed).Error.Message, "limit of 5 turns")
	equal(t, "effects after a fork has failed", p.String(), once+" hire(4) hire(5) hire(6) undo-hire(6) undo-hire(5) undo-hire(4)")
}

func TestForgettingARunErasesItsForks(t *testing.T) {
	t.Parallel()
	p := newBooker(t)
	child := p.fork(afterBooking)
	child.want(wire.Completed)
	p.then("pay 3")
	grandchild := child.fork(afterBooking - 2)
	grandchild.want(wire.Waiting)
	rows := func() (n []int) {
		for _, l := range []live{p.live, child, grandchild} {
			n = append(n, min(1, len(must(l.store().Content(t.Context(), must(l.Run(t.Context(), l.id)).Key)))))
		}
		return n
	}

	err := p.Forget(t.Context(), p.id)
	if !errors.Is(err, starter.ErrState) || !strings.Contains(err.Error(), grandchild.id) {
		t.Errorf("with an open fork, Forget returned %v", err)
	}
	equal(t, "runs past their retention", len(must(p.ForgetBefore(t.Context(), must(p.Run(t.Context(), p.id)).Updated.AddDate(1, 0, 0)))), 0)
	equal(t, "runs with content", fmt.Sprint(rows()), "[1 1 1]")

	grandchild.decide(false)
	grandchild.want(wire.Completed)
	ok(t, p.Forget(t.Context(), p.id))
	equal(t, "runs with content", fmt.Sprint(rows()), "[0 0 0]")
	_, err = child.Fork(t.Context(), child.id, 2)
	contains(t, fmt.Sprint(err), "has been forgotten")
}

func TestAForkUnderAChangedGraph(t *testing.T) {
	t.Parallel()
	w, config := new(world), worker.Config{Client: testenv.Client(t, "")}
	version := func(from string, last behaviour) *testGraph {
		return build("g", w.step("a", from, nil, w.undo("a", nil)), w.step("b", "a", last), graph.Sequence("a", "b"))
	}
	stop := serve(t, config, version("input.n", always(errSoldOut)))
	run := start(t, config.Client, version("input.n", nil), input{N: 1, Items: []int{7}})
	run.want(wire.Failed)
	stop()

	stop = serve(t, config, version("input.n", nil))
	mended := run.fork(3, starter.Repeat("b"))
	equal(t, "output", string(mended.want(wire.Completed).Output), "3")
	contains(t, must(mended.Steps(t.Context(), mended.id, 1))[0].Note, "the original has compensated it")
	stop()

	serve(t, config, version("input.items.0", nil))
	run.fork(3).wantStall(wire.NotAttempted, "other arguments than the original did at step 2")
	equal(t, "effects", w.String(), "a(1) b(2) undo-a(1) b(2)")
}
