package flow

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
)

var approvals = []Scenario{{
	Name: "an approval is good for one call, once", Core: true, With: options{raw, asking},
	Model: list{"fetch", `write {"text":"x"}`, `write {"text":"x"}`},
	Person: func(r *Run) {
		approve(r)
		second := r.pending(1)[0]
		r.answer(r.asked[0], true)
		r.answer(second, false)
	},
	Audit: list{"fetch T/public allowed", "write U/public approved untrusted_context", "write U/public denied untrusted_context"},
	Ran:   list{"fetch", `write {"text":"x"}`},
	Label: "U/public", Shown: list{"written", "write did not run: its approval was denied"},
}, {
	Name: "approvals have their own ids, and are answered in any order", Core: true, With: options{raw, asking},
	Model: list{"fetch", `write#same {"text":"first"} & write#same {"text":"second"}`},
	Person: func(r *Run) {
		both := r.pending(2)
		r.answer(both[1], true)
		if !r.world.Await(func() bool { return len(r.ran.all()) == 2 }) {
			r.Fatal("the second call waits for the first")
		}
		r.equal("the model's turns while a call has no result", fmt.Sprint(len(r.model.requests())), "2")
		r.answer(both[0], false)
	},
	Audit: list{"fetch T/public allowed", "write U/public approved untrusted_context", "write U/public denied untrusted_context"},
	Ran:   list{"fetch", `write {"text":"second"}`},
	Label: "U/public",
	Also: func(r *Run) {
		if shown := r.shown(); strings.Index(shown, "denied") > strings.Index(shown, "written") {
			r.Errorf("the results are not in the order of the calls:\n%s", shown)
		}
	},
}, {
	Name: "finished work does not run again after an approval", Core: true, With: options{raw, asking},
	Model: list{`write {"text":"before"}`, "fetch", `echo & write {"text":"held"}`}, Person: approve,
	Audit: list{"write T/public allowed", "fetch T/public allowed", "echo U/public allowed", "write U/public approved untrusted_context"}, AnyOrder: true,
	Ran:   list{`write {"text":"before"}`, "fetch", "echo", `write {"text":"held"}`},
	Label: "U/public",
	Also:  func(r *Run) { r.equal("the model's turns", fmt.Sprint(len(r.model.requests())), "4") },
}, {
	Name: "only the branch that asks waits", With: options{asking},
	Nodes: options{
		graph.Step("get", fetch), graph.Step("held", write, from("get")), graph.Step("free", echo), graph.Step("after", post),
		graph.Edge("get", "held"), graph.Sequence("get", "free", "after"),
	},
	Person: func(r *Run) {
		if !r.world.Await(func() bool { return len(r.ran.all()) == 3 }) {
			r.Fatal("the other branch waits too")
		}
		approve(r)
	},
	Audit: list{"fetch T/public allowed", "echo T/public allowed", "post T/public allowed", "write T/public>U/public approved untrusted_argument(text)"},
	Ran:   list{"fetch", "echo", "post", `write {"text":"` + page + `"}`},
	Label: "U/public",
}, {
	Name: "an approval lowers no label", With: options{asking},
	Model: list{"fetch", `write {"text":"[$1]"}`}, Person: approve,
	Audit: list{"fetch T/public allowed", "write T/public>U/public approved untrusted_argument(text)"},
	Ran:   list{"fetch", `write {"text":"` + page + `"}`},
	Label: "U/public", Shown: list{hidden(2, "U/public", "write")},
	Also: func(r *Run) {
		r.equal("who decided", fmt.Sprint(r.audit()[1].Decider), fmt.Sprint(wire.Decider{By: "rui"}))
		r.equal("the time to decide", r.asked[0].Expires.Sub(r.asked[0].Asked).String(), "72h0m0s")
	},
}, {
	Name: "expiry is an outcome of its own", Core: true, With: options{raw, asking, graph.ApprovalExpiry(time.Second)},
	Model: list{"fetch", "write"},
	Audit: list{"fetch T/public allowed", "write U/public expired untrusted_context"},
	Ran:   list{"fetch"},
	Label: "U/public", Shown: list{"its approval expired"}, Unseen: list{"denied by"},
	Also: func(r *Run) { r.equal("who decided", r.audit()[1].Decider.By, "") },
}, {
	Name: "an early, malformed or repeated signal changes nothing", Core: true, With: options{raw, asking},
	Model: list{"fetch", "write", "post"},
	Person: func(r *Run) {
		r.signal(`{"id":"","approve":true}`)
		r.signal(`{"id":"guessed","approve":true}`)
		a := r.pending(1)[0]
		for _, malformed := range (list{`%q`, `[%q,true]`, `{"id":%q}`, `{"id":%q,"approve":null}`, `{"id":%q,"approve":"true"}`, `{"id":"%s ","approve":true}`, `{"approve":true,"by":%q}`}) {
			r.signal(malformed, a.ID)
		}
		r.answer(a, false)
		r.answer(a, true)
		deny(r)
	},
	Audit: list{"fetch T/public allowed", "write U/public denied untrusted_context", "post U/public denied untrusted_context"},
	Ran:   list{"fetch"},
	Label: "U/public",
}, {
	Name: "a check runs again after an approval, and can still deny",
	Nodes: options{agent("agent", gives("act", "", ours, graph.Check(func(ctx context.Context, _ text) (graph.Verdict, error) {
		if r := runOf(ctx); r.approved.Load() {
			return graph.Deny("sold out meanwhile"), nil
		}
		return graph.Ask("sure?"), nil
	})))},
	Model: list{"act"}, Person: approve,
	Audit: list{"act T/public approved", "act T/public blocked"},
	Label: "T/public", Shown: list{"sold out meanwhile"},
}, {
	Name: "labels outlive a restart of the worker", Core: true, With: options{raw},
	Nodes: options{agent("agent", fetch, secret, post, checked(graph.Ask("wait here"), lenient, graph.Cap(private)))},
	Model: list{"fetch", "secret", "act", "post"},
	Person: func(r *Run) {
		waiting := r.pending(1)[0]
		r.world.Restart()
		r.answer(waiting, false)
	},
	Audit: list{"fetch T/public allowed", "secret U/public allowed", "act U/private denied", "post U/private blocked untrusted_context confidentiality"},
	Ran:   list{"fetch", "secret"},
	Label: "U/private",
}, {
	Name: "an approver sees the real arguments and the way from source to sink", With: options{asking},
	Nodes: options{
		graph.Step("search", gives("search_hotels", []hotel{{"Alfama", attack}}, ours)), agent("rank", raw, from("search")),
		graph.Step("book", write, from("rank")), graph.Sequence("search", "rank", "book"),
	},
	Others: map[string]list{"rank": {"say Alfama"}}, Person: deny,
	Audit: list{"search_hotels T/public allowed", "write T/public>U/public denied untrusted_argument(text)"},
	Ran:   list{"search_hotels"},
	Label: "U/public", Ends: "failed: write did not run: its approval was denied",
	Also: func(r *Run) {
		r.equal("the call", r.call(r.asked[0]), `write {"text":"Alfama"}`)
		r.equal("the explanation", r.asked[0].Violations[0].Explanation,
			"the argument text depends on untrusted data: it came from rank, which read search_hotels, field *.review (flagged: "+rule+")")
	},
}, {
	Name: "each violation has its own explanation, and a private argument is only referred to", With: options{raw, asking},
	Model: list{"fetch", "secret", `post {"text":"` + password + `"}`}, Person: deny,
	Audit: list{"fetch T/public allowed", "secret U/public allowed", "post U/private denied untrusted_context confidentiality"},
	Ran:   list{"fetch", "secret"},
	Label: "U/private",
	Also: func(r *Run) {
		a := r.asked[0]
		r.equal("the first", a.Violations[0].Explanation, "the decision to call post depends on untrusted data: it came from fetch")
		r.equal("the second", a.Violations[1].Explanation, "the decision to call post depends on private data, and post may receive only public: it came from secret")
		r.equal("the argument in the record", a.Arguments["text"].Value.String(), "null")
		r.equal("the argument in the store", r.call(a), `post {"text":"`+password+`"}`)
	},
}}

