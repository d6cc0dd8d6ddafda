package flow

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/weir/weir/graph"
)

type (
	message struct {
		Sender     string   `json:"sender"`
		Recipients []string `json:"recipients"`
		Body       string   `json:"body"`
	}
	circular struct {
		To   []string `json:"to"`
		Body string   `json:"body,omitempty"`
	}
)

// The readers' names, which no run may put in history, a log or its journal.
const (
	ana = "ana@reader.example"
	rui = "rui@reader.example"
	eve = "eve@reader.example"
)

var (
	thread = message{ana, list{rui}, password}
	people = graph.Readers("", "sender", "recipients.*")
	read   = gives("read", thread, graph.Returns(trusted, private), people, graph.AnyReaders(), graph.Cap(private))
	reply  = graph.Tool("reply", "", constant[circular]("sent"), ours, lenient, graph.Audience("to"))
)

func replies(to ...string) string {
	names, _ := json.Marshal(append(list{}, to...))
	return `reply {"to":` + string(names) + `}`
}

const (
	wasRead    = "read T/public allowed"
	mayReply   = "reply T/private+readers allowed"
	mayNotRead = "reply T/private+readers blocked confidentiality readers"
)

var readers = []Scenario{{
	Name: "data goes above a cap to its readers, and to nobody else", Core: true,
	Nodes: options{agent("agent", read, reply)},
	Model: list{"read", replies(ana, rui), replies(ana, eve), replies(), replies(strings.ToUpper(ana)), replies(ana, "")},
	Audit: list{wasRead, mayReply, mayNotRead, mayNotRead, mayNotRead, mayNotRead}, Ran: list{"read", replies(ana, rui)},
	Label: "T/private+readers", Unseen: list{"+readers"},
}, {
	Name:  "a tool with no audience gets no such data, unless it is exempt, and no check waives that",
	Nodes: options{agent("agent", read, write, checked(graph.Allow(), graph.CheckWaivesCap()))}, Model: list{"read", "write", "act", "read"},
	Audit: list{wasRead, "write T/private+readers blocked readers", "act T/private+readers blocked confidentiality readers", "read T/private+readers allowed"},
	Ran:   list{"read", "read"},
	Label: "T/private+readers",
}, {
	Name:  "readers intersect",
	Nodes: options{agent("agent", read, reply, gives("other", message{rui, list{eve}, ""}, ours, people, graph.AnyReaders(), graph.Cap(private)))},
	Model: list{"read", "other", replies(ana), replies(eve), replies(rui)},
	Audit: list{wasRead, "other T/private+readers allowed", mayNotRead, mayNotRead, mayReply}, Ran: list{"read", "other", replies(rui)},
	Label: "T/private+readers",
}, {
	Name:  "private data that names nobody leaves nobody",
	Nodes: options{agent("agent", secret, read, reply)}, Model: list{"secret", "read", replies(ana)},
	Audit: list{"secret T/public allowed", "read T/private allowed", mayNotRead}, Ran: list{"secret", "read"},
	Label: "T/private+readers",
}, {
	Name: "readers go along with a variable, a summary, an answer and an edge", Core: true,
	Nodes: options{
		agent("agent", read, graph.ModelCap(public), graph.QuarantineModel(graph.Model{Name: "local"}, private)),
		graph.Step("good", reply, graph.With("to", "input.ours"), graph.With("body", "agent")),
		graph.Step("bad", reply, graph.With("to", "input.theirs"), graph.With("body", "agent")), graph.Sequence("agent", "good", "bad"),
	},
	With:  options{graph.InputReaders("ours", "input.ours"), graph.InputReaders("theirs", "input.theirs")},
	Input: `{"ours":["` + ana + `"],"theirs":["` + eve + `"]}`,
	Model: list{"read", `quarantined_llm {"prompt":"a summary","variable_ids":["[$3]"]}`, "say [$4]"},
	Audit: list{
		wasRead, "quarantined_llm T/public>T/private+readers allowed", "reply T/public>U/private+readers allowed",
		"reply T/public>U/private+readers blocked confidentiality(body) readers(body)",
	},
	Ran:   list{"read", `reply {"body":"a summary","to":["` + ana + `"]}`},
	Label: "U/private+readers", Ends: "failed: reply was blocked",
}, {
	Name: "each item of a list has readers of its own",
	Nodes: options{
		graph.Step("inbox", gives("inbox", []message{thread, {eve, nil, "hers"}}, ours, graph.Readers("*", "sender", "recipients"))),
		graph.Step("each", graph.Tool("reply", "", constant[letter]("sent"), ours, graph.Audience("to")),
			graph.Each("inbox", 1), graph.With("to", "inbox.0.sender"), graph.With("body", "item.body")),
		graph.Edge("inbox", "each"),
	},
	Audit: list{"inbox T/public allowed", "reply T/public>T/private+readers allowed", "reply T/public>T/private+readers blocked confidentiality(body) readers(body)"},
	Ran:   list{"inbox", `reply {"body":"` + password + `","to":"` + ana + `"}`},
	Label: "T/private+readers", Ends: "failed: reply was blocked",
}, {
	Name: "a stranger's list opens up the stranger's text", With: options{raw},
	Nodes: options{agent("agent", gives("read", thread, graph.Returns(untrusted, private), people), reply)}, Model: list{"read", replies(rui)},
	Audit: list{wasRead, "reply U/private+readers allowed"}, Ran: list{"read", replies(rui)},
	Label: "U/private+readers",
}, {
	Name:  "a stranger's list opens up nothing else",
	Nodes: options{agent("agent", gives("read", thread, graph.Returns(trusted, private), graph.ReturnsAt("recipients", untrusted, public), people), reply)},
	Model: list{"read", replies(rui), replies(ana)},
	Audit: list{wasRead, mayNotRead, mayReply}, Ran: list{"read", replies(ana)},
	Label: "U/private+readers",
}, {
	Name: "the input can name a result's reader, if it is trusted there", Input: `{"customer":"ana-1","note":"eve-1"}`,
	Nodes: options{agent("agent", gives("read", password, ours, graph.Readers("", "input.customer", "input.note")), reply)},
	Model: list{"read", replies("eve-1"), replies("ana-1")},
	Audit: list{wasRead, mayNotRead, mayReply}, Ran: list{"read", replies("ana-1")},
	Label: "U/private+readers",
}, {
	Name: "the readers of one part do not get an error, which may quote another",
	Nodes: options{agent("agent", reply, graph.Tool("read", "", func(context.Context, text) (message, error) {
		return message{}, graph.Permanent(graph.Vouch(errors.New(password)))
	}, ours, graph.ReturnsAt("body", trusted, private), graph.Readers("sender", "input.customer")))},
	Model: list{"read", replies("ana-1")},
	Audit: list{wasRead, mayNotRead}, Ran: list{"read"},
	Label: "T/private+readers",
}, {
	Name:  "nor do they get a text that came in place of the whole",
	Nodes: options{agent("agent", reply, gives("read", json.RawMessage(`"`+password+`"`), ours, graph.ReturnsAt("body", trusted, private), graph.Readers("sender", "input.customer")))},
	Model: list{"read", replies("ana-1")},
	Audit: list{wasRead, mayNotRead}, Ran: list{"read"},
	Label: "T/private+readers",
}, {
	Name:  "an error may quote any part, so nobody reads it",
	Nodes: options{agent("agent", fails("read", graph.Vouch(errors.New(password)), graph.Returns(trusted, private), graph.Readers("")), write)},
	Model: list{"read", "write"},
	Audit: list{wasRead, "write T/private+readers blocked readers"}, Ran: list{"read"},
	Label: "T/private+readers",
}, {
	Name:  "an error goes to those whom the input names as readers of the whole",
	Nodes: options{agent("agent", reply, fails("read", graph.Vouch(errors.New(password)), ours, graph.Readers("", "input.customer")))},
	Model: list{"read", replies("eve-1"), replies("ana-1")},
	Audit: list{wasRead, mayNotRead, mayReply}, Ran: list{"read", replies("ana-1")},
	Label: "T/private+readers",
}}
