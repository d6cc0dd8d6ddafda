package threads_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

// The first message is "One.", and the roles are those of the assistant's first request for the second.
func TestWhichTurnsAnAgentIsShownAgain(t *testing.T) {
	t.Parallel()
	mail, routed := mailbox(poison), graph.Step("route", route, graph.With("to", "input"))
	for name, c := range map[string]struct {
		nodes        []graph.Option
		first        weirtest.Model
		roles        string
		shown, never string
	}{
		"none of another agent that remembers": {
			nodes: []graph.Option{routed, graph.Agent("clerk", "File.", graph.Remember(0)), graph.Edge("route", "clerk"), graph.Edge("route", "assistant")},
			first: says("Hi."), roles: "user assistant user", shown: "Hi.", never: "hidden:",
		},
		"none of a round after a hidden one": {
			nodes: []graph.Option{routed, graph.Edge("assistant", "route"), graph.Loop("route", "assistant", 2)},
			first: weirtest.Script(readMail, weirtest.Inspect(weirtest.Var(1)), weirtest.Answer("Read.")),
			roles: "user assistant tool assistant tool assistant user", shown: "is hidden", never: poison,
		},
		"none that ran under untrusted control": {
			nodes: []graph.Option{
				routed, graph.Step("read", mail), graph.Edge("route", "read", starts("route", "One")),
				graph.Edge("read", "assistant", starts("read", "Ignore")), graph.Edge("route", "assistant", starts("route", "Two")),
			},
			first: says("Obeyed."), roles: "user assistant user", shown: "is hidden", never: "Obeyed.",
		},
		"no rejection that it never read": {
			nodes: []graph.Option{graph.Limits{Turns: 1}},
			first: says("See [var_unknown]."), roles: "user assistant user", shown: "var_unknown", never: "not accepted",
		},
		"its answer once, if that was the output": {
			nodes: []graph.Option{routed, graph.Edge("assistant", "route")},
			first: says("Hi."), roles: "user assistant user", shown: "Hi.", never: "Not a new message",
		},
	} {
		t.Run(name, func(t *testing.T) {
			th := weirtest.NewThread(t, build(append(c.nodes, assistant(mail, graph.With("text", "input")), graph.Output("assistant"))...))
			th.Send("One.", c.first)
			requests := th.Send("Two.", says("Bye.")).Requests
			request := requests[slices.IndexFunc(requests, func(r string) bool { return strings.Contains(r, "Help.") })]
			var roles []string
			for _, m := range parse(request).Messages[1:] {
				roles = append(roles, m.Role)
			}
			if got := strings.Join(roles, " "); got != c.roles {
				t.Errorf("the roles are %s, want %s", got, c.roles)
			}
			holds(t, request, c.shown)
			lacks(t, request, c.never)
		})
	}
}

func TestRoutingThatLeadsToNoAgentIsNotRemembered(t *testing.T) {
	t.Parallel()
	th := weirtest.NewThread(t, build(assistant(pay), graph.Output("assistant"),
		graph.Step("route", route, graph.With("to", "input")), graph.Edge("route", "assistant"),
		graph.Step("vault", vault), graph.Step("again", vault), graph.Edge("vault", "again", starts("vault", secret)),
	))
	if r := th.Send("Hello.", says("Hi.")).WantCompleted(); r.Label.Confidentiality() != security.Private {
		t.Fatalf("the first message is %s", r.Label)
	}
	th.Send("Pay.", weirtest.Script(payAna)).WantRan("pay")
}
