package threads_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

type order struct {
	Amount int `json:"amount"`
}

var refund = graph.Tool("refund", "Refunds.", func(context.Context, order) (string, error) { return "done", nil }, ours, graph.AcceptsUntrusted())

// extends checks that each request is, byte for byte, the one before with more messages.
func extends(t *testing.T, requests []string) {
	t.Helper()
	same := func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }
	var before struct{ Messages, Tools []json.RawMessage }
	for i, body := range requests {
		var now struct{ Messages, Tools []json.RawMessage }
		if err := json.Unmarshal([]byte(body), &now); err != nil {
			t.Fatal(err)
		}
		n := len(before.Messages)
		if i > 0 && (len(now.Messages) <= n || !slices.EqualFunc(before.Messages, now.Messages[:n], same) || !slices.EqualFunc(before.Tools, now.Tools, same)) {
			t.Fatalf("request %d\n%.3000s\ndoes not begin with\n%.3000s", i, body, requests[i-1])
		}
		before = now
	}
}

func TestARequestBeginsWithTheOneBeforeHoweverAVariableComes(t *testing.T) {
	t.Parallel()
	source := func(run func(context.Context, none) (string, error), options ...graph.ToolOption) *graph.ToolDef {
		return graph.Tool("read_mail", "Reads a mail.", run, options...)
	}
	giving := func(text string) func(context.Context, none) (string, error) {
		return func(context.Context, none) (string, error) { return text, nil }
	}
	for name, c := range map[string]struct {
		tool *graph.ToolDef
		// sign is in the request once there is a variable, and references says whether a number can be one.
		sign       string
		references bool
	}{
		"an untrusted result":   {mailbox(poison), `\"variable\":\"[var_`, true},
		"a trusted tool fails":  {source(func(context.Context, none) (string, error) { return "", graph.Permanent(errors.New(poison)) }, ours), `\"variable\":\"[var_`, false},
		"a long trusted result": {source(giving(strings.Repeat("long ", 20_000)), ours), "There is more", false},
	} {
		t.Run(name, func(t *testing.T) {
			g := must(graph.New[string, order]("chat", graph.Input(security.Trusted), graph.Agent("assistant", "Help.", c.tool, refund, graph.Answer[order]())))
			refunding := weirtest.Call("refund", order{1})
			requests := weirtest.Run(t, g, "Go.", weirtest.Script(refunding, readMail, refunding, weirtest.Answer("no JSON"), weirtest.Answer(order{2}))).WantCompleted().Requests
			if extends(t, requests); len(requests) != 5 {
				t.Fatalf("there are %d requests", len(requests))
			}
			if messages := parse(requests[2]).Messages; !strings.Contains(string(must(json.Marshal(messages[len(messages)-1].Content))), c.sign) {
				t.Errorf("no variable came: %.300s", messages[len(messages)-1].Content)
			}
			if holds(t, requests[0], "inspect_variable", "quarantined_llm"); strings.Contains(requests[0], "anyOf") != c.references {
				t.Errorf("the first request is %s", requests[0])
			}
		})
	}
}

func TestARequestBeginsWithTheOneBeforeAcrossAThread(t *testing.T) {
	t.Parallel()
	for _, mail := range []string{poison, ""} {
		th := weirtest.NewThread(t, build(assistant(mailbox(mail), refund)))
		requests := th.Send("Hello.", says("Hello.")).Requests
		for n := range 5 {
			requests = append(requests, th.Send(fmt.Sprint("Refund ", n), weirtest.Script(weirtest.Call("refund", order{n}), readMail)).WantCompleted().Requests...)
		}
		extends(t, requests)
		if len(parse(requests[len(requests)-1]).Variables()) != 5 {
			t.Errorf("five results should be hidden in %s", requests[len(requests)-1])
		}
	}
}

func TestAnAgentWithNoToolsIsToldOfVariablesOnlyIfItHasOne(t *testing.T) {
	t.Parallel()
	agent := graph.Agent("assistant", "Help.")
	lacks(t, weirtest.Run(t, build(agent), "Hello.", says("Hello.")).Requests[0], `"tools"`, "var_")
	untrusted := must(graph.New[string, string]("chat", graph.Input(security.Untrusted), agent))
	requests := weirtest.Run(t, untrusted, poison, weirtest.Script(weirtest.Inspect(weirtest.Var(1)))).WantCompleted().Requests
	holds(t, requests[0], "inspect_variable")
	extends(t, requests)
}
