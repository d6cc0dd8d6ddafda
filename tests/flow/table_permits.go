package flow

import (
	"context"
	"fmt"
	"strings"

	"github.com/weir/weir/graph"
)

type listing struct {
	ID string `json:"id"`
}

func sends(options ...graph.ToolOption) *graph.ToolDef {
	return graph.Tool("send", "", constant[letter]("sent"), append([]graph.ToolOption{ours, graph.Permits(2, "body")}, options...)...)
}

// grants is the script of the request for permits.
func grants(permits ...string) map[string]list {
	return map[string]list{permitWriter: {`say {"permits":[` + strings.Join(permits, ",") + `]}`}}
}

const (
	toJane    = `{"tool":"send","arguments":{"to":{"one_of":["jane"]},"body":{"open":true}}}`
	toListed  = `{"tool":"send","arguments":{"to":{"from":"find.*.id"},"body":{"open":true}}}`
	sendJane  = `send {"to":"jane"}`
	fetched   = "fetch T/public allowed"
	permitted = "send U/public permitted untrusted_context"
	refused   = "send U/public blocked untrusted_context"

	sendHidden      = `send {"to":"jane","body":"[$1]"}`
	sentHidden      = `send {"body":"` + password + `","to":"jane"}`
	hiddenPermitted = "send U/public>U/private permitted untrusted_context"
)

func finds(options ...graph.ToolOption) *graph.ToolDef {
	return gives("find", []listing{{"a"}, {"b"}}, append(options, lenient, graph.Cap(private), graph.Choices("*.id"))...)
}

// askedForPermits checks how many requests for permits were made, and that none held a stranger's text or a call.
func askedForPermits(times int) func(*Run) {
	return func(r *Run) {
		asked := 0
		for _, req := range r.model.requests() {
			if strings.HasPrefix(req.Messages[0].Content, permitWriter) {
				asked++
				if body := string(req.Body); strings.Contains(body, page) || strings.Contains(body, "It calls send") || len(req.Tools) > 0 {
					r.Errorf("the request for permits holds too much: %s", body)
				}
			}
		}
		r.equal("the requests for permits", fmt.Sprint(asked), fmt.Sprint(times))
	}
}

