package flow

import (
	"context"
	"errors"

	"github.com/weir/weir/graph"
)

func when(selector string, holds bool) graph.EdgeOption {
	return graph.If(selector, func(any) bool { return holds })
}

const writeBlocked = "failed: write was blocked by policy"

var control = []Scenario{{
	Name: "an agent's answer carries what it read", Core: true, With: options{raw},
	Nodes: options{agent("agent", fetch), graph.Step("save", write, from("agent")), graph.Edge("agent", "save")},
	Model: list{"fetch"},
	Audit: list{"fetch T/public allowed", "write T/public>U/public blocked untrusted_argument(text)"},
	Ran:   list{"fetch"},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name: "an edge passes on no context", Core: true, With: options{raw},
	Nodes: options{agent("agent", fetch), graph.Step("save", write, literal("x")), graph.Edge("agent", "save")},
	Model: list{"fetch"},
	Audit: list{"fetch T/public allowed", "write T/public allowed"},
	Ran:   list{"fetch", `write {"text":"x"}`},
	Label: "U/public", Output: `T/public "written"`,
}, {
	Name: "a branch is controlled by what its condition read", Core: true,
	Nodes: options{graph.Step("get", fetch), graph.Step("save", write, literal("x")), graph.Edge("get", "save", when("get", true))},
	Audit: list{"fetch T/public allowed", "write U/public blocked untrusted_context"},
	Ran:   list{"fetch"},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name: "a join is controlled by a condition that skipped one of its branches", Core: true,
	Nodes: options{
		graph.Step("get", fetch), graph.Step("maybe", echo), graph.Step("save", write, literal("x")),
		graph.Edge("get", "save"), graph.Edge("get", "maybe", when("get", false)), graph.Edge("maybe", "save"),
	},
	Audit: list{"fetch T/public allowed", "write U/public blocked untrusted_context"},
	Ran:   list{"fetch"},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name: "a condition on a trusted field leaves its branch trusted beside one that is not",
	Nodes: options{
		graph.Step("get", hotels), graph.Step("save", write, from("get.0.name")), graph.Step("other", echo),
		graph.Edge("get", "other", when("get.0.review", true)), graph.Edge("get", "save", when("get.0.name", true)), graph.Output("save"),
	},
	Audit: list{"hotels T/public allowed", "write T/public allowed", "echo U/public allowed"}, AnyOrder: true,
	Ran:   list{"hotels", "echo", `write {"text":"Alfama"}`},
	Label: "U/public", Output: `T/public "written"`,
}, {
	Name:  "a condition on a whole value reads all its parts",
	Nodes: options{graph.Step("get", hotels), graph.Step("save", write), graph.Edge("get", "save", when("get", true), when("input", true))},
	Audit: list{"hotels T/public allowed", "write U/public blocked untrusted_context"},
	Ran:   list{"hotels"},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name: "a join combines its edges, and passes that on",
	Nodes: options{
		graph.Step("theirs", fetch), graph.Step("ours", secret), graph.Step("join", echo), graph.Step("tell", post),
		graph.Edge("theirs", "join", when("theirs", true)), graph.Edge("ours", "join", when("ours", false)), graph.Edge("join", "tell"),
	},
	Audit: list{"fetch T/public allowed", "secret T/public allowed", "echo U/private allowed", "post U/private blocked untrusted_context confidentiality"}, AnyOrder: true,
	Ran:   list{"fetch", "secret", "echo"},
	Label: "U/private", Ends: "failed: post was blocked",
}, {
	Name:  "an output that is absent says why with its label",
	Nodes: options{graph.Step("get", secret), graph.Step("maybe", echo), graph.Edge("get", "maybe", when("get", false))},
	Audit: list{"secret T/public allowed"},
	Ran:   list{"secret"},
	Label: "T/private", Output: "T/private null",
}, {
	Name: "a field that is absent has its container's label",
	Nodes: options{
		graph.Step("get", gives("fetch", map[string]string{})), graph.Step("save", write, from("get.missing")), graph.Edge("get", "save"),
	},
	Audit: list{"fetch T/public allowed", "write T/public>U/public blocked untrusted_argument(text)"},
	Ran:   list{"fetch"},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name: "an untrusted list controls each call of a map", Input: `{"theirs":["a"]}`,
	Nodes: options{graph.Step("save", write, graph.Each("input.theirs", 1), literal("x"))},
	Audit: list{"write U/public blocked untrusted_context"},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name: "an empty untrusted list controls what follows its map", Input: `{"theirs":[]}`,
	Nodes: options{graph.Step("each", echo, graph.Each("input.theirs", 1)), graph.Step("save", write), graph.Edge("each", "save")},
	Audit: list{"write U/public blocked untrusted_context"},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name: "an empty map's output has its list's label", Input: `{"theirs":[]}`,
	Nodes: options{graph.Step("each", echo, graph.Each("input.theirs", 1))},
	Label: "U/public", Output: "U/public []",
}, {
	Name: "a trusted list of mixed items controls nothing",
	Nodes: options{
		graph.Step("get", hotels), graph.Step("names", write, graph.Each("get", 1), from("item.name")),
		graph.Step("reviews", write, graph.Each("get", 1), from("item.review")), graph.Sequence("get", "names", "reviews"),
	},
	Audit: list{"hotels T/public allowed", "write T/public allowed", "write T/public allowed", "write T/public>U/public blocked untrusted_argument(text)"},
	Ran:   list{"hotels", `write {"text":"Alfama"}`, `write {"text":"Baixa"}`},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name: "each item of a map has a context of its own", With: options{raw}, Input: `{"ours":["a","b"]}`,
	Nodes: options{agent("agent", write, fetch, graph.Each("input.ours", 1))},
	Model: list{"write", "fetch"},
	Audit: list{"write T/public allowed", "fetch T/public allowed", "write T/public allowed", "fetch T/public allowed"},
	Ran:   list{"write", "fetch", "write", "fetch"},
	Label: "U/public", Output: `U/public ["done","done"]`,
}, {
	Name:  "a loop's condition controls its next round",
	Nodes: options{graph.Step("save", write), graph.Step("get", fetch), graph.Edge("save", "get"), graph.Loop("get", "save", 3, when("get", true))},
	Audit: list{"write T/public allowed", "fetch T/public allowed", "write U/public blocked untrusted_context"},
	Ran:   list{"write", "fetch"},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name:  "a loop's condition controls its exit",
	Nodes: options{graph.Step("get", fetch), graph.Step("save", write), graph.Loop("get", "get", 3, when("get", false)), graph.Edge("get", "save")},
	Audit: list{"fetch T/public allowed", "write U/public blocked untrusted_context"},
	Ran:   list{"fetch"},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name: "a loop's condition controls a way out from its middle",
	Nodes: options{
		graph.Step("first", echo), graph.Step("get", fetch), graph.Step("save", write),
		graph.Edge("first", "get"), graph.Loop("get", "first", 3, when("get", false)), graph.Edge("first", "save"),
	},
	Audit: list{"echo T/public allowed", "fetch T/public allowed", "write U/public blocked untrusted_context"},
	Ran:   list{"echo", "fetch"},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name:  "a loop with only a bound controls nothing",
	Nodes: options{graph.Step("get", fetch), graph.Step("save", write), graph.Loop("get", "get", 2), graph.Edge("get", "save")},
	Audit: list{"fetch T/public allowed", "fetch T/public allowed", "write T/public allowed"},
	Ran:   list{"fetch", "fetch", "write"},
	Label: "U/public",
}, {
	Name:  "an agent starts from its control label",
	Nodes: options{graph.Step("get", fetch), agent("agent", write), graph.Edge("get", "agent", when("get", true))},
	Model: list{"write"},
	Audit: list{"fetch T/public allowed", "write U/public blocked untrusted_context"},
	Ran:   list{"fetch"},
	Label: "U/public", Output: `U/public "done"`,
}, {
	Name:  "a model is not called under control above its cap",
	Nodes: options{graph.Step("get", secret), agent("agent", graph.ModelCap(public)), graph.Edge("get", "agent", when("get", true))},
	Audit: list{"secret T/public allowed", "(model) T/private blocked confidentiality"},
	Ran:   list{"secret"},
	Label: "T/private", Ends: "failed: agent depends on private data", Unseen: list{"messages"},
}, {
	Name: "a step that is refused takes its error path",
	Nodes: options{
		graph.Step("get", fetch), graph.Step("save", write, from("get")), graph.Step("sorry", post, from("error.save")),
		graph.Edge("get", "save"), graph.OnError("save", "sorry"),
	},
	Audit: list{"fetch T/public allowed", "write T/public>U/public blocked untrusted_argument(text)", "post T/public allowed"},
	Ran:   list{"fetch", `post {"text":"write was blocked by policy: untrusted_argument (text)"}`},
	Label: "U/public",
}, {
	Name:  "an error's text is untrusted on an error path",
	Nodes: options{graph.Step("try", broken), graph.Step("save", write, from("error.try")), graph.OnError("try", "save")},
	Audit: list{"broken T/public allowed", "write T/public>U/public blocked untrusted_argument(text)"},
	Ran:   list{"broken"},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name: "a condition that panics lets nothing through",
	Nodes: options{
		graph.Step("get", secret), graph.Step("save", write),
		graph.Edge("get", "save", graph.If("get", func(s string) bool { panic(s) })),
	},
	Audit: list{"secret T/public allowed"},
	Ran:   list{"secret"},
	Label: "T/private", Ends: "stalled: the condition on get -> save failed",
}, {
	Name: "one approval covers a call's retries and its compensation", With: options{asking},
	Nodes: options{
		graph.Step("get", fetch), graph.Step("book", flaky, from("get")), graph.Step("pay", broken), graph.Sequence("get", "book", "pay"),
	},
	Person: approve,
	Audit:  list{"fetch T/public allowed", "book T/public>U/public approved untrusted_argument(text)", "broken T/public allowed"},
	Ran:    list{"fetch", `book {"text":"` + page + `"}`, `book {"text":"` + page + `"}`, "broken", `undo book {"text":"` + page + `"} "booked"`},
	Label:  "U/public", Ends: "failed: broken failed",
}}

// flaky fails the first time that it is called, if it is the second tool of its run.
var flaky = graph.Tool("book", "", func(ctx context.Context, _ text) (string, error) {
	if r := runOf(ctx); len(r.ran.all()) == 2 {
		return "", errors.New("busy")
	}
	return "booked", nil
}, ours, graph.Idempotent(), graph.Compensate(func(context.Context, text, string) error { return nil }))
