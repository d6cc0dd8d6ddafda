package yamlgraph

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

const waits = `graph: g
input: {integrity: trusted}
tools:
  ask_user: {timeout: 1h}
  helper:
    description: Finds out.
    schema: {type: object}
    agent: {instructions: Ask., tools: [ask_user]}
nodes:
  clerk: {agent: {instructions: Delegate., tools: [helper]}}
  payment: {wait: {event: paid, timeout: 2d, confidentiality: private, schema: {type: integer}}}
  month: {sleep: {for: 30d}}
  more: {sleep: {until: input.more}}
edges: [{from: clerk, to: payment}, {from: payment, to: month}, {from: month, to: more}]
output: {cents: payment, colour: clerk}
`

func TestAFileAsksWaitsAndSleeps(t *testing.T) {
	g := load(t, waits)
	tools := spec.Of(g).Tools
	if tools["ask_user"].Wait.Timeout != time.Hour || tools["payment"].Wait.Timeout != 48*time.Hour ||
		tools["payment"].Source != security.NewLabel(security.Untrusted, security.Private) {
		t.Errorf("the tools are %+v and %+v", tools["ask_user"], tools["payment"])
	}
	r := weirtest.Run(t, g, raw(`{"more":"2h"}`), weirtest.Agents{
		"clerk":  weirtest.Script(weirtest.Call("helper", weirtest.Args{}), weirtest.Answer("blue")),
		"helper": weirtest.Script(weirtest.Call("ask_user", weirtest.Args{"question": "Which?"})),
	})
	if r.Answer("blue").Event("paid", "900").Sleep(30*24*time.Hour + time.Hour); r.Output != nil {
		t.Fatalf("it woke early\n%s", r)
	}
	if r.Sleep(time.Hour).WantCompleted(); string(r.Output) != `{"cents":900,"colour":"blue"}` {
		t.Errorf("it gives %s", r.Output)
	}
}

func TestFaultsInWaitingAreNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"{timeout: 1h}", "{idempotent: true}", `:4: tools.ask_user: .*takes only a timeout`},
		{"    schema: {type: object}\n", "", `:5: tools.helper: .*needs a description and a schema`},
		{"tools: [ask_user]", "tools: [ask_user, helper]", `:5: tools.helper: .*can call itself`},
		{"sleep: {for: 30d}", "wait: {event: paid}", `:11: nodes.payment.*another node waits for the same event`},
		{"sleep: {for: 30d}", "tool: payment", `:12: nodes.month.tool: .*only its own node can use it`},
		{"tools: [helper]", "tools: [helper, payment]", `:10: nodes.clerk.*only its own node can use it`},
		{"tools: [ask_user]", "tools: [payment]", `:8: tools.helper.*only its own node can use it`},
		{"sleep: {for: 30d}", "call: payment", `:11: nodes.payment: .*a graph that is called, has the same name`},
		{"ask_user: {timeout: 1h}", "ask_user: {graph: other}", `:4: tools.ask_user.schema: it is required`},
		{"event: paid", "event: a/b", `:11: nodes.payment.wait.event: the name`},
		{"for: 30d", "for: soon", `:12: nodes.month.sleep.for: .*neither a time`},
		{"for: 30d", "for: 1s, until: input.more", `:12: nodes.month.sleep: .*either for or until`},
		{"{for: 30d}", "{for: 30d}, literals: {a: 1}", `:12: nodes.month: .*neither input nor literals`},
	} {
		_, err := try(t, strings.Replace(waits, c[0], c[1], 1))
		wantProblems(t, err, c[2])
	}
}