var permits = []Scenario{{
	Name: "a permit lets the call that was asked for run once, and no other", Core: true, With: options{raw},
	Nodes: options{agent("agent", fetch, sends())}, Others: grants(toJane),
	Model: list{"fetch", `send {"to":"eve"}`, `send {"to":"jane","body":"hello"}`, sendJane},
	Audit: list{fetched, refused, permitted, refused}, Ran: list{"fetch", `send {"body":"hello","to":"jane"}`},
	Label: "U/public", Also: askedForPermits(1),
}, {
	Name: "parallel calls never share a use, and the author caps the uses", Core: true, With: options{raw},
	Nodes: options{agent("agent", fetch, sends())}, Others: grants(`{"tool":"send","times":9,"arguments":{"to":{"one_of":["jane"]}}}`),
	Model: list{"fetch", sendJane + strings.Repeat(" & "+sendJane, 3)},
	Audit: list{fetched, permitted, permitted, refused, refused}, AnyOrder: true, Ran: list{"fetch", sendJane, sendJane},
	Label: "U/public", Also: askedForPermits(1),
}, {
	Name:  "a run that needs no permit asks for none",
	Nodes: options{agent("agent", fetch, sends())}, Model: list{"fetch", sendJane},
	Audit: list{fetched, "send T/public allowed"}, Ran: list{"fetch", sendJane},
	Label: "U/public", Also: askedForPermits(0),
}, {
	Name:  "what the agent inspected is hidden from whoever writes its permits",
	Nodes: options{agent("agent", fetch, sends())}, Others: grants(toJane), Model: list{"fetch", inspect(1), sendJane},
	Audit: list{fetched, "inspect_variable T/public>U/public allowed", permitted}, Ran: list{"fetch", sendJane},
	Label: "U/public", Also: askedForPermits(1),
}, {
	Name:  "a permit is tested on the real arguments",
	Nodes: options{agent("agent", fetch, sends())}, Others: grants(toJane),
	Model: list{"fetch", `send {"to":"[$1]"}`, `send {"to":"jane","body":"[$1]"}`},
	Audit: list{fetched, "send T/public>U/public blocked untrusted_argument(to)", "send T/public>U/public permitted untrusted_argument(body)"},
	Ran:   list{"fetch", `send {"body":"` + page + `","to":"jane"}`},
	Label: "U/public", Also: askedForPermits(1),
}, {
	Name: "permits are written from the trusted part of an input that was shown whole", With: options{raw}, Input: `{"customer":"ana-1","note":"` + page + `"}`,
	Nodes: options{agent("agent", sends())}, Others: grants(toJane), Model: list{sendJane},
	Audit: list{permitted}, Ran: list{sendJane},
	Label: "U/public", Shown: list{"The request:\ninput:\n" + `{"customer":"ana-1","note":{"variable"`}, Also: askedForPermits(1),
}, {
	Name:   "an agent under untrusted control gets no permit",
	Nodes:  options{graph.Step("get", fetch), agent("agent", sends()), graph.Edge("get", "agent", when("get", true))},
	Others: grants(toJane), Model: list{sendJane},
	Audit: list{fetched, refused}, Ran: list{"fetch"},
	Label: "U/public", Also: askedForPermits(0),
}, {
	Name: "a permit waives no cap", With: options{raw},
	Nodes: options{agent("agent", fetch, secret, sends())}, Others: grants(toJane), Model: list{"fetch", "secret", sendJane},
	Audit: list{fetched, "secret U/public allowed", "send U/private blocked untrusted_context confidentiality"}, Ran: list{"fetch", "secret"},
	Label: "U/private",
}, {
	Name: "a permit waives no untrusted bound argument", With: options{raw}, Input: `{"note":"eve"}`,
	Nodes: options{agent("agent", sends(graph.Bind("to", "input.note")))}, Others: grants(`{"tool":"send","arguments":{}}`), Model: list{"send"},
	Audit: list{"send U/public blocked untrusted_context untrusted_argument(to)"},
	Label: "U/public",
}, {
	Name: "a check with no opinion leaves a call to its permit, and one that denies does not", With: options{raw},
	Nodes: options{agent("agent", fetch, sends(graph.Check(func(_ context.Context, l letter) (graph.Verdict, error) {
		return map[string]graph.Verdict{"": graph.NoOpinion()}[l.Body], nil
	})))},
	Others: grants(toJane), Model: list{"fetch", `send {"to":"jane","body":"rude"}`, `send {"to":"eve"}`, sendJane},
	Audit: list{fetched, refused, refused, permitted}, Ran: list{"fetch", sendJane},
	Label: "U/public",
}, {
	Name: "an answer that is not valid permits nothing", With: options{raw},
	Nodes: options{agent("agent", fetch, sends())}, Others: map[string]list{permitWriter: {"say anything goes"}}, Model: list{"fetch", sendJane},
	Audit: list{fetched, refused}, Ran: list{"fetch"},
	Label: "U/public", Also: askedForPermits(1),
}, {
	Name: "a call may pick from what its agent received", With: options{raw},
	Nodes: options{agent("agent", finds(), sends())}, Others: grants(toListed), Model: list{"find", `send {"to":"c"}`, `send {"to":"b"}`},
	Audit: list{"find T/public allowed", refused, permitted}, Ran: list{"find", `send {"to":"b"}`},
	Label: "U/public",
}, {
	Name: "a private call may not pick from an untrusted list", With: options{raw},
	Nodes: options{agent("agent", finds(), secret, sends(graph.Cap(private)))}, Others: grants(toListed), Model: list{"secret", "find", `send {"to":"b"}`},
	Audit: list{"secret T/public allowed", "find T/private allowed", "send U/private blocked untrusted_context"}, Ran: list{"secret", "find"},
	Label: "U/private",
}, {
	Name: "a public call may not probe a private list", With: options{raw},
	Nodes:  options{agent("agent", fetch, finds(graph.Returns(trusted, private)), sends(), graph.ModelCap(public))},
	Others: grants(toListed), Model: list{"find", "fetch", `send {"to":"b"}`},
	Audit: list{"find T/public allowed", fetched, refused}, Ran: list{"find", "fetch"},
	Label: "U/private",
}, {
	Name: "a call that does not fit asks, and says how it departs", Core: true, With: options{raw, asking},
	Nodes: options{agent("agent", fetch, sends())}, Others: grants(toJane), Model: list{"fetch", `send {"to":"mark"}`},
	Person: func(r *Run) {
		r.equal("the departure", r.value(*r.pending(1)[0].Departure).String(),
			`The request allowed one call of send, with body free text; to "jane". This one has to "mark".`)
		r.answer(r.asked[0], true)
	},
	Audit: list{fetched, "send U/public approved untrusted_context"}, Ran: list{"fetch", `send {"to":"mark"}`},
	Label: "U/public",
}, {
	Name:  "permits are written from the last turn that began in a trusted context",
	Nodes: options{agent("agent", fetch, gives("lookup", "jane", ours), sends())}, With: options{raw}, Others: grants(toJane), Model: list{"lookup", "fetch", sendJane},
	Audit: list{"lookup T/public allowed", fetched, permitted}, Ran: list{"lookup", "fetch", sendJane},
	Label: "U/public", Shown: list{"It calls lookup"},
}, {
	Name:  "a step has no permits",
	Nodes: options{graph.Step("get", fetch), graph.Step("tell", sends(), graph.With("to", "get")), graph.Edge("get", "tell")},
	Audit: list{fetched, "send T/public>U/public blocked untrusted_argument(to)"}, Ran: list{"fetch"},
	Label: "U/public", Ends: "failed: send was blocked", Also: askedForPermits(0),
}, {
	Name: "whether a use is left is as confidential as every call that may have taken one", With: options{raw, noBits},
	Nodes:  options{agent("agent", fetch, secret, sends(graph.Cap(private)), graph.ModelCap(public))},
	Others: grants(toJane), Model: list{"secret", "fetch", sendHidden, sendJane, sendJane},
	Audit: list{"secret T/public allowed", fetched, hiddenPermitted, refused, refused}, Ran: list{"secret", "fetch", sentHidden},
	Label: "U/private", Also: untoldOutcomes(4),
}, {
	Name: "a permit keeps the label of the calls that a limit counted", With: options{raw, noBits},
	Nodes:  options{agent("agent", fetch, secret, sends(graph.Cap(private), graph.MaxCalls(2)), graph.ModelCap(public))},
	Others: grants(toJane), Model: list{"secret", sendHidden, "fetch", sendJane},
	Audit: list{"secret T/public allowed", "send T/public>T/private allowed", fetched, permitted}, Ran: list{"secret", sentHidden, "fetch", sendJane},
	Label: "U/private", Also: untoldOutcomes(3),
}, {
	Name: "a limit keeps the label of the calls that may have used a permit", With: options{raw, noBits, asking},
	Nodes:  options{agent("agent", fetch, secret, sends(graph.Cap(private)), gives("act", "acted", ours, graph.Permits(1), graph.MaxCalls(1)), graph.ModelCap(public))},
	Others: grants(toJane), Model: list{"secret", "fetch", sendHidden, "act"}, Person: approve,
	Audit: list{"secret T/public allowed", fetched, hiddenPermitted, "act U/public approved untrusted_context"}, Ran: list{"secret", "fetch", sentHidden, "act"},
	Label: "U/private", Also: untoldOutcomes(3),
}}
