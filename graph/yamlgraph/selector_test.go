package yamlgraph

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/adapter/mcpclient/fakeserver"
	"github.com/weir/weir/internal/engine/analysis"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/weirtest"
)

// shaping has an input with parts of each kind, and a tool that a test stubs with echo.
const shaping = `graph: g
input:
  integrity: trusted
  schema: {type: object, properties: {"a + 1": {}}}
  labels: {mail: {integrity: untrusted}, secret: {confidentiality: private}, card: {hidden: true}}
mcp: {s: {command: [s]}}
tools:
  echo: {mcp: s, transform: true}
`

var (
	shaped = raw(`{"a":1,"mail":"x,y","secret":"s3cret","card":"4111","list":[1,2],"a + 1":"declared",
		"a-b":"hyphen","first name":"space","price (EUR)":"brackets","größe":"letters","dc:title":"colon","A & B":"and","n-1":"digit"}`)
	echo = weirtest.Stub("echo", func(_ context.Context, args raw) (raw, error) { return args, nil })
)

func TestWhatIsAPathAndWhatIsCEL(t *testing.T) {
	for written, want := range map[string]string{
		`input.a-b`: `"hyphen"`, `input.n-1`: `"digit"`, `input.first name`: `"space"`, `input.price (EUR)`: `"brackets"`, `input.größe`: `"letters"`,
		`input.dc:title`: `"colon"`, `input.A & B`: `"and"`, `input.a + 1`: `"declared"`, `input.list.1`: `2`, `my-node.v`: `7`, `error.my-node`: `null`,
		`input.a + 2`: `3`, `input.a - 1`: `0`, `input.a*4`: `4`, `input.list[1]`: `2`, `input.list.size()`: `2`, `size(input.list)`: `2`,
		`input.a in input.list`: `true`, `input["first name"] + "s"`: `"spaces"`, `'"done"'`: `"done"`, `'input.a > 0 ? "yes" : "no"'`: `"yes"`,
		`{n: my-node.v, more: {sum: input.a + input.a}, none: {}}`: `{"more":{"sum":2},"n":7,"none":{}}`,
	} {
		g := load(t, shaping+"nodes: {my-node: {tool: echo, literals: {v: 7}}}\noutput: "+written, Offline())
		if got := weirtest.Run(t, g, shaped, nil, echo).WantCompleted().Output; string(got) != want {
			t.Errorf("%s gave %s, want %s", written, got, want)
		}
	}
}

func TestFaultsInExpressions(t *testing.T) {
	for written, want := range map[string]string{
		`input: {v: input.mail.trimm()}`:   `:10: nodes.n.input.v: .*undeclared reference to 'trimm'`,
		`input: {v: size(inpt.list)}`:      `did you mean "input"`,
		`input: {v: {w: size(n.v)}}`:       `n does not come before it`,
		`input: {v: size(item)}`:           `maps over no list`,
		`input: {v: 2026-03-01}`:           `a constant goes under literals`,
		`input: {v: [input.a]}`:            `put quotes around`,
		`input: {v: 'deny(input.mail)'}`:   `for a tool's check`,
		`map: item.filter(x, x > 1)`:       `cannot map over its own item`,
		`map: {a: input.list}`:             `must give a list`,
		`map: input.list.filter(x, x > 1,`: `not valid CEL`,
	} {
		_, err := try(t, shaping+"nodes:\n  n:\n    tool: echo\n    "+written, Offline())
		wantProblems(t, err, strings.TrimPrefix(want, ":10: "))
	}
	g := load(t, shaping+"nodes: {n: {tool: echo}}\noutput: input.a + inpt.a", Offline())
	if got := fmt.Sprint(analysis.Check(spec.Of(g)).Warnings); !strings.Contains(got, `is read as the keys ["a + inpt" "a"]`) || !strings.Contains(got, `did you mean "input"`) {
		t.Errorf("CEL with a slip was taken for a path, with the warnings %s", got)
	}
}

