package flow

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/weir/weir/graph"
)

var (
	noBits = graph.OutcomeBits(0)
	oneBit = graph.OutcomeBits(1)
	// offline fails as its untrusted source does, and tries is a step of it with an error path.
	offline = fails("offline", errors.New(page), lenient)
	tries   = options{graph.Step("try", offline), graph.Step("save", write, literal("x")), graph.OnError("try", "save")}
	// mood is a tool whose check asks another question once a person has said yes.
	mood = gives("act", "acted", ours, graph.Check(func(ctx context.Context, _ text) (graph.Verdict, error) {
		if runOf(ctx).approved.Load() {
			return graph.Ask("the payee is on the fraud list"), nil
		}
		return graph.Ask("over 50 euros"), nil
	}))
)

const untold = "Which of them it is, is hidden too"

// untoldOutcomes checks of how many calls the model was not told whether they succeeded.
func untoldOutcomes(want int) func(*Run) {
	return func(r *Run) {
		requests := r.model.requests()
		r.equal("the outcomes that are hidden", strconv.Itoa(strings.Count(string(requests[len(requests)-1].Body), untold)), strconv.Itoa(want))
	}
}

var outcomes = []Scenario{{
	Name: "past the allowance an outcome is a variable, which can be passed on and inspected", Core: true, With: options{oneBit},
	Nodes: options{agent("agent", fetch, offline, mail)},
	Model: list{"offline", "fetch", "offline", `mail {"to":"a","body":"[$2]"}`, inspect(3)},
	Audit: list{
		"offline T/public allowed", "fetch T/public allowed", "offline T/public allowed",
		"mail T/public>U/public allowed", "inspect_variable T/public>U/public allowed",
	},
	Ran:   list{"offline", "fetch", "offline", `mail {"body":"` + page + `","to":"a"}`},
	Label: "U/public", Output: `U/public "done"`,
	Shown: list{"offline did not succeed", untold, hidden(2, "unknown", "fetch"), hidden(3, "unknown", "offline"), "Error: offline failed.\n" + page},
}, {
	Name:  "an outcome that the model may see raises its context",
	Nodes: options{agent("agent", post, gives("act", "", graph.Returns(trusted, private), graph.Check(constant[text](graph.Deny("")))))},
	Model: list{"act", "post"},
	Audit: list{"act T/public blocked", "post T/private blocked confidentiality"},
	Label: "T/private", Shown: list{"act was denied by its check"},
}, {
	Name: "an answer that hidden data keeps from fitting fails its agent when no bit is left", With: options{oneBit},
	Nodes: options{agent("agent", fetch, graph.Answer[payment]())},
	Model: list{"fetch", `say {"customer":"a","amount":"[$1]"}`, `say {"customer":"a","amount":1}`},
	Audit: list{"fetch T/public allowed"}, Ran: list{"fetch"},
	Label: "U/public", Ends: "failed: the answer of agent does not fit",
}, {
	Name: "an error path spends a bit", Nodes: tries,
	Audit: list{"offline T/public allowed", "write T/public allowed"}, Ran: list{"offline", `write {"text":"x"}`},
	Label: "U/public",
}, {
	Name: "with no bit left, an error path is controlled by what decided it", Core: true, With: options{noBits}, Nodes: tries,
	Audit: list{"offline T/public allowed", "write U/public blocked untrusted_context"}, Ran: list{"offline"},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name: "with no bit left, so is the path of a success", With: options{oneBit},
	Nodes: options{
		graph.Step("one", secret), graph.Step("two", secret), graph.Step("first", post), graph.Step("second", post),
		graph.Sequence("one", "first", "two", "second"), graph.OnError("one", "first"), graph.OnError("two", "second"),
	},
	Audit: list{"secret T/public allowed", "post T/public allowed", "secret T/public allowed", "post T/private blocked confidentiality"},
	Ran:   list{"secret", "post", "secret"},
	Label: "T/private", Ends: "failed: post was blocked",
}, {
	Name: "with no bit left, a limit's error path carries the run's label", With: options{noBits, graph.Limits{Turns: 1}},
	Nodes: options{agent("agent", fetch), graph.Step("save", write), graph.OnError("agent", "save")},
	Model: list{"fetch"},
	Audit: list{"fetch T/public allowed", "write U/public blocked untrusted_context"}, Ran: list{"fetch"},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name: "that a check denied a step is as confidential as what the check was given",
	Nodes: options{
		graph.Step("get", secret), graph.Step("act", checked(graph.Deny(""), graph.Cap(private)), from("get")), graph.Step("sorry", post, from("error.act")),
		graph.Edge("get", "act"), graph.OnError("act", "sorry"),
	},
	Audit: list{"secret T/public allowed", "act T/public>T/private blocked", "post T/public>T/private blocked confidentiality(text)"},
	Ran:   list{"secret"},
	Label: "T/private", Ends: "failed: post was blocked",
}, {
	Name: "hidden outlasts a text answer, a text argument and a transform", With: options{raw},
	Nodes: options{
		agent("agent", marks(func(ctx context.Context) { graph.StoreUntrustedContent(ctx, "1") }), graph.Tool("copy", "", repeat, graph.Transform(), lenient)),
		agent("next", write, from("agent")), graph.Edge("agent", "next"),
	},
	Model: list{"inbox", `copy {"text":"it says [$1]"}`, "say so: [$2]"}, Others: map[string]list{"next": {"write"}},
	Audit: list{"inbox T/public allowed", "copy T/public>U/public allowed", "write T/public allowed"},
	Ran:   list{"inbox", `copy {"text":"it says ` + page + `"}`, "write"},
	Label: "U/public", Unseen: list{page},
}, {
	Name: "a yes to one question of a check is no yes to another", Core: true,
	Nodes: options{agent("agent", mood)}, Model: list{"act"},
	Person: func(r *Run) {
		approve(r)
		r.equal("the second question", r.value(*r.pending(1)[0].Reason).String(), "the payee is on the fraud list")
		r.answer(r.asked[1], false)
	},
	Audit: list{"act T/public approved", "act T/public denied"},
	Label: "T/public",
}, {
	Name: "an approver's reason reaches the agent, which stays trusted", Core: true, With: options{asking},
	Model: list{"fetch", `write {"text":"[$1]"}`, "write"}, Person: denyBecause,
	Audit: list{"fetch T/public allowed", "write T/public>U/public denied untrusted_argument(text)", "write T/public allowed"},
	Ran:   list{"fetch", "write"},
	Label: "U/public", Shown: list{"at most 40"},
}, {
	Name: "an approver's reason is held to the model's cap", With: options{asking},
	Nodes: options{agent("agent", secret, post, graph.ModelCap(public))},
	Model: list{"secret", `post {"text":"[$1]"}`}, Person: denyBecause,
	Audit: list{"secret T/public allowed", "post T/public>T/private denied confidentiality(text)"},
	Ran:   list{"secret"},
	Label: "T/private", Shown: list{"post did not succeed"}, Unseen: list{"at most 40"},
}}

func denyBecause(r *Run) {
	r.signal(`{"id":%q,"approve":false,"reason":"at most 40"}`, r.pending(1)[0].ID)
}
