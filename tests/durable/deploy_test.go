package durable_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// order is a graph whose payment waits for approval, since its amount is untrusted.
func order(w *world, pay graph.Option, more ...graph.Option) options {
	return append(options{
		w.step("price", "input.n", nil, untrusted, w.undo("price", nil)), pay, w.step("ship", "input.n", nil, graph.AcceptsUntrusted()),
		graph.Edge("price", "pay"), graph.Edge("pay", "ship", from("pay", 0)),
	}, more...)
}

// waiting starts a run, waits for its approval, and returns a function that replaces its worker.
func waiting(t *testing.T, o options) (run live, deploy func(...graph.Option) *testGraph) {
	config := worker.Config{Client: testenv.Client(t, ""), Model: script(calls("pay", 1), calls("ship", 2), says("done")).Spec()}
	stop := func() {}
	deploy = func(o ...graph.Option) *testGraph {
		stop()
		g := build("g", o...)
		stop = serve(t, config, g)
		return g
	}
	run = start(t, config.Client, deploy(o...), input{})
	run.want(wire.Waiting)
	return run, deploy
}

func (l live) wantStall(kind wire.FailureKind, says string) starter.Stall {
	l.t.Helper()
	stall := l.want(wire.Stalled).Stalls[0]
	equal(l.t, "the kind of stall", stall.Reason.Kind, string(kind))
	contains(l.t, stall.Reason.Message, says)
	return stall
}

func TestADeployWhileARunWaits(t *testing.T) {
	t.Parallel()
	test := func(name string, f func(*testing.T, *world, options)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := new(world)
			f(t, w, order(w, w.step("pay", "price", nil)))
		})
	}

	test("a node added is only for new runs", func(t *testing.T, w *world, before options) {
		run, deploy := waiting(t, before)
		g := deploy(order(w, w.step("pay", "price", nil), w.step("thank", "input.n", nil, graph.AcceptsUntrusted()), graph.Edge("ship", "thank"))...)
		run.decide(true)
		equal(t, "label", run.want(wire.Completed).Label, tainted)
		later := start(t, run.Client, g, input{N: 5})
		later.want(wire.Waiting)
		later.decide(true)
		later.want(wire.Completed)
		equal(t, "effects", w.String(), "price(0) pay(1) ship(0) price(5) pay(6) ship(5) thank(5)")
	})

	test("a policy tightened overrules the approval", func(t *testing.T, w *world, before options) {
		run, deploy := waiting(t, before)
		deploy(order(w, w.step("pay", "price", nil, graph.Tighten(security.Block)))...)
		run.decide(true)
		contains(t, run.want(wire.Failed).Error.Message, "pay was blocked by policy")
		equal(t, "effects", w.String(), "price(0) undo-price(0)")
		equal(t, "audit log", run.rulings(), "price:allowed pay:approved pay:blocked")
	})

	test("arguments that changed are put to a person again", func(t *testing.T, w *world, before options) {
		run, deploy := waiting(t, before)
		deploy(order(w, w.step("pay", "price", nil, graph.Bind("m", "price")))...)
		run.decide(true)
		run.want(wire.Waiting)
		equal(t, "the new argument", string(run.pending()[0].Arguments["m"]), "1")
		equal(t, "effects", w.String(), "price(0)")
	})

	test("a tool removed stalls the run until it is back", func(t *testing.T, w *world, before options) {
		run, deploy := waiting(t, before)
		deploy(w.step("price", "input.n", nil))
		run.decide(true)
		run.wantStall(wire.NotAttempted, "pay was not attempted")
		deploy(before...)
		run.resume(again)
		run.want(wire.Completed)
		equal(t, "effects", w.String(), "price(0) pay(1) ship(0)")
	})

	test("a fast tool that has run is removed", func(t *testing.T, w *world, _ options) {
		pay := w.step("pay", "input.n", nil, asks)
		run, deploy := waiting(t, options{w.step("look", "input.n", nil, graph.Fast()), pay, graph.Edge("look", "pay")})
		deploy(pay)
		run.decide(true)
		run.want(wire.Completed)
		equal(t, "effects", w.String(), "look(0) pay(0)")
	})

	test("a person stands in for all that was removed", func(t *testing.T, w *world, before options) {
		run, deploy := waiting(t, before)
		deploy(w.step("price", "input.n", nil))
		run.decide(true)
		run.wantStall(wire.NotAttempted, "pay was not attempted")
		run.resume(result("2"))
		run.wantStall(wire.NotAttempted, "the condition on pay -> ship")
		run.resume(result("true"))
		run.wantStall(wire.NotAttempted, "ship was not attempted")
		run.resume(failed)
		run.wantStall(wire.NotAttempted, "the compensation of price")
		run.resume(failed)
		equal(t, "label", run.want(wire.Failed).Label, security.NewLabel(security.Untrusted, security.UserIdentity))
		equal(t, "effects", w.String(), "price(0)")
	})

	test("arguments that no longer fit stall the run", func(t *testing.T, w *world, before options) {
		type named struct {
			N string `json:"n"`
		}
		run, deploy := waiting(t, before)
		pay := graph.Tool("pay", "Pays.", func(ctx context.Context, _ named) (int, error) { return w.note(ctx, "pay", 0), nil })
		deploy(order(w, graph.Step("pay", pay, graph.Literal("n", "one")))...)
		run.decide(true)
		run.wantStall(wire.NotAttempted, "after a deploy")
		run.cancel()
		run.want(wire.Cancelled)
		equal(t, "effects", w.String(), "price(0) undo-price(0)")
	})

	test("an agent removed finishes as it was declared", func(t *testing.T, w *world, _ options) {
		pay, ship := w.tool("pay", nil, asks), w.tool("ship", nil)
		run, deploy := waiting(t, options{graph.Agent("clerk", "Pay, then ship.", pay, ship)})
		deploy(graph.Step("pay", pay), graph.Step("ship", ship), graph.Edge("pay", "ship"))
		run.decide(true)
		equal(t, "output", string(run.want(wire.Completed).Output), `"done"`)
		equal(t, "effects", w.String(), "pay(1) ship(2)")
	})
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAModelWithABadKeyStallsUntilThatIsMended(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	w, good := new(world), script(calls("t", 1), says("done"))
	model := good.Spec()
	model.HTTPClient.Transport = transport(func(r *http.Request) (*http.Response, error) {
		if len(w.list()) == 0 || mended.Load() {
			return good.RoundTrip(r)
		}
		return &http.Response{StatusCode: http.StatusUnauthorized, Body: io.NopCloser(strings.NewReader("no"))}, nil
	})
	run := onServer(t, worker.Config{Model: model}, build("g", agentWith(graph.Limits{})(w)...), input{})
	run.wantStall(wire.Stuck, "rejected the API key")
	if err := run.Resume(t.Context(), run.id, result(`"mine"`)); !errors.Is(err, starter.ErrInvalid) {
		t.Errorf("giving a model's turn a result: %v", err)
	}
	mended.Store(true)
	run.resume(again)
	equal(t, "output", string(run.want(wire.Completed).Output), `"done"`)
	equal(t, "effects", w.String(), "t(1)")
}