func TestTheGateAndTheAnalysisSeeWhatAnExpressionReads(t *testing.T) {
	for place, source := range map[string]string{
		"input":  shaping + "nodes: {n: {tool: echo, input: {v: 'string(%s)'}}}",
		"object": shaping + "nodes: {n: {tool: echo, input: {v: {w: 'string(%s)'}}}}",
		"map":    shaping + "nodes: {n: {tool: echo, map: '[size(string(%s))]'}}",
		"bind":   strings.Replace(shaping, "transform: true", "bind: {v: 'string(%s)'}", 1) + "nodes: {n: {tool: echo}}",
	} {
		for read, asks := range map[string]bool{"input.a": false, "input.mail": true, "input.secret": true, "true ? input.a : input.secret": true} {
			g := load(t, fmt.Sprintf(source, read), Offline())
			predicted := analysis.Check(spec.Of(g)).Sinks[0].Outcome
			if r := weirtest.Run(t, g, shaped, nil, echo); asks {
				r.WantAsked("echo").WantNotRan("echo").Approve("echo").WantCompleted()
			} else {
				r.WantCompleted()
			}
			if (predicted != analysis.Runs) != asks {
				t.Errorf("%s in %s: weir check says %s", read, place, predicted)
			}
		}
	}
}

func TestAModelSeesNoMoreThroughAnExpression(t *testing.T) {
	for input, shown := range map[string]bool{
		`input.card.size() > 0 ? input.card : ""`: false, `input.mail + input.card`: false, `input.secret.trim()`: false,
		`input.mail.split(",")`: false, `"x,y" + string(input.a)`: true,
	} {
		g := load(t, shaping+"models: {m: {max_allowed_confidentiality: public}}\nnodes: {n: {agent: {instructions: Go., model: m}, input: {v: {plain: input.a-b, w: '"+input+"'}}}}", Offline())
		seen := string(must(json.Marshal(weirtest.Run(t, g, shaped, weirtest.Script(), echo).WantCompleted().Requests)))
		leaked := strings.Contains(seen, "4111") || strings.Contains(seen, "s3cret") || strings.Contains(seen, "x,y") || strings.Contains(seen, `[\"x`)
		if leaked != shown || !strings.Contains(seen, "hyphen") {
			t.Errorf("for %s the model saw %s", input, seen)
		}
	}
}

// start runs a graph whose tool echoes, and collects its history.
func start(t *testing.T, g *spec.Graph, history *strings.Builder) *inproc.Run {
	g.Tools["echo"].Run = func(_ context.Context, args raw) (raw, error) { return args, nil }
	db := must(store.Open(t.Context(), store.Memory))
	t.Cleanup(func() { _ = db.Close() })
	run := inproc.Start(activities.Env{Graph: g, Store: db}, shaped)
	run.Observe = func(task wire.Task, result wire.Result) {
		task.Begin = nil // A client would have put the input in the store.
		history.Write(must(json.Marshal([]any{task, result})))
	}
	if err := run.Settle(t.Context()); err != nil {
		t.Fatal(err)
	}
	return run
}

