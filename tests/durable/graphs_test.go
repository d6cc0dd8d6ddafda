package durable_test

import (
	"errors"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

var (
	errBusy    = errors.New("busy")
	errSoldOut = graph.Permanent(graph.Vouch(errors.New("sold out")))
	errLost    = graph.OutcomeUnknown(errors.New("the connection was lost"))

	tainted = security.NewLabel(security.Untrusted, security.Public)
	secret  = security.NewLabel(security.Trusted, security.Private)
)

func below(selector string, n int) graph.EdgeOption {
	return graph.If(selector, func(v int) bool { return v < n })
}

func from(selector string, n int) graph.EdgeOption {
	return graph.If(selector, func(v int) bool { return v >= n })
}

func choice(w *world) options {
	return options{
		w.step("a", "input.n", nil), w.step("low", "a", nil), w.step("high", "a", nil), w.join("z", "low", "high"),
		graph.Edge("a", "low", below("a", 5)), graph.Edge("a", "high", from("a", 5)), graph.Edge("low", "z"), graph.Edge("high", "z"),
	}
}

var edges = []scenario{{
	name: "a sequence passes outputs on",
	graph: func(w *world) options {
		return options{w.step("a", "input.n", nil), w.step("b", "a", nil, graph.Fast()), w.step("c", "b", nil), graph.Sequence("a", "b", "c")}
	},
	input: input{N: 1}, result: "4", effects: "a(1) b(2) c(3)", keys: 3,
}, {
	name: "a join runs once after its second branch was skipped", graph: choice,
	result: "3", effects: "a(0) low(1) z(2)",
}, {
	name: "a join runs once after its first branch was skipped", graph: choice,
	input: input{N: 7}, result: "10", effects: "a(7) high(8) z(0)",
}, {
	name: "a join runs once after uneven branches",
	graph: func(w *world) options {
		return options{
			w.step("a", "input.n", nil), w.step("b", "a", nil), w.step("c", "b", nil), w.step("d", "c", nil), w.step("e", "a", nil), w.join("z", "d", "e"),
			graph.Sequence("a", "b", "c", "d", "z"), graph.Sequence("a", "e", "z"), graph.Edge("a", "z"),
		}
	},
	result: "7", effects: "a(0) b(1) c(2) d(3) e(1) z(4)", parallel: true,
}, {
	name: "a join is skipped with all its branches",
	graph: func(w *world) options {
		return options{
			w.step("a", "input.n", nil), w.step("b", "a", nil), w.step("c", "a", nil), w.join("z", "b", "c"),
			graph.Edge("a", "b", from("a", 5)), graph.Edge("a", "c", from("a", 5)), graph.Edge("b", "z"), graph.Edge("c", "z"),
		}
	},
	result: "null", effects: "a(0)",
}, {
	name: "parallel roots keep their own labels until they join",
	graph: func(w *world) options {
		return options{
			w.step("a", "input.n", nil, private), w.step("b", "input.n", nil), w.step("c", "b", nil), w.join("z", "a", "c", graph.Cap(security.Private)),
			graph.Edge("a", "z"), graph.Sequence("b", "c", "z"),
		}
	},
	result: "4", label: secret, effects: "a(0) b(0) c(1) z(1)", parallel: true,
}, {
	name: "an untrusted condition holds what follows it",
	graph: func(w *world) options {
		return options{w.step("a", "input.n", nil, untrusted), w.step("b", "input.n", nil), graph.Edge("a", "b", below("a", 5))}
	},
	people: []act{approve}, result: "1", label: tainted, effects: "a(0) b(0)",
}, {
	name: "an error path is taken in place of the edge",
	graph: func(w *world) options {
		return options{
			w.step("a", "input.n", always(errSoldOut)), w.step("b", "a", nil), w.step("other", "input.n", nil),
			graph.Edge("a", "b"), graph.OnError("a", "other"), graph.Output("error.a"),
		}
	},
	result: `"sold out"`, effects: "a(0) other(0)",
}, {
	name: "an error path is skipped after success",
	graph: func(w *world) options {
		return options{w.step("a", "input.n", nil), w.step("other", "input.n", nil), w.step("b", "a", nil), graph.Edge("a", "b"), graph.OnError("a", "other")}
	},
	result: "2", effects: "a(0) b(1)",
}, {
	name: "a denial takes the error path",
	graph: func(w *world) options {
		return options{w.step("a", "input.n", nil, asks), w.step("other", "input.n", nil), graph.OnError("a", "other")}
	},
	people: []act{deny}, result: "1", effects: "other(0)",
}}

var loops = []scenario{{
	name: "a loop stops at its bound, and reads the round before",
	graph: func(w *world) options {
		return options{w.step("a", "b", nil), w.step("b", "a", nil), w.step("z", "b", nil), graph.Sequence("a", "b", "z"), graph.Loop("b", "a", 3)}
	},
	result: "7", effects: "a(0) b(1) a(2) b(3) a(4) b(5) z(6)", keys: 7,
}, {
	name: "a node loops on itself while its condition holds",
	graph: func(w *world) options {
		return options{w.step("a", "a", nil), graph.Loop("a", "a", 100, below("a", 3))}
	},
	result: "3", effects: "a(0) a(1) a(2)",
}, {
	name: "each round of a loop is a new call",
	graph: func(w *world) options {
		return options{w.step("a", "input.n", nil, asks), graph.Loop("a", "a", 2)}
	},
	people: []act{approve, approve}, result: "1", effects: "a(0) a(0)", keys: 2,
}, {
	name: "an inner loop counts afresh in each outer round",
	graph: func(w *world) options {
		return options{
			w.step("a", "c", nil), w.step("b", "b", nil), w.step("c", "a", nil),
			graph.Sequence("a", "b", "c"), graph.Loop("b", "b", 2), graph.Loop("c", "a", 2),
		}
	},
	result: "4", effects: "a(0) b(0) b(1) c(1) a(2) b(2) b(3) c(3)",
}, {
	name: "a loop is left early from its middle",
	graph: func(w *world) options {
		return options{
			w.step("a", "b", nil), w.step("b", "a", nil), w.step("z", "a", nil),
			graph.Edge("a", "b", below("a", 4)), graph.Edge("a", "z", from("a", 4)), graph.Loop("b", "a", 10),
		}
	},
	result: "6", effects: "a(0) b(1) a(2) b(3) a(4) z(5)",
}, {
	name: "an edge out of a loop waits for the last round",
	graph: func(w *world) options {
		return options{w.step("a", "b", nil), w.step("b", "a", nil), w.step("z", "a", nil), graph.Edge("a", "b"), graph.Edge("a", "z"), graph.Loop("b", "a", 2)}
	},
	result: "4", effects: "a(0) b(1) a(2) b(3) z(3)",
}, {
	name: "branches join in every round",
	graph: func(w *world) options {
		return options{
			w.step("a", "z", nil), w.step("b", "a", nil), w.step("c", "a", nil), w.join("z", "b", "c"),
			graph.Sequence("a", "b", "z"), graph.Edge("a", "c", from("a", 2)), graph.Edge("c", "z"), graph.Loop("z", "a", 2),
		}
	},
	result: "11", effects: "a(0) a(3) b(1) b(4) c(4) z(2) z(5)", parallel: true,
}, {
	name: "an error path leaves a loop",
	graph: func(w *world) options {
		return options{
			w.step("a", "b", on(2, errSoldOut)), w.step("b", "a", nil), w.step("z", "b", nil), w.step("other", "input.n", nil),
			graph.Sequence("a", "b", "z"), graph.OnError("a", "other"), graph.Loop("b", "a", 5),
		}
	},
	result: "1", effects: "a(0) b(1) a(2) other(0)",
}, {
	name: "an error path inside a loop lets it go on",
	graph: func(w *world) options {
		return options{
			w.step("a", "z", on(0, errSoldOut)), w.step("other", "input.n", nil), w.join("z", "a", "other"),
			graph.Edge("a", "z"), graph.OnError("a", "other"), graph.Edge("other", "z"), graph.Loop("z", "a", 2),
		}
	},
	result: "4", effects: "a(0) other(0) z(0) a(2) z(3)",
}, {
	name: "an untrusted loop condition holds the next round",
	graph: func(w *world) options {
		return options{
			w.step("a", "input.n", nil), w.step("b", "b", nil, untrusted, graph.AcceptsUntrusted()),
			graph.Edge("a", "b"), graph.Loop("b", "a", 5, below("b", 2)),
		}
	},
	people: []act{approve}, result: "2", label: tainted, effects: "a(0) b(0) a(0) b(1)",
}}

var maps = []scenario{{
	name:   "a map over nothing gives an empty list",
	graph:  func(w *world) options { return options{w.each("a", 2, nil)} },
	result: "[]",
}, {
	name:  "a map keeps its order",
	graph: func(w *world) options { return options{w.each("a", 3, nil)} },
	input: input{Items: []int{5, 3, 9, 3, 1}}, result: "[6,4,10,4,2]", effects: "a(1) a(3) a(3) a(5) a(9)", parallel: true, keys: 5,
}, {
	name:  "a failing item fails the run, and no later one starts",
	graph: func(w *world) options { return options{w.each("a", 1, on(2, errSoldOut), w.undo("a", nil))} },
	input: input{Items: upTo(5)}, status: wire.Failed, result: "a failed", effects: "a(0) a(1) a(2) undo-a(1) undo-a(0)",
}, {
	name: "a failing item takes the map's error path",
	graph: func(w *world) options {
		return options{w.each("a", 1, on(1, errSoldOut)), w.step("other", "input.n", nil), graph.OnError("a", "other")}
	},
	input: input{Items: upTo(5)}, result: "1", effects: "a(0) a(1) other(0)",
}, {
	name:  "a stalled item is resumed alone",
	graph: func(w *world) options { return options{w.each("a", 2, on(1, errLost))} },
	input: input{Items: upTo(4)}, people: []act{resume(wire.Unknown, result("70"))},
	result: "[1,70,3,4]", label: tainted, effects: "a(0) a(1) a(2) a(3)", parallel: true,
}, {
	name: "a map over what is no list fails",
	graph: func(w *world) options {
		return options{graph.Step("a", w.tool("a", nil), graph.Each("input.n", 1))}
	},
	input: input{N: 1}, status: wire.Failed, result: "input.n, which is not a list",
}, {
	name: "a map runs again in each round of a loop",
	graph: func(w *world) options {
		return options{w.each("a", 1, nil), graph.Loop("a", "a", 2)}
	},
	input: input{Items: upTo(2)}, result: "[1,2]", effects: "a(0) a(1) a(0) a(1)", keys: 4,
}}
