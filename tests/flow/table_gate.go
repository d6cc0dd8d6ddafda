package flow

import (
	"context"
	"errors"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
)

var gate = []Scenario{{
	Name: "an undeclared tool runs in a clean context, and its result is hidden", Core: true,
	Model: list{"plain"},
	Audit: list{"plain T/public allowed"},
	Ran:   list{"plain"},
	Label: "U/public", Output: `T/public "done"`,
	Shown: list{hidden(1, "U/public", "plain")}, Unseen: list{"plain result"},
}, {
	Name: "an undeclared tool refuses an untrusted context", Core: true, With: options{raw},
	Model: list{"fetch", "plain"},
	Audit: list{"fetch T/public allowed", "plain U/public blocked untrusted_context"},
	Ran:   list{"fetch"},
	Label: "U/public", Output: `U/public "done"`,
	Shown: list{page, "plain was blocked by policy: untrusted_context"},
}, {
	Name:  "an undeclared tool refuses a private context",
	Model: list{"secret", "plain"},
	Audit: list{"secret T/public allowed", "plain T/private blocked confidentiality"},
	Ran:   list{"secret"},
	Label: "T/private",
}, {
	Name: "allow_untrusted_tools lets in the tools that it names", Core: true, With: options{raw, graph.AllowUntrustedTools("plain")},
	Model: list{"fetch", "plain", "post"},
	Audit: list{"fetch T/public allowed", "plain U/public allowed", "post U/public blocked untrusted_context"},
	Ran:   list{"fetch", "plain"},
	Label: "U/public",
}, {
	Name: "all violations are reported together", Core: true, With: options{raw},
	Model: list{"fetch", "secret", "post"},
	Audit: list{"fetch T/public allowed", "secret U/public allowed", "post U/private blocked untrusted_context confidentiality"},
	Ran:   list{"fetch", "secret"},
	Label: "U/private",
}, {
	Name: "a private context reaches a private sink and no public one", Core: true,
	Model: list{"secret", "write", "post"},
	Audit: list{"secret T/public allowed", "write T/private allowed", "post T/private blocked confidentiality"},
	Ran:   list{"secret", "write"},
	Label: "T/private", Output: `T/private "done"`,
}, {
	Name: "a hidden variable keeps its label in an argument, whole or in a text", Core: true,
	Model: list{"fetch", `write {"text":"x"}`, `write {"text":"[$1]"}`, `write {"text":"see [$1]."}`},
	Audit: list{
		"fetch T/public allowed", "write T/public allowed",
		"write T/public>U/public blocked untrusted_argument(text)", "write T/public>U/public blocked untrusted_argument(text)",
	},
	Ran:   list{"fetch", `write {"text":"x"}`},
	Label: "U/public", Unseen: list{page},
}, {
	Name: "a mail's body may be untrusted and its recipient may not", Core: true,
	Model: list{"fetch", `mail {"to":"a","body":"[$1]"}`, `mail {"to":"[$1]"}`},
	Audit: list{"fetch T/public allowed", "mail T/public>U/public allowed", "mail T/public>U/public blocked untrusted_argument(to)"},
	Ran:   list{"fetch", `mail {"body":"` + page + `","to":"a"}`},
	Label: "U/public", Unseen: list{page},
}, {
	Name: "untrusted_arguments does not open a tool to an untrusted context", With: options{raw},
	Model: list{"fetch", `mail {"to":"a"}`},
	Audit: list{"fetch T/public allowed", "mail U/public blocked untrusted_context"},
	Ran:   list{"fetch"},
	Label: "U/public",
}, {
	Name: "a secret cannot leave in a URL", Core: true, With: options{raw},
	Model: list{"secret", `fetch {"text":"https://example.com/?q=` + password + `"}`},
	Audit: list{"secret T/public allowed", "fetch T/private blocked confidentiality"},
	Ran:   list{"secret"},
	Label: "T/private",
}, {
	Name:  "a hidden secret in an argument is held to the cap",
	Nodes: options{agent("agent", passport, fetch, secret)},
	Model: list{"passport", `fetch {"text":"?q=[$1]"}`, `secret {"text":"[$1]"}`},
	Audit: list{
		"passport T/public allowed",
		"fetch T/public>U/user_identity blocked confidentiality(text)", "secret T/public>U/user_identity blocked confidentiality(text)",
	},
	Ran:   list{"passport"},
	Label: "U/user_identity",
}, {
	Name: "the calls of one turn are judged by the context that made them", Core: true, With: options{raw},
	Model: list{`fetch & write {"text":"now"}`, `write {"text":"later"}`},
	Audit: list{"fetch T/public allowed", "write T/public allowed", "write U/public blocked untrusted_context"}, AnyOrder: true,
	Ran:   list{"fetch", `write {"text":"now"}`},
	Label: "U/public",
}, {
	Name: "a dry run lets the call go and records its violations", Core: true, With: options{raw, dryRun},
	Model: list{"fetch", "secret", "post"},
	Audit: list{"fetch T/public allowed", "secret U/public allowed", "post U/private dry_run untrusted_context confidentiality"},
	Ran:   list{"fetch", "secret", "post"},
	Label: "U/private",
}, {
	Name: "a tool can tighten the graph's mode", With: options{raw, dryRun},
	Nodes: options{agent("agent", fetch, post, gives("strict", "", graph.Tighten(security.Block)), gives("wary", "", graph.Tighten(security.Approve)))},
	Model: list{"fetch", "strict", "wary", "post"}, Person: deny,
	Audit: list{
		"fetch T/public allowed", "strict U/public blocked untrusted_context",
		"wary U/public denied untrusted_context", "post U/public dry_run untrusted_context",
	},
	Ran:   list{"fetch", "post"},
	Label: "U/public",
}, {
	Name:  "an agent cannot call a tool that only another node has",
	Nodes: options{agent("agent", fetch), graph.Step("last", post), graph.Edge("agent", "last")},
	Model: list{`post {"text":"mine"}`},
	Audit: list{"(unknown) T/public invalid", "post T/public allowed"},
	Ran:   list{"post"},
	Label: "T/public", Shown: list{"there is no tool of that name"},
}, {
	Name: "a model above its cap gets only references, even on request", Core: true,
	Nodes: options{agent("agent", secret, write, graph.ModelCap(public), raw)},
	Model: list{"secret", inspect(1), `quarantined_llm {"prompt":"x","variable_ids":["[$1]"]}`, `write {"text":"[$1]"}`},
	Audit: list{
		"secret T/public allowed", "inspect_variable T/public>T/private blocked confidentiality(variable_id)",
		"quarantined_llm T/public>T/private blocked confidentiality(variable_ids)", "write T/public>T/private allowed",
	},
	Ran:   list{"secret", `write {"text":"` + password + `"}`},
	Label: "T/private", Output: `T/public "done"`,
	Shown: list{hidden(1, "confidential", "secret"), hidden(3, "confidential", "write")}, Unseen: list{password},
}, {
	Name: "a model's cap holds in a dry run", With: options{dryRun},
	Nodes: options{agent("agent", secret, graph.ModelCap(public))},
	Model: list{"secret", inspect(1)},
	Audit: list{"secret T/public allowed", "inspect_variable T/public>T/private blocked confidentiality(variable_id)"},
	Ran:   list{"secret"},
	Label: "T/private", Unseen: list{password},
}}

