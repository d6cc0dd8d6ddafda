package flow

import (
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
)

var (
	askUser        = graph.AskUser(time.Second)
	cardOfCustomer = graph.InputReaders("card", "input.customer")
	asksAndReplies = options{agent("agent", from("input.customer"), graph.AskUser(time.Hour), reply)}
	askThenReply   = list{`ask_user {"question":"Which?"}`, replies("ana-1")}
)

// paid returns a node that waits for a payment, and one that writes down its customer.
func paid(timeout time.Duration, declared ...graph.ToolOption) options {
	return options{graph.Wait[payment]("wait", "paid", timeout, declared...), graph.Step("save", write, from("wait.customer")), graph.Edge("wait", "save")}
}

// waiting waits until the run has one wait, and returns it.
func (r *Run) waiting() wire.Wait {
	r.Helper()
	if !r.world.Await(func() bool { return len(r.record().Waits) == 1 && r.record().Status == wire.Waiting }) {
		r.Fatalf("the run does not wait: %+v", r.outcome())
	}
	return r.record().Waits[0]
}

func (r *Run) event(id, value string) {
	r.world.Signal(wire.EventSignal, fmt.Appendf(nil, `{"name":"paid","id":%q,"value":%s}`, id, value))
}

func answers(question, answer string) func(*Run) {
	return func(r *Run) {
		w := r.waiting()
		r.equal("the question", r.value(*w.Question).String(), question)
		for _, id := range (list{"another", w.ID}) {
			r.world.Signal(wire.AnswerSignal, fmt.Appendf(nil, `{"id":%q,"value":"%s for %[1]s"}`, id, answer))
		}
	}
}

const (
	byAna = `{"customer":"ana","amount":1}`
	byRui = `{"customer":"rui","amount":1}`
)

// pageReader is an agent, as a tool, that reads a page.
func pageReader(more ...graph.AgentOption) *graph.ToolDef {
	return graph.AgentTool[text]("reader", "", "reader", append(more, raw, fetch, write)...)
}

