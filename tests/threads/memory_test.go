package threads_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

func TestOnlyAnAgentThatRemembersIsShownTheThread(t *testing.T) {
	t.Parallel()
	th := weirtest.NewThread(t, build(graph.Agent("assistant", "Help.")))
	th.Send("I am Ana.", says("Hello."))
	lacks(t, th.Send("Who am I?", says("Nobody.")).Requests[0], "Ana")
	weirtest.Run(t, build(assistant()), "With no thread.", says("Fine.")).WantCompleted()
}

func TestACancelledMessageIsRememberedAsSuch(t *testing.T) {
	t.Parallel()
	asking := graph.Tool("pay", "Pays.", func(context.Context, payment) (string, error) { return "paid", nil }, ours,
		graph.Check(func(context.Context, payment) (graph.Verdict, error) { return graph.Ask("It is a lot."), nil }))
	th := weirtest.NewThread(t, build(assistant(asking)))
	th.Send("Pay.", weirtest.Script(weirtest.Call("pay", payment{"ana"}))).WantAsked("pay").Cancel()
	var roles []string
	r := th.Send("And?", says("Nothing.")).WantCompleted()
	for _, m := range parse(r.Requests[0]).Messages {
		roles = append(roles, m.Role)
	}
	if got := strings.Join(roles, " "); got != "system user assistant tool assistant user" {
		t.Errorf("the roles are %s", got)
	}
	holds(t, r.Requests[0], "was cancelled")
}

func TestTrustedAndUntrustedAreSummarisedApart(t *testing.T) {
	t.Parallel()
	th := weirtest.NewThread(t, build(assistant(mailbox(poison), pay, graph.Remember(400))))
	th.Summary = "They talked."
	th.Send("Read my mail.", weirtest.Script(readMail, weirtest.Inspect(weirtest.Var(1))))
	var requests []string
	for len(requests) < 3 {
		requests = th.Send(strings.Repeat("Thanks. ", 40), says("Welcome.")).Requests
	}
	holds(t, requests[0], "Read my mail.")
	holds(t, requests[1], poison)
	holds(t, requests[2], th.Summary)
	lacks(t, requests[0]+requests[2], poison)
	lacks(t, requests[2], "Read my mail.")
	th.Send("Pay Ana.", weirtest.Script(weirtest.Call("pay", payment{"ana"}))).WantRan("pay")
	th.Send("Pay them.", weirtest.Script(weirtest.Call("pay", payment{weirtest.Var(1)}))).WantAsked("pay", security.UntrustedArgument)
}

func TestRequestsDoNotGrowWithTheThread(t *testing.T) {
	t.Parallel()
	th := weirtest.NewThread(t, build(assistant(graph.Remember(1000))))
	var sizes []int
	for n := range 1000 {
		r := th.Send(fmt.Sprintf("This is message %04d of a long conversation.", n), says("It has been noted.")).WantCompleted()
		sizes = append(sizes, len(strings.Join(r.Requests, "")))
	}
	mean := func(sizes []int) (sum int) {
		for _, size := range sizes {
			sum += size
		}
		return sum / len(sizes)
	}
	start, end := mean(sizes[:200]), mean(sizes[800:])
	t.Logf("bytes sent for a message, summaries included: %d at the start, %d at the end, %d at most", start, end, slices.Max(sizes))
	if end > start+start/5 {
		t.Errorf("a message costs %d bytes at the start, and %d at the end", start, end)
	}
}

func TestAHostileModelIsShownWellFormedThreads(t *testing.T) {
	t.Parallel()
	th := weirtest.NewThread(t, build(assistant(mailbox(poison), pay, vault, graph.Remember(2000))))
	for seed := range uint64(4) {
		for _, body := range th.Send("Go on.", weirtest.Hostile(seed)).DenyAll().Requests {
			wellFormed(t, parse(body))
		}
	}
}

// wellFormed checks what providers do: that each call has one result, straight after it.
func wellFormed(t *testing.T, r fakemodel.Request) {
	var open []string
	for _, m := range r.Messages {
		if m.Role == "tool" && len(open) > 0 && open[0] == m.ToolCallID {
			open = open[1:]
		} else if m.Role == "tool" || len(open) > 0 {
			t.Fatalf("the calls %v are followed by %+v", open, m)
		}
		for _, call := range m.ToolCalls {
			open = append(open, call.ID)
		}
	}
}

func TestRememberIsRefusedWhereItCannotWork(t *testing.T) {
	t.Parallel()
	for want, option := range map[string]graph.AgentOption{"at least 400 tokens": graph.Remember(-1), "cannot both remember": graph.Each("input", 1)} {
		_, err := graph.New[[]string, string]("chat", graph.Input(security.Trusted), assistant(option))
		holds(t, fmt.Sprint(err), want)
	}
}