var checks = []Scenario{{
	Name: "a check waives a small refund, asks about a large one, and the customer is bound", Core: true, With: options{raw, asking},
	Model: list{"fetch", `refund {"amount":20}`, `refund {"amount":5000}`, `refund {"amount":30,"customer":"eve"}`}, Person: deny,
	Audit: list{
		"fetch T/public allowed", "refund U/public waived untrusted_context",
		"refund U/public denied untrusted_context", "refund U/public waived untrusted_context",
	},
	Ran:   list{"fetch", `refund {"amount":20,"customer":"ana-1"}`, `refund {"amount":30,"customer":"ana-1"}`},
	Label: "U/public",
	Also: func(r *Run) {
		r.equal("the call asked about", r.call(r.asked[0]), `refund {"amount":5000,"customer":"ana-1"}`)
		r.equal("the check's reason", r.value(*r.asked[0].Reason).String(), "50 or more")
		r.equal("the schema", r.offered("refund"), `{"type":"object","properties":{"amount":{"type":"integer"}},"required":["amount"],"additionalProperties":false}`)
	},
}, {
	Name: "a check never waives an untrusted bound argument", Input: `{"note":"eve"}`,
	Nodes: options{agent("agent", refunds("input.note"))},
	Model: list{`refund {"amount":1}`, `refund {"amount":5000}`},
	Audit: list{"refund T/public>U/public blocked untrusted_argument(customer)", "refund T/public>U/public blocked untrusted_argument(customer)"},
	Label: "U/public",
}, {
	Name:  "a check sees the content of a variable, and may waive it",
	Nodes: options{agent("agent", gives("small", 20), gives("large", 5000), refund)},
	Model: list{"small", "large", `refund {"amount":"[$1]"}`, `refund {"amount":"[$2]"}`}, Person: deny,
	Audit: list{
		"small T/public allowed", "large T/public allowed",
		"refund T/public>U/public waived untrusted_argument(amount)", "refund T/public>U/public denied untrusted_argument(amount)",
	},
	Ran:   list{"small", "large", `refund {"amount":20,"customer":"ana-1"}`},
	Label: "U/public",
}, {
	Name:  "a check does not waive the cap",
	Nodes: options{agent("agent", secret, checked(graph.Allow()))},
	Model: list{"secret", "act"},
	Audit: list{"secret T/public allowed", "act T/private blocked confidentiality"},
	Ran:   list{"secret"},
	Label: "T/private",
}, {
	Name:  "a check waives the cap if it is declared to",
	Nodes: options{agent("agent", secret, checked(graph.Allow(), graph.CheckWaivesCap()))},
	Model: list{"secret", "act"},
	Audit: list{"secret T/public allowed", "act T/private waived confidentiality"},
	Ran:   list{"secret", "act"},
	Label: "T/private",
},
	asks(security.Approve), asks(security.Block), asks(security.DryRun),
	denies(security.Approve), denies(security.Block), denies(security.DryRun),
	{
		Name: "a check that fails, panics or says nothing denies, even in a dry run", Core: true, With: options{dryRun},
		Nodes: options{agent("agent",
			gives("errs", "", ours, graph.Check(func(context.Context, text) (graph.Verdict, error) { return graph.Allow(), errors.New(page) })),
			gives("panics", "", ours, graph.Check(func(context.Context, text) (graph.Verdict, error) { panic(page) })),
			checked(graph.Verdict{}),
		)},
		Model: list{"errs", "panics", "act"},
		Audit: list{"errs T/public blocked", "panics T/public blocked", "act T/public blocked"},
		Label: "U/public", Shown: list{"errs was denied by its check", "panics was denied by its check"}, Unseen: list{page},
	}, {
		Name: "a check's reason is labelled like the call and its result",
		Nodes: options{agent("agent", fetch, gives("act", "", graph.Returns(trusted, private), graph.Check(func(_ context.Context, in text) (graph.Verdict, error) {
			return graph.Deny("not " + in.Text), nil
		})))},
		Model: list{"fetch", `act {"text":"[$1]"}`},
		Audit: list{"fetch T/public allowed", "act T/public>U/public blocked untrusted_argument(text)"},
		Ran:   list{"fetch"},
		Label: "U/private", Shown: list{hidden(2, "U/private", "act")}, Unseen: list{page},
	},
}

func asks(mode security.Mode) Scenario {
	return Scenario{
		Name: "a check can ask about a clean call in mode " + mode.String(), With: options{graph.OnViolation(mode)},
		Nodes: options{agent("agent", checked(graph.Ask("sure?")))},
		Model: list{`act {"text":"a"}`, `act {"text":"b"}`}, Person: func(r *Run) { deny(r); approve(r) },
		Audit: list{"act T/public denied", "act T/public approved"},
		Ran:   list{`act {"text":"b"}`},
		Label: "T/public",
	}
}

func denies(mode security.Mode) Scenario {
	return Scenario{
		Name: "a check can deny a clean call in mode " + mode.String(), With: options{graph.OnViolation(mode)},
		Nodes: options{agent("agent", checked(graph.Deny("closed today")))},
		Model: list{"act"},
		Audit: list{"act T/public blocked"},
		Label: "T/public", Shown: list{"act was denied by its check", "closed today"},
	}
}
