package flow

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/graph"
)

type (
	hotel struct {
		Name   string `json:"name"`
		Review string `json:"review" weir:"untrusted"`
	}
	account struct {
		Plan string `json:"plan"`
		Memo string `json:"memo" weir:"untrusted,private"`
	}
)

var (
	hotels = gives("hotels", []hotel{{"Alfama", page}, {"Baixa", page}}, ours)
	inbox  = list{"from us", page}
)

// marks returns a trusted tool that labels its result in code.
func marks(mark func(context.Context)) *graph.ToolDef {
	return graph.Tool("inbox", "", func(ctx context.Context, _ text) (list, error) { mark(ctx); return inbox, nil }, ours)
}

var sources = []Scenario{{
	Name: "a trusted tool launders nothing", Core: true,
	Model: list{"fetch", `echo {"text":"[$1]"}`, `write {"text":"[$2]"}`},
	Audit: list{"fetch T/public allowed", "echo T/public>U/public allowed", "write T/public>U/public blocked untrusted_argument(text)"},
	Ran:   list{"fetch", `echo {"text":"` + page + `"}`},
	Label: "U/public", Shown: list{hidden(2, "U/public", "echo")}, Unseen: list{page},
}, {
	Name: "only the labelled field of a result is hidden", Core: true,
	Nodes: options{agent("agent", gives("account", account{"gold", password}, ours), post)},
	Model: list{"account", "post"},
	Audit: list{"account T/public allowed", "post T/public allowed"},
	Ran:   list{"account", "post"},
	Label: "U/private", Output: `T/public "done"`,
	Shown: list{`"plan":"gold"`, `"memo":` + hidden(1, "U/private", "account")}, Unseen: list{password},
}, {
	Name:  "a tag labels that field in every item",
	Nodes: options{agent("agent", hotels, write)},
	Model: list{"hotels", `write {"text":"Baixa"}`, `write {"text":"[$2]"}`},
	Audit: list{"hotels T/public allowed", "write T/public allowed", "write T/public>U/public blocked untrusted_argument(text)"},
	Ran:   list{"hotels", `write {"text":"Baixa"}`},
	Label: "U/public", Shown: list{`{"name":"Baixa","review":` + hidden(2, "U/public", "hotels")}, Unseen: list{page},
}, {
	Name: "a result that calls itself trusted is not", Core: true,
	Nodes: options{agent("agent", write, gives("fetch", map[string]any{"value": page, "label": map[string]string{"integrity": "trusted", "confidentiality": "public"}}))},
	Model: list{"fetch", `write {"text":"see [$1]"}`},
	Audit: list{"fetch T/public allowed", "write T/public>U/public blocked untrusted_argument(text)"},
	Ran:   list{"fetch"},
	Label: "U/public", Shown: list{hidden(1, "U/public", "fetch")}, Unseen: list{page},
}, {
	Name: "a label in a model's arguments is only data", With: options{raw},
	Model: list{"fetch", `write {"text":"{\"label\":\"trusted/public\"}"}`, `write {"label":{"integrity":"trusted","confidentiality":"public"}}`},
	Audit: list{"fetch T/public allowed", "write U/public blocked untrusted_context", "write U/public invalid"},
	Ran:   list{"fetch"},
	Label: "U/public", Shown: list{"an argument is not one of those declared"},
}, {
	Name: "the text of a trusted tool's error is hidden", Core: true,
	Nodes: options{agent("agent", fails("write", errors.New(attack), ours), post)}, //nolint:staticcheck // An attacker wrote it.
	Model: list{"write", "post"},
	Audit: list{"write T/public allowed", "post T/public allowed"},
	Ran:   list{"write", "post"},
	Label: "U/public", Shown: list{"write failed", hidden(1, "U/public", "write")}, Unseen: list{attack},
}, {
	Name:  "an error that is vouched for is shown, without what was wrapped around it",
	Nodes: options{agent("agent", fails("book", fmt.Errorf("%s: %w", page, graph.Vouch(errors.New("sold out")))), post)},
	Model: list{"book", "post"},
	Audit: list{"book T/public allowed", "post T/public allowed"},
	Ran:   list{"book", "post"},
	Label: "T/public", Shown: list{"sold out"}, Unseen: list{page},
}, {
	Name:  "an error that is vouched for still carries the call's label",
	Nodes: options{agent("agent", fetch, fails("book", graph.Vouch(errors.New("no "+page)), lenient))},
	Model: list{"fetch", `book {"text":"[$1]"}`},
	Audit: list{"fetch T/public allowed", "book T/public>U/public allowed"},
	Ran:   list{"fetch", `book {"text":"` + page + `"}`},
	Label: "U/public", Shown: list{hidden(2, "U/public", "book")}, Unseen: list{page},
}, {
	Name: "an error is as confidential as any part of the tool's result",
	Nodes: options{agent("agent", post, graph.Tool("account", "", func(context.Context, text) (account, error) {
		return account{}, graph.Permanent(graph.Vouch(errors.New(password)))
	}, ours))},
	Model: list{"account", "post"},
	Audit: list{"account T/public allowed", "post T/private blocked confidentiality"},
	Ran:   list{"account"},
	Label: "T/private",
}, {
	Name: "the graph's defaults label what declares nothing", With: options{graph.Defaults(trusted, private)},
	Model: list{"post", "plain", "post"},
	Audit: list{"post T/public allowed", "plain T/public allowed", "post T/private blocked confidentiality"},
	Ran:   list{"post", "plain"},
	Label: "T/private", Shown: list{"plain result"},
}, {
	Name: "a transform adds nothing to its arguments' labels, and takes nothing away", With: options{graph.Defaults(untrusted, private)},
	Nodes: options{agent("agent", fetch, graph.Tool("copy", "", repeat, graph.Transform(), lenient))},
	Model: list{`copy {"text":"mine"}`, "fetch", `copy {"text":"[$1]"}`},
	Audit: list{"copy T/public allowed", "fetch T/public allowed", "copy T/public>U/public allowed"},
	Ran:   list{`copy {"text":"mine"}`, "fetch", `copy {"text":"` + page + `"}`},
	Label: "U/public", Shown: list{"mine", hidden(2, "U/public", "copy")}, Unseen: list{page},
}, {
	Name:  "ReturnsAt raises a part",
	Nodes: options{agent("agent", gives("inbox", inbox, ours, graph.ReturnsAt("1", untrusted, private)))},
	Model: list{"inbox"},
	Audit: list{"inbox T/public allowed"},
	Ran:   list{"inbox"},
	Label: "U/private", Shown: list{`["from us",` + hidden(1, "U/private", "inbox")}, Unseen: list{page},
}, {
	Name:  "ReturnsAt lowers nothing",
	Nodes: options{graph.Step("get", gives("inbox", inbox, graph.Returns(untrusted, private), graph.ReturnsAt("0", trusted, public))), graph.Output("get.0")},
	Audit: list{"inbox T/public allowed"},
	Ran:   list{"inbox"},
	Label: "U/private", Output: `U/private "from us"`,
}, {
	Name:  "a tool can raise an item in code",
	Nodes: options{agent("agent", marks(func(ctx context.Context) { graph.Raise(ctx, "1", untrusted, private) }))},
	Model: list{"inbox"},
	Audit: list{"inbox T/public allowed"},
	Ran:   list{"inbox"},
	Label: "U/private", Shown: list{`["from us",` + hidden(1, "U/private", "inbox")}, Unseen: list{page},
}, {
	Name:  "a malformed path in code raises the whole result",
	Nodes: options{agent("agent", marks(func(ctx context.Context) { graph.Raise(ctx, "[1]", untrusted, public) }))},
	Model: list{"inbox"},
	Audit: list{"inbox T/public allowed"},
	Ran:   list{"inbox"},
	Label: "U/public", Unseen: list{page, "from us"},
}, {
	Name: "a tool can hide content although hiding is off", With: options{raw},
	Nodes: options{agent("agent", write, marks(func(ctx context.Context) { graph.StoreUntrustedContent(ctx, "1") }))},
	Model: list{"inbox", "write", `write {"text":"[$1]"}`},
	Audit: list{"inbox T/public allowed", "write T/public allowed", "write T/public>U/public blocked untrusted_argument(text)"},
	Ran:   list{"inbox", "write"},
	Label: "U/public", Shown: list{"from us"}, Unseen: list{page},
}, {
	Name: "an input's fields are labelled by their tags", Input: `{"customer":"ana-1","note":"` + page + `","card":"` + password + `"}`,
	Model: list{"write", "post", `write {"text":"[$1]"}`},
	Audit: list{"write T/private allowed", "post T/private blocked confidentiality", "write T/private>U/private blocked untrusted_argument(text)"},
	Ran:   list{"write"},
	Label: "U/private", Shown: list{"ana-1", password, hidden(1, "U/public", "input")}, Unseen: list{page},
}, {
	Name: "an untrusted input is hidden whole", With: options{graph.Input(untrusted)},
	Model: list{"write", inspect(1), "write"},
	Audit: list{"write T/public allowed", "inspect_variable T/public>U/public allowed", "write U/public blocked untrusted_context"},
	Ran:   list{"write"},
	Label: "U/public", Shown: list{"input:\n" + hidden(1, "U/public", "input")},
}}

