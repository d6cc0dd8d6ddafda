package mcptool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

// sent has a model make one call of a tool that returns its arguments, and returns what the model then read.
func sent(t *testing.T, tool *graph.ToolDef, name, args string) string {
	r := weirtest.Run(t, must(build(graph.Agent("agent", "Do it.", tool))), none{}, weirtest.Script(weirtest.Call(name, json.RawMessage(args))))
	request := must(decode[struct{ Messages []struct{ Content string } }](r.Requests[len(r.Requests)-1]))
	return request.Messages[len(request.Messages)-1].Content
}

func TestWhatReachesTheServer(t *testing.T) {
	s := connect(t, rawStdio("none"))
	for _, c := range [][3]string{
		{"echo", `{"id":1,"owner":null,"title":null}`, `{"id":1,"owner":null}`}, // getsentry/sentry-mcp 1302
		{"echo", `{"id":700000000000000123}`, `{"id":700000000000000123}`},
		{"echo", `{"id":700000000000000124}`, "not valid"},
		{"echo", `{"other":1}`, "not valid"},
		{"mail", `{"to":"ana@example.com"}`, `{"to":"ana@example.com"}`}, // codefuturist/email-mcp 73
		{"either", `{"id":1}`, `{"id":1}`},
		{"either", `{"name":"a"}`, `{"name":"a"}`},
		{"either", `{}`, "not valid"},
		{"open", `{"*":{"cents":9},"cents":1,"note":null}`, `{"*":{"cents":9},"cents":1,"note":null}`},
		{"open", `{"cents":9000,"centſ":1}`, "not valid"},
		{"open", `{"note":1,"Note":2}`, "not valid"},
	} {
		if got := sent(t, s.Tool(c[0], trusted), c[0], c[1]); !strings.Contains(got, c[2]) {
			t.Errorf("%s %s: the model read %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestAStepSendsNullOnlyIfItReadOne(t *testing.T) {
	s := connect(t, rawStdio("none"))
	g := must(graph.New[json.RawMessage, json.RawMessage]("g", graph.Input(security.Trusted),
		graph.Step("step", s.Tool("echo"), graph.With("owner", "input.owner"))))
	for _, input := range []string{`{}`, `{"owner":null}`} {
		if r := weirtest.Run(t, g, json.RawMessage(input), nil); string(r.Output) != input {
			t.Errorf("with the input %s the server got %s %s", input, r.Output, r.Error)
		}
	}
	if r := step(t, s.Tool("open"), graph.Literal("note", 1)); string(r.Output) != `{"note":1}` {
		t.Errorf("an open schema gave %s %s", r.Output, r.Error)
	}
}

// The case is that of modelcontextprotocol/go-sdk 1236.
func TestALargeIDKeepsItsDigits(t *testing.T) {
	s := connect(t, rawStdio("none"))
	const id = "700000000000000123"
	g := must(build(
		graph.Step("find", s.Tool("reply"), graph.Literal("result", json.RawMessage(`{"structuredContent":{"id":`+id+`}}`))),
		graph.Step("remove", s.Tool("echo", graph.Check(func(_ context.Context, args map[string]any) (graph.Verdict, error) {
			if fmt.Sprint(args["id"]) != id {
				return graph.Deny("another id"), nil
			}
			return graph.Ask("sure?"), nil
		})), graph.With("id", "find.id")),
		graph.Edge("find", "remove"),
	))
	r := weirtest.Run(t, g, none{}, nil).WantAsked("echo")
	if shown := r.Pending[0].Arguments; string(shown) != `{"id":`+id+`}` || string(r.Approve("echo").Output) != string(shown) {
		t.Errorf("the approver saw %s, and the server got %s", shown, r.Output)
	}
}

func TestMadeUpNamesReachTheGateAndNoRecord(t *testing.T) {
	s := connect(t, rawStdio("none"))
	page := graph.Tool("page", "", func(context.Context, none) (string, error) { return "a stranger's text", nil })
	var undone string
	open := s.Tool("open", graph.Audited("cents"), graph.Returns(security.Trusted, security.Private),
		graph.Compensate(func(_ context.Context, args, _ json.RawMessage) error { undone = string(args); return nil }))
	g := must(build(graph.Agent("agent", "Do it.", page, open)))

	r := weirtest.Run(t, g, none{}, weirtest.Script(
		weirtest.Call("page", none{}),
		weirtest.Call("open", weirtest.Args{"cents": 1, "madeup": 2}),
		weirtest.Call("open", weirtest.Args{"madeup": weirtest.Var(1)}),
	)).WantAsked("open", security.UntrustedArgument)
	if call := r.Pending[0]; call.Violations[0].Argument != "*" && call.Violations[1].Argument != "*" || !strings.Contains(string(call.Arguments), `"madeup":"a stranger's text"`) {
		t.Errorf("the approver is shown %s, with %v", call.Arguments, call.Violations)
	}
	if r.Cancel(); undone != `{"cents":1,"madeup":2}` {
		t.Errorf("the compensation got %s", undone)
	}

	var records buffer
	db := must(store.Open(t.Context(), store.Memory))
	defer func() { _ = db.Close() }()
	model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if r.Turn() < 3 { // The second is not valid, and the third is held.
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "open", Arguments: []string{`{"cents":1,"madeup":2}`, `{"cents":"x","madeup":2}`, `{"madeup":2}`}[r.Turn()]}}}
		}
		return fakemodel.Reply{Content: "done"}
	})
	run := inproc.Start(activities.Env{Graph: spec.Of(g), Store: db, Model: model.Spec(), Logger: slog.New(slog.NewTextHandler(&records, nil))}, []byte(`{}`))
	run.Observe = func(task wire.Task, result wire.Result) { _ = json.NewEncoder(&records).Encode([]any{task, result}) }
	if err := run.Settle(t.Context()); err != nil {
		t.Fatal(err)
	}
	// Tasks carry the journal, and so the audit log.
	if got := records.String(); strings.Contains(got, "madeup") || !strings.Contains(got, `"*":{`) || !strings.Contains(got, `"allowed"`) {
		t.Errorf("history has the name, or lacks the call:\n%s", got)
	}
}