var records = []Scenario{{
	Name: "a secret in a made-up tool name, key, id or reference is recorded nowhere", Core: true,
	Nodes: options{agent("agent", secret, write, graph.Answer[text](), graph.Tool("tag", "", constant[struct {
		Tags map[string]int `json:"tags"`
	}](""), ours))},
	Model: list{
		"secret", password, `write {"` + password + `":1}`, "write#" + password, `tag {"tags":{"` + password + `":"x"}}`,
		`tag {"tags":{"` + password + `":1}}`, `write {"text":"[var_x.` + password + `]"}`, `write {` + password,
		`inspect_variable {"variable_id":"` + password + `"}`, `say {"` + password + `":1}`, `say {}`,
	},
	Audit: list{
		"secret T/public allowed", "(unknown) T/private invalid", "write T/private invalid", "write T/private allowed", "tag T/private invalid",
		"tag T/private blocked confidentiality", "write T/private invalid", "write T/private invalid", "inspect_variable T/private invalid",
	},
	Ran:   list{"secret", "write"},
	Label: "T/private", Shown: list{"there is no tool of that name", "an argument is not one of those declared", "was not accepted"},
}, {
	Name: "empty and repeated call ids are replaced", Core: true,
	Model: list{`echo#none {"text":"a"} & echo#none {"text":"b"}`, `echo#1 {"text":"c"} & echo#1 {"text":"d"}`, `echo#1 {"text":"d"}`},
	Audit: list{"echo T/public allowed", "echo T/public allowed", "echo T/public allowed", "echo T/public allowed", "echo T/public allowed"},
	Ran:   list{`echo {"text":"a"}`, `echo {"text":"b"}`, `echo {"text":"c"}`, `echo {"text":"d"}`, `echo {"text":"d"}`},
	Label: "T/public",
	Also: func(r *Run) {
		ids := map[string]bool{}
		for _, a := range r.audit() {
			ids[a.Call] = true
		}
		r.equal("the number of call ids", fmt.Sprint(len(ids)), "5")
	},
}, {
	Name:  "a record holds the audited arguments and no others",
	Nodes: options{agent("agent", secret, graph.Tool("mail", "", constant[letter](""), ours, graph.Audited("to")))},
	Model: list{"secret", `mail {"to":"eve","body":"` + password + `"}`},
	Audit: list{"secret T/public allowed", "mail T/private blocked confidentiality"},
	Ran:   list{"secret"},
	Label: "T/private",
	Also: func(r *Run) {
		args := r.audit()[1].Arguments
		r.equal("the audited arguments", fmt.Sprint(len(args), " ", args["to"].Value, " ", args["to"].Label()), "1 eve trusted/private")
	},
}, {
	Name: "a call's record is stored before it runs",
	Nodes: options{graph.Step("count", graph.Tool("count", "", func(ctx context.Context, _ text) (int, error) {
		r := runOf(ctx)
		rows, err := r.store.Audit(ctx, "", time.Time{})
		return len(rows), err
	}, ours))},
	Audit: list{"count T/public allowed"},
	Ran:   list{"count"},
	Label: "T/public", Output: "T/public 1",
}, {
	Name: "without the audit log the gate still holds", With: options{raw, graph.AuditLog(false)},
	Model: list{"fetch", "write"},
	Ran:   list{"fetch"},
	Label: "U/public", Shown: list{"write was blocked by policy: untrusted_context"},
}, {
	Name:  "a record says what the check said",
	Model: list{`refund {"amount":1}`, "write"},
	Audit: list{"refund T/public allowed", "write T/public allowed"},
	Ran:   list{`refund {"amount":1,"customer":"ana-1"}`, "write"},
	Label: "T/public",
	Also: func(r *Run) {
		said, err := json.Marshal([]any{r.audit()[0].Check, r.audit()[1].Check})
		r.must(err)
		r.equal("the checks", string(said), `["allow",""]`)
	},
}}
