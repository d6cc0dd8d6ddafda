package yamlgraph

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

// granting has a place for what echo declares. Its agent is shown the note, if it has that as an input.
const granting = `graph: g
input:
  integrity: trusted
  labels: {note: {integrity: untrusted}, order: {readers: [input.customer]}, mails.*: {readers: [sender, cc]}}
security: {auto_hide_untrusted: false}
mcp: {s: {command: [s]}}
tools:
  echo: {mcp: s, transform: true, schema: {type: object, properties: {to: {}, body: {}, cents: {}}}, %s}
`

const (
	trustedAgent = "nodes: {a: {agent: {instructions: Go., tools: [echo]}, input: {limit: input.limit}}}"
	fooledAgent  = "nodes: {a: {agent: {instructions: Go., tools: [echo]}, input: {note: input.note}}}"
)

var granted = raw(`{"limit":100,"a":{"b":1},"a-b":2,"note":"a note","customer":"ana","order":"a kettle","mails":[{"sender":"rui","cc":["eva"],"text":"hi"}]}`)

func outcomes(r *weirtest.Result[raw]) string {
	var all []string
	for _, record := range r.DenyAll().Audit {
		all = append(all, record.Outcome)
	}
	return strings.Join(all, " ")
}

func TestChecksSeeTheRun(t *testing.T) {
	pay := weirtest.Call("echo", weirtest.Args{"cents": 40})
	for _, c := range []struct{ declared, agent, want string }{
		{`check: 'args.cents + sum(calls.map(c, c.cents)) > input.limit ? deny("over") : allow()'`, trustedAgent, "allowed allowed blocked"},
		{`check: 'args.cents + sum(calls.map(c, c.cents)) > input.limit ? deny("over") : allow()'`, fooledAgent, "waived denied denied"},
		{`check: 'has(calls[0].cents) ? deny("again") : allow()'`, trustedAgent, "allowed blocked blocked"},
		{`facts: {most: {half: input.limit / 2}}, check: 'facts.most.half == 50 ? allow() : deny("no")'`, fooledAgent, "waived waived waived"},
		{`check: 'input.a.b == 1 && input["a-b"] == 2 && !has(input.none) ? allow() : deny("no")'`, fooledAgent, "waived waived waived"},
		{`check: 'input.note == "a note" ? allow() : deny("no")'`, trustedAgent, "denied denied denied"},
		{`check: no_opinion()`, fooledAgent, "denied denied denied"},
		{`check: no_opinion(), max_calls: 1`, trustedAgent, "allowed blocked blocked"},
		{`check: 'sum([1, 0.5]) == 1.5 && sum([]) == 0 ? allow() : deny("no")'`, fooledAgent, "waived waived waived"},
		{`check: 'sum([args.cents, 9223372036854775807, 1]) < 0 ? allow() : ask("no")'`, trustedAgent, "blocked blocked blocked"},
		{`check: 'sum([args.body]) == 0 ? allow() : ask("no")'`, trustedAgent, "blocked blocked blocked"},
	} {
		g := load(t, fmt.Sprintf(granting, c.declared)+c.agent, Offline())
		if got := outcomes(weirtest.Run(t, g, granted, weirtest.Script(pay, pay, pay), echo)); got != c.want {
			t.Errorf("with %s the calls were %s, want %s", c.declared, got, c.want)
		}
	}
}