func TestAnExpressionThatFails(t *testing.T) {
	const fails = `'{"a": [1]}[input.secret]'` // Its error quotes the secret.
	for want, source := range map[string]string{
		"failed: an expression in the input of n failed":               shaping + "nodes: {n: {tool: echo, input: {v: " + fails + "}}}",
		"failed: an expression in the input of agent failed":           shaping + "nodes: {agent: {agent: {instructions: Go.}, input: {v: " + fails + "}}}",
		"failed: an expression in the map of n failed":                 shaping + "nodes: {n: {tool: echo, map: " + fails + "}}",
		"failed: an expression in the output failed":                   shaping + "nodes: {n: {tool: echo}}\noutput: {v: " + fails + "}",
		"stalled: an expression in the bound arguments of echo failed": strings.Replace(shaping, "transform: true", "bind: {v: "+fails+"}", 1) + "nodes: {n: {tool: echo}}",
	} {
		var history strings.Builder
		run := start(t, spec.Of(load(t, source, Offline())), &history).Run
		f := run.Failure
		if len(run.Stalls) > 0 {
			f = &run.Stalls[0].Failure
		}
		if f == nil || fmt.Sprint(run.Status, ": ", f.Message) != want || f.Detail.Label().String() != "trusted/private" {
			t.Errorf("want %s; the run is %+v", want, run)
		}
		if strings.Contains(history.String(), "s3cret") || strings.Contains(history.String(), "no such key") {
			t.Errorf("%s, and history holds its text: %s", want, &history)
		}
	}

	g := load(t, shaping+"nodes: {n: {tool: echo, input: {v: "+fails+"}}, then: {tool: echo, input: {why: error.n}}}\nedges: [{from: n, to: then, on_error: true}]", Offline())
	r := weirtest.Run(t, g, shaped, nil, echo).WantAsked("echo", "confidentiality").Approve("echo").WantCompleted()
	if !strings.Contains(string(r.Output), "v: no such key: s3cret") {
		t.Errorf("the error path got %s", r.Output)
	}
}

func TestARunKeepsItsExpressionsAcrossADeploy(t *testing.T) {
	const source = shaping + "nodes: {n: {tool: echo, input: {v: input.mail + 'OLD'}}}\noutput: {got: n.v + 'OLD'}"
	g := spec.Of(load(t, source, Offline()))
	var history strings.Builder
	run := start(t, g, &history)
	held := run.Approvals()
	if len(held) != 1 {
		t.Fatalf("the run is %+v", run.Run)
	}
	deployed := spec.Of(load(t, strings.ReplaceAll(source, "OLD", "NEW"), Offline()))
	deployed.Tools["echo"].Run = g.Tools["echo"].Run
	*g = *deployed
	run.Decide(wire.Decision{ID: held[0].ID, Approve: new(true)})
	if err := run.Settle(t.Context()); err != nil || run.Run.Output == nil || run.Run.Output.Value.String() != `{"got":"x,yOLDOLD"}` {
		t.Errorf("the run is %+v, %v", run.Run, err)
	}
}

func TestACompensationTakesCEL(t *testing.T) {
	root := repoServer(t)
	g := load(t, repo+`
tools:
  post_comment:
    mcp: repo
    compensate: {name: repo.delete, input: {id: {n: args.number + 1, was: result.upperAscii()}}}
nodes: {n: {tool: post_comment, literals: {number: 700000000000000122}}}
output: parseJSON(n)`)
	weirtest.Run(t, g, raw(`{}`), nil)
	if got := fakeserver.Calls(root); !slices.Contains(got, `repo.delete {"id":{"n":700000000000000123,"was":"POSTED"}}`) {
		t.Errorf("the server got %q", got)
	}
}

// guessing has agents whose input fails unless the secret is the one that it guesses.
const guessing = shaping + `models: {m: {max_allowed_confidentiality: public}}
nodes:
  first: &guess {agent: {instructions: Go., model: m}, input: {v: '{"s3cret": 1}[input.secret]'}}
  second: *guess
  last: {tool: echo}
edges: [{from: first, to: second}, {from: first, to: second, on_error: true}, {from: second, to: last}, {from: second, to: last, on_error: true}]
`

func TestWhetherAnAgentsInputFailsCostsABit(t *testing.T) {
	for _, secret := range []string{"s3cret", "other"} {
		input := raw(`{"secret":"` + secret + `"}`)
		run := func(bits string) *weirtest.Result[raw] {
			return weirtest.Run(t, load(t, guessing+"security: {outcome_bits: "+bits+"}", Offline()), input, weirtest.Script(), echo)
		}
		run("2").WantCompleted()
		run("1").WantAsked("echo", "confidentiality")
		if seen := run("0").Requests; len(seen) != 1 || strings.Contains(string(must(json.Marshal(seen))), "no such key") {
			t.Errorf("with no bits and the secret %s, the model got %v", secret, seen)
		}
	}
}
