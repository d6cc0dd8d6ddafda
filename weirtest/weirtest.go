// Package weirtest runs a graph in a test, in milliseconds, with no server and
// no provider.
//
// Call [Run] with a [Script] to see what one sequence of calls leads to, or with
// [Hostile] to see what a model that has been fully taken over could do:
//
//	weirtest.Run(t, support, ticket, weirtest.Script(
//		weirtest.Call("refund", Refund{Order: "A1", Cents: 9000}),
//	)).WantAsked("refund").WantNotRan("refund").Approve("refund").WantRan("refund")
//
// The interpreter, the gate and the graph's own tools are the real ones, so
// [Stub] any tool whose effect a test must not have. [Cases] runs tests that
// are written in a file, in which no tool runs.
package weirtest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/cases"
	"github.com/weir/weir/internal/engine/permit"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// Run runs g until it ends or needs a person. The model stands in for every
// model in the graph, and may be nil if there are no agents. Retries take no time.
func Run[In, Out any](t testing.TB, g *graph.Graph[In, Out], input In, model Model, options ...Option) *Result[Out] {
	t.Helper()
	return play(t, g, input, model, memoryStore(t), false, options)
}

func memoryStore(t testing.TB) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), store.Memory)
	if err != nil {
		t.Fatalf("weirtest: %v", err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// play starts a run, alone or as the next message of the store's one thread.
func play[In, Out any](t testing.TB, g *graph.Graph[In, Out], input In, model Model, s *store.Store, inThread bool, options []Option) *Result[Out] {
	t.Helper()
	r := &Result[Out]{t: t, store: s, starter: starterIn(options), audited: spec.Of(g).Security.AuditLog}
	data, err := json.Marshal(input)
	r.must(err)
	r.graph, err = cases.Double(spec.Of(g), func(n *spec.Node, quarantined bool) *spec.Model {
		if model == nil {
			t.Fatalf("weirtest: the agent %s needs a model: give Run a Script, or Hostile", n.Name)
		}
		return r.provider(permitting{model, options}, n, quarantined)
	})
	r.must(err)
	for _, o := range options {
		r.must(o.apply(r.graph))
	}
	for name, tool := range r.graph.Tools {
		if tool.Peer != nil && tool.Peer.A2A {
			t.Fatalf("weirtest: %s is an A2A agent: give Run a Stub for it", name)
		} else if tool.Peer != nil {
			t.Fatalf("weirtest: %s is another graph: give Run a Stub for it", name)
		}
	}
	if env := (activities.Env{Graph: r.graph, Store: s, StandInSigner: cases.SignerOf}); inThread {
		r.run, err = inproc.Send(t.Context(), env, wire.Staged{Value: data, Thread: &wire.Address{Name: "test"}})
		r.must(err)
	} else {
		r.run = inproc.Start(env, data)
	}
	r.run.Observe = r.observe
	return r.settle()
}

// An Option changes how [Run] runs a graph.
type Option struct {
	apply   func(*spec.Graph) error
	permit  *permit.Permit
	starter string
}

// Stub has fn stand in for a tool, a peer graph or an A2A agent, whose declarations
// still hold. A stubbed tool's compensation does nothing. A stubbed peer says that its
// answer is trusted and public, but for the parts that fn labels with
// [graph.Raise]; as ever, only [graph.TrustLabels] believes that.
func Stub[In, Out any](name string, fn func(context.Context, In) (Out, error)) Option {
	return Option{apply: func(g *spec.Graph) error {
		tool, err := toolOf(g, name)
		if err != nil {
			return err
		}
		peer := tool.Peer != nil
		cases.StandIn(tool, func(ctx context.Context, args json.RawMessage) (json.RawMessage, error) {
			var in In
			if err := text.UnmarshalExact(args, &in); err != nil {
				return nil, graph.Permanent(err)
			}
			if peer {
				spec.InvocationOf(ctx).ReportLabel(security.Label{})
			}
			out, err := fn(ctx, in)
			if err != nil {
				return nil, err
			}
			return json.Marshal(out)
		})
		return nil
	}}
}

func toolOf(g *spec.Graph, name string) (*spec.Tool, error) {
	if tool := g.Tools[name]; tool != nil {
		return tool, nil
	}
	return nil, fmt.Errorf("%s has no tool %q; %s", g.Name, name, spec.Suggest(name, slices.Sorted(maps.Keys(g.Tools))))
}