var waits = []Scenario{{
	Name: "an event is labelled as declared, and one that does not fit is ignored", Core: true, Nodes: paid(time.Hour, ours),
	Person: func(r *Run) { r.waiting(); r.event("1", `{"customer":7}`); r.event("2", byAna) },
	Audit:  list{"wait T/public allowed", "write T/public allowed"}, Ran: list{`write {"text":"ana"}`},
	Label: "T/public",
}, {
	Name: "an event is untrusted by default", With: options{graph.Defaults(trusted, public)}, Nodes: paid(time.Hour),
	Person: func(r *Run) { r.event("", byAna) },
	Audit:  list{"wait T/public allowed", "write T/public>U/public blocked untrusted_argument(text)"},
	Label:  "U/public", Ends: writeBlocked,
}, {
	Name: "an event that is early is kept, and a repeat counts once", Core: true,
	Nodes: append(paid(time.Hour, ours), graph.Loop("save", "wait", 2)),
	Person: func(r *Run) {
		r.event("1", byAna)
		r.event("1", byAna)
		r.waiting()
		r.event("1", byAna)
		r.event("2", byRui)
	},
	Audit: list{"wait T/public allowed", "write T/public allowed", "wait T/public allowed", "write T/public allowed"},
	Ran:   list{`write {"text":"ana"}`, `write {"text":"rui"}`},
	Label: "T/public",
}, {
	Name: "a timeout takes the error path", Core: true,
	Nodes: append(paid(10*time.Millisecond), graph.Step("late", post), graph.OnError("wait", "late")),
	Audit: list{"wait T/public allowed", "post T/public allowed"}, Ran: list{"post"},
	Label: "U/public",
}, {
	Name: "a sleep of a fixed length controls nothing", Core: true,
	Nodes: options{graph.Sleep("nap", 10*time.Millisecond), graph.Step("save", write), graph.Edge("nap", "save")},
	Audit: list{"nap T/public allowed", "write T/public allowed"}, Ran: list{"write"},
	Label: "T/public",
}, {
	Name: "what chose the end of a sleep controls what follows", Input: `{"note":"2020-01-31T09:00:00Z"}`,
	Nodes: options{graph.SleepUntil("nap", "input.note"), graph.Step("save", write), graph.Edge("nap", "save")},
	Audit: list{"nap T/public>U/public allowed", "write U/public blocked untrusted_context"},
	Label: "U/public", Ends: writeBlocked,
}, {
	Name: "a private time stays out of history", Input: `{"card":"2020-01-31T09:00:00Z"}`,
	Nodes: options{graph.SleepUntil("nap", "input.card")},
	Audit: list{"nap T/public>T/private blocked confidentiality(until)"},
	Label: "T/private", Ends: "failed: nap was blocked",
	Also: func(r *Run) {
		r.equal("that history has the time", fmt.Sprint(strings.Contains(r.world.History(), `"until":"2020`)), "false")
	},
}, {
	Name: "an answer is labelled as all of the input is", Core: true, With: options{raw},
	Nodes: options{agent("agent", graph.AskUser(time.Hour), write)},
	Model: list{`ask_user {"question":"Which?"}`, "write"}, Person: answers("Which?", "the first"),
	Audit: list{"ask_user T/public allowed", "write U/private blocked untrusted_context"},
	Label: "U/private", Shown: list{"the first for "}, Unseen: list{"for another"},
}, {
	Name: "an answer has the readers of the input", With: options{raw, cardOfCustomer},
	Nodes: asksAndReplies, Model: askThenReply, Person: answers("Which?", "the first"),
	Audit: list{"ask_user T/public allowed", "reply U/private+readers allowed"}, Ran: list{replies("ana-1")},
	Label: "U/private+readers",
}, {
	Name: "an answer has no readers if a private part of the input names none", With: options{raw, graph.InputReaders("city", "input.customer")},
	Nodes: asksAndReplies, Model: askThenReply, Person: answers("Which?", "the first"),
	Audit: list{"ask_user T/public allowed", "reply U/private+readers blocked confidentiality readers"},
	Label: "U/private+readers",
}, {
	Name: "an answer does not go to the reader of just one item of the input", Input: `{"customer":"ana-1","ours":["ana-1","rui-1"]}`,
	With:  options{raw, cardOfCustomer, graph.InputReaders("ours.*", "")},
	Nodes: asksAndReplies, Model: askThenReply, Person: answers("Which?", "the first"),
	Audit: list{"ask_user T/public allowed", "reply U/private+readers blocked confidentiality readers"},
	Label: "U/private+readers",
}, {
	Name: "a question that nobody answers is an error to the agent", With: options{raw},
	Nodes: options{agent("agent", askUser)}, Model: list{`ask_user {"question":"Which?"}`},
	Audit: list{"ask_user T/public allowed"},
	Label: "U/private", Shown: list{"ask_user timed out"},
}, {
	Name: "an agent as a tool reads a page, and its caller stays trusted", Core: true,
	Nodes: options{agent("agent", pageReader(), post, mail)},
	Model: list{`reader {"text":"look it up"}`, "post", `mail {"to":"a","body":"[$1]"}`}, Others: map[string]list{"reader": {"fetch", "write", "say a summary"}},
	Audit: list{"reader T/public allowed", fetched, "write U/public blocked untrusted_context", "post T/public allowed", "mail T/public>U/public allowed"},
	Ran:   list{"fetch", "post", `mail {"body":"a summary","to":"a"}`},
	Label: "U/public", Output: `T/public "done"`, Shown: list{"text:\nlook it up", hidden(1, "U/public", "reader")},
}, {
	Name: "an agent as a tool starts at the call's label, and then gets no permit", With: options{raw},
	Nodes: options{agent("agent", fetch, pageReader(sends()))},
	Model: list{"fetch", "reader"}, Others: map[string]list{"reader": {sendJane}, permitWriter: grants(toJane)[permitWriter]},
	Audit: list{fetched, "reader U/public allowed", refused}, Ran: list{"fetch"},
	Label: "U/public", Also: askedForPermits(0),
}, {
	Name: "two calls of one agent each have their effects, and read what their caller can", Core: true,
	Nodes: options{agent("agent", pageReader(refund))},
	Model: list{"reader & reader"}, Others: map[string]list{"reader": {`refund {"amount":1}`}},
	Audit: list{"reader T/public allowed", "reader T/public allowed", "refund T/public allowed", "refund T/public allowed"}, AnyOrder: true,
	Ran:   list{`refund {"amount":1,"customer":"ana-1"}`, `refund {"amount":1,"customer":"ana-1"}`},
	Label: "T/public",
}, {
	Name: "an inner agent's call waits for a person", Core: true, With: options{asking},
	Nodes: options{graph.Step("read", pageReader())}, Others: map[string]list{"reader": {"fetch", "write"}}, Person: approve,
	Audit: list{"reader T/public allowed", fetched, "write U/public approved untrusted_context"}, Ran: list{"fetch", "write"},
	Label: "U/public", Output: `U/public "done"`,
}}
