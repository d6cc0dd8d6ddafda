package graph

import (
	"context"
	"encoding/json"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
)

// An EdgeOption applies to an [Edge], an [OnError] path or a [Loop].
type EdgeOption interface{ applyEdge(*builder, *spec.Edge) }

type edgeOption func(*builder, *spec.Edge)

func (o edgeOption) applyEdge(b *builder, e *spec.Edge) { o(b, e) }

func edge(declared spec.Edge, options []EdgeOption) Option {
	return option(func(b *builder) {
		e := declared
		for _, o := range options {
			o.applyEdge(b, &e)
		}
		b.Edges = append(b.Edges, &e)
	})
}

// Edge runs to after from has succeeded. Several edges from one node run in
// parallel. A node with several incoming edges runs once, when each has been
// taken or skipped, and is itself skipped if none was taken.
func Edge(from, to string, options ...EdgeOption) Option {
	return edge(spec.Edge{From: from, To: to}, options)
}

// Sequence puts an [Edge] from each of the nodes to the next.
func Sequence(nodes ...string) Option {
	return option(func(b *builder) {
		for i := 1; i < len(nodes); i++ {
			Edge(nodes[i-1], nodes[i]).applyGraph(b)
		}
	})
}

// OnError runs to when from fails, instead of failing or stalling the run.
func OnError(from, to string) Option {
	return edge(spec.Edge{From: from, To: to, Kind: spec.OnError}, nil)
}

// Loop leads from a node back to an earlier one, or itself, so that the nodes
// between them run up to rounds times in all. With [If], it goes back only while
// the condition holds. Other edges out of the loop wait for its last round.
// Inside it, a node can read what later nodes gave in the round before.
func Loop(from, to string, rounds int, options ...EdgeOption) Option {
	return edge(spec.Edge{From: from, To: to, Kind: spec.Loop, Max: rounds}, options)
}

// If takes an edge only when test holds for the value that selector names. An
// absent value is the zero T. Taken or not, all that follows the edge is
// controlled by that value, and carries its label. Several Ifs must all hold.
func If[T any](selector string, test func(T) bool) EdgeOption {
	return edgeOption(func(b *builder, e *spec.Edge) {
		others := spec.Condition{Test: func(context.Context, []json.RawMessage) (bool, error) { return true, nil }}
		if e.If != nil {
			others = *e.If
		}
		mine := len(others.Reads)
		e.If = &spec.Condition{
			Reads: append(others.Reads, b.selector("edge", e.Key(), selector)),
			Test: func(ctx context.Context, values []json.RawMessage) (bool, error) {
				if ok, err := others.Test(ctx, values); !ok || err != nil {
					return false, err
				}
				var v T
				if err := text.UnmarshalExact(values[mine], &v); err != nil {
					return false, err
				}
				return test(v), nil
			},
		}
	})
}