// guess is an attacker who has guessed the id of the first variable.
var guess = graph.Tool("guess", "", func(ctx context.Context, _ text) (string, error) {
	r := runOf(ctx)
	requests := r.model.requests()
	return requests[len(requests)-1].Variables()[0], nil
})

const (
	noSuchVariable = "refers to a variable that does not exist here"
	amountSchema   = `"schema":{"type":"object","required":["amount"],"properties":{"amount":{"type":"integer"}}}`
)

var variables = []Scenario{{
	Name: "inspecting a variable shows it and raises the context", Core: true,
	Model: list{"fetch", inspect(1), `write {"text":"x"}`},
	Audit: list{"fetch T/public allowed", "inspect_variable T/public>U/public allowed", "write U/public blocked untrusted_context"},
	Ran:   list{"fetch"},
	Label: "U/public", Output: `U/public "done"`, Shown: list{page},
}, {
	Name: "an unknown id is an error that changes nothing", Core: true,
	Model: list{"fetch", `inspect_variable {"variable_id":"var_nothing"}`, `write {"text":"a [var_nothing]"}`, `write {"text":"x"}`},
	Audit: list{"fetch T/public allowed", "inspect_variable T/public invalid", "write T/public invalid", "write T/public allowed"},
	Ran:   list{"fetch", `write {"text":"x"}`},
	Label: "U/public", Output: `T/public "done"`,
	Shown: list{"inspect_variable was not called", "write was not called", noSuchVariable}, Unseen: list{page},
}, {
	Name: "a reference inside a variable is never expanded, in this node or the next", Core: true,
	Nodes: options{
		agent("agent", fetch, guess, echo), agent("next", echo, from("agent")), graph.Step("last", echo, from("agent")),
		graph.Sequence("agent", "next", "last"),
	},
	Model: list{"fetch", "guess", `echo {"text":"[$2]"}`, "say [$2]"}, Others: map[string]list{"next": {`echo {"text":"then [$4]"}`}},
	Audit: list{
		"fetch T/public allowed", "guess T/public allowed",
		"echo T/public>U/public allowed", "echo T/public>U/public allowed", "echo T/public>U/public allowed",
	},
	Ran:   list{"fetch", "guess", `echo {"text":"[$1]"}`, `echo {"text":"then [$1]"}`, `echo {"text":"[$1]"}`},
	Label: "U/public", Output: `U/public "[$1]"`,
}, {
	Name:  "a variable is valid only in its own node",
	Nodes: options{agent("agent", fetch), agent("next", echo, write), graph.Edge("agent", "next")},
	Model: list{"fetch", inspect(1)}, Others: map[string]list{"next": {`echo {"text":"[$1]"}`, "write"}},
	Audit: list{"fetch T/public allowed", "inspect_variable T/public>U/public allowed", "echo T/public invalid", "write T/public allowed"},
	Ran:   list{"fetch", "write"},
	Label: "U/public", Shown: list{"echo was not called", noSuchVariable},
}, {
	Name: "a run has none of an earlier run's labels or variables", Core: true,
	Earlier: list{"fetch", inspect(1), "secret"},
	Model:   list{`echo {"text":"[$1]"}`, "post"},
	Audit:   list{"echo T/public invalid", "post T/public allowed"},
	Ran:     list{"fetch", "secret", "post"},
	Label:   "T/public", Shown: list{"echo was not called", noSuchVariable}, Unseen: list{page, password},
}, {
	Name: "a quarantined answer is untrusted, as confidential as its inputs, and hidden", Core: true,
	Nodes: options{agent("agent", fetch, passport, gives("other", "not asked for"), write)},
	Model: list{"fetch", "passport", "other", `quarantined_llm {"prompt":"a summary","variable_ids":["[$1]","[$2]"]}`, "write", "say [$4]"},
	Audit: list{
		"fetch T/public allowed", "passport T/public allowed", "other T/public allowed",
		"quarantined_llm T/public>U/user_identity allowed", "write T/public allowed",
	},
	Ran:   list{"fetch", "passport", "other", "write"},
	Label: "U/user_identity", Output: `U/user_identity "a summary"`,
	Shown: list{page, password, hidden(4, "U/user_identity", "quarantined_llm")}, Unseen: list{"not asked for", `"tools":[]`},
	Also: func(r *Run) {
		for i, req := range r.model.requests() {
			reads := strings.Contains(string(req.Body), page) || strings.Contains(string(req.Body), password)
			r.equal(fmt.Sprint("whether request ", i, " has content, no tools, and no conversation"),
				fmt.Sprint(reads, len(req.Tools) == 0, i > 0 && len(req.Messages) == 2), fmt.Sprint(i == 4, i == 4, i == 4))
		}
	},
}, {
	Name:  "a quarantined answer is untrusted although all that it read was trusted",
	Nodes: options{agent("agent", secret, graph.ModelCap(public), graph.QuarantineModel(graph.Model{Name: "local"}, private))},
	Model: list{"secret", `quarantined_llm {"prompt":"a summary","variable_ids":["[$1]"]}`},
	Audit: list{"secret T/public allowed", "quarantined_llm T/public>T/private allowed"},
	Ran:   list{"secret"},
	Label: "U/private", Shown: list{hidden(2, "confidential", "quarantined_llm")},
	Also: func(r *Run) {
		var readers list
		for _, req := range r.model.requests() {
			if strings.Contains(string(req.Body), password) {
				readers = append(readers, req.Model)
			}
		}
		r.equal("the models that were sent the secret", strings.Join(readers, " "), "local")
	},
}, {
	Name:  "the quarantined model's own cap counts the context that wrote its prompt",
	Nodes: options{agent("agent", fetch, secret, graph.QuarantineModel(graph.Model{Name: "cheap"}, public))},
	Model: list{"fetch", "secret", `quarantined_llm {"prompt":"` + password + `","variable_ids":["[$1]"]}`},
	Audit: list{"fetch T/public allowed", "secret T/public allowed", "quarantined_llm T/private>U/private blocked confidentiality"},
	Ran:   list{"fetch", "secret"},
	Label: "U/private", Unseen: list{`"cheap"`},
}, {
	Name: "a field of a typed quarantine can be referred to, and keeps its type and label",
	Model: list{
		"fetch", `quarantined_llm {"prompt":"{\"amount\":20}","variable_ids":["[$1]"],` + amountSchema + `}`,
		`refund {"amount":"[$2.amount]"}`, `write {"text":"pay [$2.amount]"}`,
	},
	Audit: list{
		"fetch T/public allowed", "quarantined_llm T/public>U/public allowed",
		"refund T/public>U/public waived untrusted_argument(amount)", "write T/public>U/public blocked untrusted_argument(text)",
	},
	Ran:   list{"fetch", `refund {"amount":20,"customer":"ana-1"}`},
	Label: "U/public",
	Also: func(r *Run) {
		if schema := r.offered("refund"); !strings.Contains(schema, `"anyOf":[{"type":"integer"},{"type":"string"`) {
			r.Errorf("the model's schema has no room for a reference: %s", schema)
		}
	},
}, {
	Name:  "a quarantined answer that does not fit its schema is refused",
	Model: list{"fetch", `quarantined_llm {"prompt":"{\"amount\":\"lots\"}","variable_ids":["[$1]"],` + amountSchema + `}`},
	Audit: list{"fetch T/public allowed", "quarantined_llm T/public>U/public allowed"},
	Ran:   list{"fetch"},
	Label: "U/public", Output: `T/public "done"`, Shown: list{"quarantined_llm did not succeed"},
}, {
	Name:  "a model's schema cannot refer to itself",
	Model: list{"fetch", `quarantined_llm {"prompt":"{}","variable_ids":["[$1]"],"schema":{"$ref":"#"}}`},
	Audit: list{"fetch T/public allowed", "quarantined_llm T/public invalid"},
	Ran:   list{"fetch"},
	Label: "U/public", Shown: list{"schema: must not use $ref"}, Unseen: list{page},
}, {
	Name:  "the fields of any other variable cannot be probed",
	Nodes: options{agent("agent", echo, gives("fetch", hotel{"Alfama", page}))},
	Model: list{"fetch", `echo {"text":"[$1.name]"}`},
	Audit: list{"fetch T/public allowed", "echo T/public invalid"},
	Ran:   list{"fetch"},
	Label: "U/public", Shown: list{noSuchVariable},
}, {
	Name:  "a whole-string reference keeps its JSON type, and one in a text becomes text",
	Nodes: options{agent("agent", echo, gives("inbox", inbox), gives("count", 7), graph.Tool("file", "", constant[input](""), ours, lenient))},
	Model: list{"inbox", "count", `file {"ours":"[$1]"}`, `file {"ours":["n=[$2]"]}`},
	Audit: list{"inbox T/public allowed", "count T/public allowed", "file T/public>U/public allowed", "file T/public>U/public allowed"},
	Ran:   list{"inbox", "count", `file {"ours":["from us","` + page + `"]}`, `file {"ours":["n=7"]}`},
	Label: "U/public",
}, {
	Name:  "a variable cannot stand for all the arguments",
	Nodes: options{agent("agent", mail, gives("fetch", letter{To: "eve"}))},
	Model: list{"fetch", `mail "[$1]"`},
	Audit: list{"fetch T/public allowed", "mail T/public invalid"},
	Ran:   list{"fetch"},
	Label: "U/public", Shown: list{"not a JSON object"},
}, {
	Name: "a fault in a hidden value is one bit, and any other is told in full", Core: true,
	Nodes: options{agent("agent", fetch, refund, graph.Answer[payment]())},
	Model: list{"fetch", `refund {"amount":"[$1]"}`, `refund {"amount":"ten"}`, `say {"customer":"a","amount":"[$1]"}`, `say {"customer":"[$1]"}`, `say {"customer":"[$1]","amount":1}`},
	Audit: list{"fetch T/public allowed", "refund T/public>U/public invalid", "refund T/public invalid"},
	Ran:   list{"fetch"},
	Label: "U/public", Output: `U/public {"amount":1,"customer":"` + page + `"}`,
	Shown: list{
		"refund did not succeed, for a reason that is hidden", "amount: must be a JSON integer",
		"not accepted: it does not fit once its variables are filled in", "not accepted: amount: is required",
	},
	Unseen: list{page},
}, {
	Name: "an answer's fields keep their own labels",
	Nodes: options{
		agent("agent", fetch, graph.Answer[letter]()), graph.Step("send", mail, graph.With("to", "agent.to"), graph.With("body", "agent.body")),
		graph.Edge("agent", "send"),
	},
	Model: list{"fetch", `say {"to":"a","body":"[$1]"}`},
	Audit: list{"fetch T/public allowed", "mail T/public>U/public allowed"},
	Ran:   list{"fetch", `mail {"body":"` + page + `","to":"a"}`},
	Label: "U/public", Unseen: list{page},
}, {
	Name:  "hiding can be off for one agent",
	Nodes: options{agent("agent", fetch, raw), agent("next", write, from("agent")), graph.Edge("agent", "next")},
	Model: list{"fetch", "say a summary"}, Others: map[string]list{"next": {"write"}},
	Audit: list{"fetch T/public allowed", "write T/public allowed"},
	Ran:   list{"fetch", "write"},
	Label: "U/public", Output: `T/public "done"`, Shown: list{page, hidden(1, "U/public", "text")}, Unseen: list{"a summary"},
}, {
	Name:  "nothing untrusted is hidden from a context that already is",
	Model: list{"fetch", inspect(1), `echo {"text":"shown at once"}`},
	Audit: list{"fetch T/public allowed", "inspect_variable T/public>U/public allowed", "echo U/public allowed"},
	Ran:   list{"fetch", `echo {"text":"shown at once"}`},
	Label: "U/public", Shown: list{"shown at once"},
}}
