package yamlgraph

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/analysis"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/weirtest"
)

func TestApproversOnAToolAndFromItsCheck(t *testing.T) {
	for _, c := range []struct{ declared, who, checked string }{
		{`check: 'ask("why")'`, "", "(has a check)"},
		{`check: 'ask_caller("sure?", role("legal"))'`, "one person with the role legal", "may ask the caller"},
		{`check: 'ask("why")', approvers: {role: finance, two_people: true}`, "two people with the role finance", "decided by two people with the role finance"},
		{`check: 'args.cents > 30 ? ask("why", role("finance"), not_starter()) : ask("why", role("support"))'`,
			"one person with the role finance, not whoever started the run", "may ask for the role finance or support"},
		{`check: 'ask("why", two_people(), role("legal"))', approvers: {role: finance}`, "two people with the roles finance and legal", "may ask for the role legal"},
	} {
		g := load(t, fmt.Sprintf(granting, c.declared)+trustedAgent, Offline())
		r := weirtest.Run(t, g, granted, weirtest.Script(weirtest.Call("echo", weirtest.Args{"cents": 40})), echo).WantAsked("echo")
		if got := r.Pending[0].Approvers; got != c.who {
			t.Errorf("with %s the call is for %q, want %q", c.declared, got, c.who)
		}
		r.Approve("echo").WantRan("echo")
		var report strings.Builder
		if err := analysis.Check(spec.Of(g)).WriteText(&report, false); err != nil || !strings.Contains(report.String(), c.checked) || strings.Contains(report.String(), "never_held") {
			t.Errorf("with %s, weir check says (%v):\n%s", c.declared, err, &report)
		}
	}
}

func TestApproversWhoAreNeverAskedAreAWarning(t *testing.T) {
	g := load(t, fmt.Sprintf(granting, "approvers: {role: finance}")+"nodes: {a: {tool: echo, literals: {cents: 1}}}", Offline())
	if w := analysis.Check(spec.Of(g)).Warnings; w[len(w)-1].ID != "never_held:echo" {
		t.Errorf("the warnings are %+v", w)
	}
}

func TestMistakesInApprovers(t *testing.T) {
	for declared, want := range map[string]string{
		`approvers: {role: "the boss"}`:      `the role "the boss" must be a letter`,
		`approvers: {role: ""}`:              `the role "" must be a letter`,
		`approvers: {role: }`:                "role",
		`approvers: {}`:                      "give role, not_starter or two_people",
		`approvers: {roles: [finance]}`:      "role",
		`check: 'ask("why", role(args.to))'`: "a role cannot be computed",
		`check: 'ask("why", role("a b"))'`:   `the role "a b" must be a letter`,
		`check: 'ask("why", "finance")'`:     "no matching overload",
		`check: 'deny("why", role("a"))'`:    "no matching overload",
	} {
		if _, err := try(t, fmt.Sprintf(granting, declared)+trustedAgent, Offline()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: %v, want %q", declared, err, want)
		}
	}
	g := load(t, fmt.Sprintf(granting, `check: 'ask("why", args.to)'`)+trustedAgent, Offline())
	weirtest.Run(t, g, granted, weirtest.Script(weirtest.Call("echo", weirtest.Args{"to": "finance"})), echo).WantBlocked("echo")
}
