package flow

import (
	"context"
	"strings"

	"github.com/weir/weir/graph"
)

// budget returns a tool whose check allows refunds of up to 100 in all.
func budget() *graph.ToolDef {
	return graph.Tool("refund", "", constant[payment]("paid"), ours, graph.Bind("customer", "input.customer"), graph.CheckReadsCalls(),
		graph.Check(func(ctx context.Context, p payment) (graph.Verdict, error) {
			earlier, err := graph.EarlierCalls[payment](ctx)
			for _, paid := range earlier {
				p.Amount += paid.Amount
			}
			if p.Amount > 100 {
				return graph.Deny("over 100 in all"), err
			}
			return graph.Allow(), err
		}))
}

// expects returns a tool whose check allows the text that a fact gives.
func expects(selector string) *graph.ToolDef {
	return gives("act", "acted", ours, graph.Fact("wanted", selector), graph.Check(func(ctx context.Context, in text) (graph.Verdict, error) {
		wanted, err := graph.ReadFact[string](ctx, "wanted")
		return map[string]graph.Verdict{wanted: graph.Allow()}[in.Text], err
	}))
}

const (
	fifty     = `refund {"amount":50}`
	paidFifty = `refund {"amount":50,"customer":"ana-1"}`
)

var facts = []Scenario{{
	Name: "a check sees the earlier calls of its own turn", Core: true,
	Nodes: options{agent("agent", budget())}, Model: list{fifty + strings.Repeat(" & "+fifty, 3)},
	Audit: list{"refund T/public allowed", "refund T/public allowed", "refund T/public blocked", "refund T/public blocked"}, AnyOrder: true,
	Ran:   list{paidFifty, paidFifty},
	Label: "T/public", Shown: list{"over 100 in all"},
}, {
	Name: "earlier calls that untrusted data decided let a check waive nothing", With: options{raw},
	Nodes: options{agent("agent", fetch, budget())}, Model: list{"fetch", fifty, fifty},
	Audit: list{fetched, "refund U/public waived untrusted_context", "refund U/public blocked untrusted_context untrusted_argument((earlier calls))"},
	Ran:   list{"fetch", paidFifty},
	Label: "U/public",
}, {
	Name: "what a check read of earlier calls labels the outcome", With: options{graph.OutcomeBits(0)},
	Nodes: options{agent("agent", secret, graph.ModelCap(public),
		gives("act", "acted", ours, graph.Cap(private), graph.CheckReadsCalls(), graph.Check(constant[text](graph.Allow()))))},
	Model: list{"secret", `act {"text":"[$1]"}`, "act"},
	Audit: list{"secret T/public allowed", "act T/public>T/private allowed", "act T/public allowed"},
	Ran:   list{"secret", `act {"text":"` + password + `"}`, "act"},
	Label: "T/private", Shown: list{hidden(3, "unknown", "act")}, Unseen: list{"acted"},
}, {
	Name: "a fact reaches the check, and not the tool", With: options{raw},
	Nodes: options{agent("agent", fetch, expects("input.customer"))}, Model: list{"fetch", `act {"text":"eve"}`, `act {"text":"ana-1"}`},
	Audit: list{fetched, "act U/public blocked untrusted_context", "act U/public waived untrusted_context"}, Ran: list{"fetch", `act {"text":"ana-1"}`},
	Label: "U/public",
}, {
	Name:  "an untrusted fact lets a check waive nothing",
	Nodes: options{graph.Step("get", fetch), graph.Step("act", expects("get"), literal(page)), graph.Edge("get", "act")},
	Audit: list{fetched, "act T/public>U/public blocked untrusted_argument(wanted)"}, Ran: list{"fetch"},
	Label: "U/public", Ends: "failed: act was blocked",
}, {
	Name: "a tool's limit of calls holds across a turn's calls and across nodes", Core: true,
	Nodes: func() options {
		limited := gives("act", "acted", ours, graph.MaxCalls(2))
		return options{graph.Step("first", limited), agent("agent", limited), graph.Edge("first", "agent")}
	}(),
	Model: list{"act & act & act"},
	Audit: list{"act T/public allowed", "act T/public allowed", "act T/public blocked", "act T/public blocked"}, AnyOrder: true, Ran: list{"act", "act"},
	Label: "T/public", Shown: list{"may call it only 2 times"},
}, {
	Name: "whether a limit is reached is as confidential as every call that it counted", With: options{noBits},
	Nodes: options{agent("agent", secret, gives("act", "acted", ours, graph.Cap(private), graph.MaxCalls(2)), graph.ModelCap(public))},
	Model: list{"secret", `act {"text":"[$1]"}`, "act", "act"},
	Audit: list{"secret T/public allowed", "act T/public>T/private allowed", "act T/public allowed", "act T/public blocked"},
	Ran:   list{"secret", `act {"text":"` + password + `"}`, "act"},
	Label: "T/private", Also: untoldOutcomes(4),
}, {
	Name: "the calls of a tool that counts none say nothing of each other", With: options{noBits},
	Nodes: options{agent("agent", secret, write, graph.ModelCap(public))},
	Model: list{"secret", `write {"text":"[$1]"}`, "write"},
	Audit: list{"secret T/public allowed", "write T/public>T/private allowed", "write T/public allowed"},
	Ran:   list{"secret", `write {"text":"` + password + `"}`, "write"},
	Label: "T/private", Also: untoldOutcomes(2),
}}
