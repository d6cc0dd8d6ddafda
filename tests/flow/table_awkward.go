package flow

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
)

type number struct {
	N int `json:"n"`
}

// files labels parts whose keys hold dots, as the names of files do.
var files = graph.Tool("files", "", func(ctx context.Context, _ text) (map[string]string, error) {
	graph.Raise(ctx, "README.md", untrusted, public)
	graph.Raise(ctx, "prod.env", trusted, private)
	return map[string]string{"README.md": page, "prod.env": password, "go.mod": "module ours"}, nil
}, ours)

// awkward holds data and arguments of shapes that a model or a stranger can choose.
var awkward = []Scenario{{
	Name:  "a label on a key with a dot holds",
	Nodes: options{agent("agent", files, graph.ModelCap(public))},
	Model: list{"files"},
	Audit: list{"files T/public allowed"},
	Ran:   list{"files"},
	Label: "U/private", Shown: list{"module ours"}, Unseen: list{page, password},
}, {
	Name:  "a variable in a quarantine's schema stays out of the system message",
	Model: list{"fetch", `quarantined_llm {"prompt":"1","variable_ids":["[$1]"],"schema":{"description":"[$1]"}}`},
	Audit: list{"fetch T/public allowed", "quarantined_llm T/public>U/public allowed"},
	Ran:   list{"fetch"},
	Label: "U/public",
}, {
	Name: "a call whose result cannot be encoded has had its effect, and is undone",
	Nodes: options{graph.Step("pay", gives("pay", math.NaN(), ours,
		graph.Compensate(func(context.Context, text, float64) error { return nil })))},
	Audit: list{"pay T/public allowed"},
	Ran:   list{"pay", "undo pay {} null"},
	Label: "T/public", Ends: "failed: the result of pay is not JSON",
}, {
	Name:  "a small value with many labelled parts does not swell history",
	Nodes: options{graph.Step("list", gives("list", make([]number, 120), graph.ReturnsAt("*.n", untrusted, public)))},
	Audit: list{"list T/public allowed"},
	Ran:   list{"list"},
	Label: "U/public",
	Also: func(r *Run) {
		if n := strings.Count(r.world.History(), `"integrity"`); n >= 120 {
			r.Errorf("history holds %d labels, so the value went in part by part", n)
		}
	},
}, {
	Name:  "the calls of one turn share the room that references may fill",
	Nodes: options{agent("agent", gives("fetch", strings.Repeat("a", 1<<20)), echo)},
	Model: list{"fetch", `echo {"text":"[$1][$1]"}` + strings.Repeat(" & unknown", 127), inspect(2)},
	Audit: slices.Concat(list{"fetch T/public allowed", "echo T/public>U/public invalid", "inspect_variable T/public>U/public allowed"},
		slices.Repeat(list{"(unknown) T/public invalid"}, 127)), AnyOrder: true,
	Ran:   list{"fetch"},
	Label: "U/public", Shown: list{"too large once its variables are filled in"},
}, {
	Name: "a value with too many parts to label takes their labels as a whole",
	Nodes: options{
		graph.Step("list", gives("list", make([]int, spec.MaxLabelledParts+1), ours, graph.ReturnsAt("0", untrusted, public))),
		graph.Step("use", graph.Tool("use", "", constant[number]("used"), ours), graph.With("n", "list.1")), graph.Edge("list", "use"),
	},
	Audit: list{"list T/public allowed", "use T/public>U/public blocked untrusted_argument(n)"},
	Ran:   list{"list"},
	Label: "U/public", Ends: "failed: use was blocked",
}}