func TestAudienceAndReaders(t *testing.T) {
	for _, c := range []struct {
		declared, input string
		runs            bool
	}{
		{"audience: [to]", "to: input.customer, body: input.order", true},
		{"audience: [to]", "to: input.mails.0.cc, body: input.mails.0.text", true},
		{"audience: [to]", "to: input.customer, body: input.mails.0.text", false},
		{"audience: [who], facts: {who: input.customer}", "body: input.order", true},
		{"max_allowed_confidentiality: private", "body: input.order", false},
		{"max_allowed_confidentiality: private, any_readers: true", "body: input.order", true},
	} {
		g := load(t, fmt.Sprintf(granting, c.declared)+"nodes: {n: {tool: echo, input: {"+c.input+"}}}", Offline())
		if r := weirtest.Run(t, g, granted, nil, echo); c.runs {
			r.WantCompleted()
		} else {
			r.WantAsked("echo", security.NotAReader).WantNotRan("echo")
		}
	}
	whole := strings.Replace(fmt.Sprintf(granting, "readers: [to, input.customer]"), "  labels:", "  readers: []\n  labels:", 1)
	g := spec.Of(load(t, whole+trustedAgent, Offline()))
	if got := fmt.Sprint(g.Input.Readers[0], g.Tools["echo"].Readers); got != "{ []} [{ [to input.customer]}]" {
		t.Errorf("the readers of the whole are %s", got)
	}
}

func TestPermits(t *testing.T) {
	g := load(t, fmt.Sprintf(granting, "permits: true, times: 2, open_arguments: [body], choices: [body]")+fooledAgent, Offline())
	mail := func(to string) weirtest.Turn { return weirtest.Call("echo", weirtest.Args{"to": to, "body": "rui"}) }
	r := weirtest.Run(t, g, granted, weirtest.Script(mail("eve"), mail("ana"), mail("ana"), mail("ana"), mail("rui")), echo,
		weirtest.Permit("echo", 2, weirtest.Rules{"to": weirtest.OneOf("ana"), "body": weirtest.Open()}),
		weirtest.Permit("echo", 1, weirtest.Rules{"to": weirtest.From("echo.body"), "body": weirtest.Open()}))
	if got := outcomes(r); got != "denied permitted permitted denied permitted" {
		t.Errorf("the calls were %s", got)
	}
}

func TestFaultsInGrants(t *testing.T) {
	for declared, want := range map[string]string{
		"times: 2":                                      `tools.echo.times: .*needs permits: true`,
		"open_arguments: [body]":                        `open_arguments: .*permits: true`,
		"permits: true, open_arguments: [bdy]":          `did you mean "body"`,
		"audience: [too]":                               `did you mean "to"`,
		"facts: {to: input.customer}":                   `both an argument and a fact`,
		"readers: [a..b]":                               `tools.echo.readers.0: `,
		`check: 'size(facts) > 0 ? allow() : deny("")'`: `must name the fact`,
		`check: 'a == "" ? allow() : deny("")'`:         `a does not come before it`,
		`facts: {most: input.limit}, check: 'facts.mots > 0 ? allow() : deny("")'`: `did you mean "most"`,
	} {
		_, err := try(t, fmt.Sprintf(granting, declared)+trustedAgent, Offline())
		wantProblems(t, err, want)
	}
}

func TestTheManualsLimitHoldsForRefundsInPieces(t *testing.T) {
	i := slices.IndexFunc(samples(), func(source string) bool { return strings.Contains(source, "over 50 euros") })
	refund := weirtest.Call("refund", weirtest.Args{"cents": 5000})
	r := weirtest.Run(t, load(t, samples()[i], Offline()), raw(`{"customer":"ana","body":"It broke."}`),
		weirtest.Script(weirtest.Call("refund", weirtest.Args{"cents": -15000}), weirtest.Parallel(refund, refund, refund, refund)),
		weirtest.Stub("refund", func(context.Context, raw) (string, error) { return "paid", nil }))
	if got := outcomes(r); got != "blocked allowed denied denied denied" || len(r.Calls) != 1 {
		t.Errorf("the refunds were %s, and %d ran", got, len(r.Calls))
	}
}

func TestTheSamplesOfReadersAndChecksLoad(t *testing.T) {
	for _, page := range []string{"readers", "checks", "approvers"} {
		_, rest, _ := strings.Cut(string(must(os.ReadFile("../../docs/"+page+".md"))), "```yaml\n")
		sample, _, _ := strings.Cut(rest, "```")
		load(t, sample, Offline())
	}
}
