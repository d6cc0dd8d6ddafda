package durable_test

import (
	"context"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

type answer struct {
	Total int `json:"total" validate:"min=1"`
}

func agentWith(limits graph.Limits, o ...graph.ToolOption) func(*world) options {
	return func(w *world) options { return options{graph.Agent("agent", "Count.", w.tool("t", nil, o...)), limits} }
}

var agents = []scenario{{
	name: "an agent makes calls in parallel and in turn", graph: agentWith(graph.Limits{}),
	model: script(calls("t", 1, 2, 2), calls("t", 3), says("done")), result: `"done"`, effects: "t(1) t(2) t(2) t(3)", parallel: true, keys: 4,
}, {
	name: "a typed answer is asked for until it fits, and later nodes read its fields",
	graph: func(w *world) options {
		return options{graph.Agent("agent", "Count.", graph.Answer[answer]()), w.step("z", "agent.total", nil), graph.Edge("agent", "z")}
	},
	model: script(says("four"), says(`{"total":0}`), says(`{"total":4}`)), result: "5", effects: "z(4)",
}, {
	name: "an agent runs for each item",
	graph: func(w *world) options {
		return options{graph.Agent("agent", "Count.", w.tool("t", nil), graph.Each("input.items", 2))}
	},
	model: script(calls("t", 1), says("done")), input: input{Items: upTo(3)}, result: `["done","done","done"]`, effects: "t(1) t(1) t(1)", keys: 3,
}, {
	name: "an agent is told of a tool's error, and goes on",
	graph: func(w *world) options {
		return options{graph.Agent("agent", "Count.", w.tool("t", on(1, errBusy)))}
	},
	model: script(calls("t", 1), calls("t", 2), says("done")), result: `"done"`, label: tainted, effects: "t(1) t(2)",
}, {
	name: "an agent's call of unknown outcome stalls",
	graph: func(w *world) options {
		return options{graph.Agent("agent", "Count.", w.tool("t", always(errLost)))}
	},
	model: script(calls("t", 1), says("done")), people: []act{resume(wire.Unknown, result("2"))}, result: `"done"`, label: tainted, effects: "t(1)",
}, {
	name: "the limit on turns", graph: agentWith(graph.Limits{Turns: 3}),
	model: script(calls("t", 1)), status: wire.Failed, result: "limit of 3 turns", effects: "t(1) t(1) t(1)",
}, {
	name: "the limit on tool calls", graph: agentWith(graph.Limits{ToolCalls: 3}),
	model: script(calls("t", 1, 1)), status: wire.Failed, result: "limit of 3 tool_calls", effects: "t(1) t(1)",
}, {
	name: "the limit on tokens", graph: agentWith(graph.Limits{Tokens: 5}),
	model: script(calls("t", 1)), status: wire.Failed, result: "limit of 5 tokens", effects: "t(1)",
}, {
	name: "the limit on approvals", graph: agentWith(graph.Limits{Approvals: 2}, asks),
	model: script(calls("t", 1)), people: []act{approve, deny}, status: wire.Failed, result: "limit of 2 approvals", effects: "t(1)",
}, {
	name: "the limit on calls in one turn", graph: agentWith(graph.Limits{}),
	model: script(calls("t", upTo(129)...)), status: wire.Failed, result: "limit of 128 calls",
}, {
	name: "a limit takes the error path",
	graph: func(w *world) options {
		return append(agentWith(graph.Limits{Turns: 1})(w), w.step("other", "input.n", nil), graph.OnError("agent", "other"))
	},
	model: script(calls("t", 1)), result: "1", effects: "t(1) other(0)",
}}

// middle puts b between two steps that must each run once.
func middle(b behaviour, o ...graph.ToolOption) func(*world) options {
	return func(w *world) options {
		return options{w.step("a", "input.n", nil), w.step("b", "a", b, o...), w.step("c", "b", nil), graph.Sequence("a", "b", "c")}
	}
}

func brokenCondition(w *world) options {
	return options{w.step("a", "input.n", nil), w.step("b", "a", nil), graph.Edge("a", "b", graph.If("a", func(int) bool { panic("no") }))}
}

var failures = []scenario{{
	name: "an idempotent tool is retried with one key", graph: middle(first(2, errBusy), graph.Idempotent()),
	result: "3", label: tainted, effects: "a(0) b(1) b(1) b(1) c(2)", keys: 3,
}, {
	name: "a permanent error is not retried", graph: middle(always(errSoldOut), graph.Idempotent()),
	status: wire.Failed, result: "b failed", effects: "a(0) b(1)",
}, {
	name: "out of attempts a step stalls, and resume repeats nothing else", graph: middle(first(3, errBusy), graph.Idempotent(), graph.Attempts(2)),
	people: []act{resume(wire.Transient, again)}, result: "3", label: tainted, effects: "a(0) b(1) b(1) b(1) b(1) c(2)", keys: 3,
}, {
	name: "out of attempts a step takes its error path",
	graph: func(w *world) options {
		return options{w.step("a", "input.n", always(errBusy), graph.Idempotent(), graph.Attempts(2)), w.step("other", "input.n", nil), graph.OnError("a", "other")}
	},
	result: "1", label: tainted, effects: "a(0) a(0) other(0)",
}, {
	name: "any other tool is tried once, and again only on resume", graph: middle(first(2, errBusy)),
	people: []act{resume(wire.Transient, again), resume(wire.Transient, again)}, result: "3", label: tainted, effects: "a(0) b(1) b(1) b(1) c(2)", keys: 3,
}, {
	name: "resume takes a person's word for the result", graph: middle(always(errLost)),
	people: []act{resume(wire.Unknown, result("40"))}, result: "41", label: tainted, effects: "a(0) b(1) c(40)",
}, {
	name: "a given result that does not fit stalls again", graph: middle(always(errLost)),
	people: []act{resume(wire.Unknown, result(`"forty"`)), resume(wire.Unknown, result("40"))}, result: "41", label: tainted, effects: "a(0) b(1) c(40)",
}, {
	name: "a given result is labelled like the tool's own", graph: middle(always(errLost), graph.Returns(security.Untrusted, security.Private)),
	people: []act{resume(wire.Unknown, result("40")), deny}, status: wire.Failed, result: "c did not run: its approval was denied", label: tainted.Join(secret), effects: "a(0) b(1)",
}, {
	name: "resume takes a person's word for a failure", graph: middle(always(errLost)),
	people: []act{resume(wire.Unknown, failed)}, status: wire.Failed, result: "marked it as failed", label: tainted, effects: "a(0) b(1)",
}, {
	name: "a second attempt at an effect in doubt needs a second approval", graph: middle(first(1, errLost), asks),
	people: []act{approve, resume(wire.Unknown, again), approve}, result: "3", label: tainted, effects: "a(0) b(1) b(1) c(2)",
}, {
	name: "a panic leaves the outcome unknown", graph: middle(func(args, int) error { panic("no") }),
	people: []act{resume(wire.Unknown, result("2"))}, result: "3", label: tainted, effects: "a(0) b(1) c(2)",
}, {
	name: "a timeout leaves the outcome unknown, also with an error path",
	graph: func(w *world) options {
		hangs := graph.Tool("a", "Hangs.", func(ctx context.Context, _ args) (int, error) { <-ctx.Done(); return 0, ctx.Err() }, trusted, graph.Timeout(time.Millisecond))
		return options{graph.Step("a", hangs), w.step("other", "input.n", nil), graph.OnError("a", "other")}
	},
	people: []act{resume(wire.Unknown, failed)}, result: "1", label: tainted, effects: "other(0)",
}, {
	name: "a person answers for a broken condition", graph: brokenCondition,
	people: []act{resume(wire.Stuck, again), resume(wire.Stuck, result("true"))}, result: "2", effects: "a(0) b(1)",
}, {
	name: "a person fails a broken condition", graph: brokenCondition,
	people: []act{resume(wire.Stuck, failed)}, status: wire.Failed, result: "the condition on a -> b", effects: "a(0)",
}}

// trip books a and b, which can be undone, and then c.
func trip(undoB, c behaviour, o ...graph.ToolOption) func(*world) options {
	return func(w *world) options {
		return options{
			w.step("a", "input.n", nil, w.undo("a", nil)), w.step("b", "a", nil, w.undo("b", undoB)),
			w.step("c", "b", c, append([]graph.ToolOption{w.undo("c", nil)}, o...)...), graph.Sequence("a", "b", "c"),
		}
	}
}

var compensations = []scenario{{
	name: "a completed run undoes nothing", graph: trip(nil, nil),
	result: "3", effects: "a(0) b(1) c(2)",
}, {
	name: "a failure undoes finished calls in reverse, under their own keys", graph: trip(nil, always(errSoldOut)),
	status: wire.Failed, result: "c failed", effects: "a(0) b(1) c(2) undo-b(1) undo-a(0)", keys: 3,
}, {
	name: "a denial undoes finished calls", graph: trip(nil, nil, asks),
	people: []act{deny}, status: wire.Failed, result: "c did not run: its approval was denied", effects: "a(0) b(1) undo-b(1) undo-a(0)",
}, {
	name: "a cancel withdraws the approval and undoes finished calls", graph: trip(nil, nil, asks),
	people: []act{cancel(wire.Waiting, "")}, status: wire.Cancelled, effects: "a(0) b(1) undo-b(1) undo-a(0)",
}, {
	name: "a cancel ends a stall that left no effect", graph: trip(nil, always(errBusy)),
	people: []act{cancel(wire.Stalled, wire.Transient)}, status: wire.Cancelled, label: tainted, effects: "a(0) b(1) c(2) undo-b(1) undo-a(0)",
}, {
	name: "a cancel waits for a person's word on an effect in doubt, and undoes it", graph: trip(nil, always(errLost)),
	people: []act{cancel(wire.Stalled, wire.Unknown), resume(wire.Unknown, result("3"))},
	status: wire.Cancelled, label: tainted, effects: "a(0) b(1) c(2) undo-c(2) undo-b(1) undo-a(0)",
}, {
	name: "an effect in doubt whose second attempt is denied stalls again, and can still be undone", graph: trip(nil, always(errLost), asks),
	people: []act{approve, resume(wire.Unknown, again), deny, cancel(wire.Stalled, wire.Unknown), resume(wire.Unknown, result("3"))},
	status: wire.Cancelled, label: tainted, effects: "a(0) b(1) c(2) undo-c(2) undo-b(1) undo-a(0)",
}, {
	name:   "an effect in doubt whose second attempt fails is still in doubt",
	graph:  trip(nil, func(_ args, nth int) error { return []error{errLost, errSoldOut}[nth-1] }),
	people: []act{resume(wire.Unknown, again), resume(wire.Unknown, failed)},
	status: wire.Failed, result: "marked it as failed", label: tainted, effects: "a(0) b(1) c(2) c(2) undo-b(1) undo-a(0)",
}, {
	name: "an effect in doubt stalls although its tool is idempotent and has an error path",
	graph: func(w *world) options {
		return append(trip(nil, always(errLost), graph.Idempotent(), graph.Attempts(1))(w), w.step("other", "input.n", nil), graph.OnError("c", "other"))
	},
	people: []act{resume(wire.Unknown, failed)}, result: "1", label: tainted, effects: "a(0) b(1) c(2) other(0)",
}, {
	name: "a compensation is retried", graph: trip(first(1, errBusy), always(errSoldOut)),
	status: wire.Failed, result: "c failed", label: tainted, effects: "a(0) b(1) c(2) undo-b(1) undo-b(1) undo-a(0)",
}, {
	name: "a failed compensation stalls until it is tried again", graph: trip(first(1, errSoldOut), always(errSoldOut)),
	people: []act{resume(wire.Permanent, again)}, status: wire.Failed, result: "c failed", effects: "a(0) b(1) c(2) undo-b(1) undo-b(1) undo-a(0)",
}, {
	name: "a person does a failed compensation by hand", graph: trip(always(errSoldOut), always(errSoldOut)),
	people: []act{resume(wire.Permanent, result("null"))}, status: wire.Failed, result: "c failed", effects: "a(0) b(1) c(2) undo-b(1) undo-a(0)",
}, {
	name: "a person gives up a failed compensation", graph: trip(always(errSoldOut), always(errSoldOut)),
	people: []act{resume(wire.Permanent, failed)}, status: wire.Failed, result: "c failed", effects: "a(0) b(1) c(2) undo-b(1) undo-a(0)",
}, {
	name: "an agent's calls are undone too",
	graph: func(w *world) options {
		return options{graph.Agent("agent", "Book.", w.tool("t", nil, w.undo("t", nil))), w.step("z", "input.n", always(errSoldOut)), graph.Edge("agent", "z")}
	},
	model: script(calls("t", 1), calls("t", 2), says("done")), status: wire.Failed, result: "z failed", effects: "t(1) t(2) z(0) undo-t(2) undo-t(1)",
}}
