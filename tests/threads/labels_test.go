package threads_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

var (
	payAna    = weirtest.Call("pay", payment{"ana"})
	readVault = weirtest.Call("vault", none{})
	// passport gives a text that is more confidential than the vault's.
	passport = graph.Tool("passport", "Reads a number.", func(context.Context, none) (string, error) { return "P123", nil },
		graph.Returns(security.Trusted, security.UserIdentity), graph.Cap(security.UserIdentity))
	route = graph.Tool("route", "Routes.", func(_ context.Context, p payment) (string, error) { return p.To, nil }, graph.Transform())
)

func starts(selector, prefix string) graph.EdgeOption {
	return graph.If(selector, func(text string) bool { return strings.HasPrefix(text, prefix) })
}

// wantHeld checks the label of the one call that waits for a person.
func wantHeld(t *testing.T, r *weirtest.Result[string], label string) {
	t.Helper()
	if len(r.Pending) != 1 || r.Pending[0].Label.String() != label {
		t.Errorf("want a call held as %s, and got %+v\n%s", label, r.Pending, r)
	}
}

func TestAMessageHasTheLabelOfAllThatCouldHaveEndedIt(t *testing.T) {
	t.Parallel()
	browse := graph.Tool("browse", "Browses.", func(context.Context, none) (string, error) { return poison, nil })
	for name, c := range map[string]struct {
		earlier, held weirtest.Turn
		want          string
	}{
		"an earlier variable":           {readMail, weirtest.Call("pay", payment{weirtest.Var(1)}), "untrusted/public"},
		"what the agent remembers":      {readVault, payAna, "trusted/private"},
		"a tool that has given nothing": {readVault, weirtest.Call("browse", none{}), "untrusted/private"},
	} {
		t.Run(name, func(t *testing.T) {
			th := weirtest.NewThread(t, build(assistant(mailbox(poison), vault, pay, browse)))
			th.Send("Read.", weirtest.Script(c.earlier))
			if r := th.Send("Go on.", weirtest.Script(c.held)).Cancel(); r.Label.String() != c.want || len(r.Calls) > 0 {
				t.Errorf("want no call, and the label %s\n%s", c.want, r)
			}
		})
	}
}

// The agent reads nothing untrusted, and the mail is in none of these endings.
func TestHowAMessageEndedHasItsWholeLabel(t *testing.T) {
	t.Parallel()
	for ending, file := range map[string]*graph.ToolDef{
		"filed":  graph.Tool("file", "Files.", func(context.Context, none) (string, error) { return "filed", nil }, ours),
		"failed": graph.Tool("file", "Files.", func(context.Context, none) (string, error) { return "", graph.Permanent(errors.New("full")) }, ours),
		"cancelled": graph.Tool("file", "Files.", func(context.Context, none) (string, error) { return "filed", nil }, ours,
			graph.Check(func(context.Context, none) (graph.Verdict, error) { return graph.Ask("Sure?"), nil })),
	} {
		t.Run(ending, func(t *testing.T) {
			th := weirtest.NewThread(t, build(assistant(pay), graph.Step("read", mailbox(poison)), graph.Step("file", file), graph.Sequence("assistant", "read", "file")))
			if r := th.Send("File my mail.", says("I will.")); len(r.Pending) > 0 {
				r.Cancel()
			}
			r := th.Send("Pay.", weirtest.Script(weirtest.Call("pay", payment{weirtest.Var(1)})))
			if wantHeld(t, r, "untrusted/public"); !t.Failed() {
				holds(t, string(r.Pending[0].Arguments), ending)
			}
		})
	}
}

// Two lists, each with one reader, decide whether other agents run. Nobody may read both.
func TestAnAgentRemembersAllThatRoutedAMessage(t *testing.T) {
	t.Parallel()
	send := graph.Tool("send", "Sends.", func(context.Context, payment) (string, error) { return "sent", nil }, ours, graph.Audience("to"))
	nodes := []graph.Option{graph.OnViolation(security.Block), assistant(send), graph.Output("assistant"),
		graph.Step("route", route, graph.With("to", "input")), graph.Edge("route", "assistant")}
	for _, reader := range []string{"ana", "rui"} {
		list := graph.Tool(reader, "Reads.", func(context.Context, none) (payment, error) { return payment{reader}, nil },
			graph.Returns(security.Trusted, security.Private), graph.Readers("", "to"))
		nodes = append(nodes, graph.Step(reader, list), graph.Agent("for_"+reader, "Help."), graph.Edge(reader, "for_"+reader, starts(reader+".to", "nobody")))
	}
	for _, to := range []string{"ana", "rui"} {
		th, sending := weirtest.NewThread(t, build(nodes...)), weirtest.Script(weirtest.Call("send", payment{to}))
		th.Send("Send.", sending).WantRan("send").WantCompleted()
		th.Send("Again.", sending).WantBlocked("send").WantNotRan("send")
	}
}

func TestALowerLabelThatRoutesLaterLowersNothing(t *testing.T) {
	t.Parallel()
	th := weirtest.NewThread(t, build(assistant(pay), graph.Output("assistant"),
		graph.Step("route", route, graph.With("to", "input")), graph.Edge("route", "assistant"),
		graph.Step("passport", passport), graph.Agent("clerk", "File."), graph.Edge("passport", "clerk", starts("passport", "wrong")),
		graph.Step("vault", vault), graph.Agent("porter", "Carry."), graph.Edge("passport", "vault"), graph.Edge("vault", "porter", starts("vault", "wrong")),
	))
	th.Send("Hello.", says("Hi.")).WantCompleted()
	wantHeld(t, th.Send("Pay.", weirtest.Script(payAna)), "trusted/user_identity")
}

// untilSummarised sends long messages until one has the oldest summarised, and returns that one.
func untilSummarised(t *testing.T, th *weirtest.Thread[string, string]) *weirtest.Result[string] {
	t.Helper()
	for range 10 {
		if r := th.Send(strings.Repeat("Thanks. ", 40), says("Welcome.")); isSummary(r.Requests[0]) {
			return r
		}
	}
	t.Fatal("nothing was summarised")
	return nil
}

func TestASummaryHasTheLabelOfEachMessageInIt(t *testing.T) {
	t.Parallel()
	th := weirtest.NewThread(t, build(
		graph.Step("route", route, graph.With("to", "input")), graph.Edge("route", "clerk", starts("route", "clerk")), graph.Edge("route", "assistant", starts("route", "assistant")),
		graph.Agent("clerk", "Help.", vault), assistant(pay, graph.Remember(400)), graph.Output("clerk"),
	))
	th.Send("clerk, read it", weirtest.Script(readVault, weirtest.Answer(secret)))
	for range 5 {
		th.Send("clerk, "+strings.Repeat("thanks ", 50), says("Welcome."))
	}
	r := th.Send("assistant, pay", weirtest.Script(payAna))
	holds(t, r.Requests[0], secret)
	lacks(t, r.Requests[len(r.Requests)-1], secret)
	wantHeld(t, r, "trusted/private")
}

func TestTheSummaryOfWhatWasHiddenHasAllItsLabels(t *testing.T) {
	t.Parallel()
	readPassport := weirtest.Call("passport", none{})
	for _, limit := range []security.Confidentiality{security.Public, security.UserIdentity} {
		t.Run(limit.String(), func(t *testing.T) {
			th := weirtest.NewThread(t, build(assistant(passport, vault, pay, graph.Remember(400), graph.ModelCap(security.Public), quarantine(limit))))
			th.Send("Read one.", weirtest.Script(readPassport))
			th.Send("Read another.", weirtest.Script(readVault))
			requests := strings.Join(untilSummarised(t, th).Requests, "")
			if read := strings.Contains(requests, secret); read != (limit != security.Public) {
				t.Errorf("the quarantined model's cap is %s, and the models were sent %s", limit, requests)
			}
			wantHeld(t, th.Send("Pay.", weirtest.Script(weirtest.Call("pay", payment{weirtest.Var(1)}))), "untrusted/user_identity")
		})
	}
}

func TestNoSummaryIsAskedOfAQuarantinedModelBelowTheContext(t *testing.T) {
	t.Parallel()
	th := weirtest.NewThread(t, build(assistant(mailbox(poison), vault, graph.Remember(400), quarantine(security.Public))))
	th.Send("Read both.", weirtest.Script(readMail, readVault))
	r := untilSummarised(t, th)
	holds(t, r.Requests[len(r.Requests)-1], "A summary of what was hidden")
	if i := slices.IndexFunc(r.Requests, ofHidden); i >= 0 {
		t.Errorf("the quarantined model was sent %s", r.Requests[i])
	}
}

func quarantine(limit security.Confidentiality) graph.AgentOption {
	return graph.QuarantineModel(graph.Model{Name: "apart", BaseURL: "http://model.invalid/v1"}, limit)
}

// A private text decides that the agent is skipped, in a run whose ending is above its model's cap.
func TestHavingBeenSkippedHasTheLabelOfWhatDecidedIt(t *testing.T) {
	t.Parallel()
	lenient := graph.AllowUntrustedTools("route", "passport")
	for _, input := range []security.Integrity{security.Trusted, security.Untrusted} {
		for _, guess := range []string{secret, "wrong"} {
			t.Run(input.String()+"/"+guess, func(t *testing.T) {
				th := weirtest.NewThread(t, must(graph.New[string, string]("chat", graph.Input(input), lenient,
					graph.Step("route", route, graph.With("to", "input")), graph.Step("vault", vault), graph.Step("passport", passport),
					assistant(pay, graph.ModelCap(security.Private)), graph.Agent("clerk", "File."), graph.Output("assistant"),
					graph.Edge("route", "vault", starts("route", "Guess")), graph.Edge("vault", "assistant", starts("vault", guess)),
					graph.Edge("route", "passport", starts("route", "Guess")), graph.Edge("passport", "clerk", starts("passport", "P")),
					graph.Edge("route", "assistant", starts("route", "Pay")),
				)))
				th.Send("Guess.", says("Right.")).WantCompleted()
				wantHeld(t, th.Send("Pay.", weirtest.Script(payAna)), input.String()+"/private")
			})
		}
	}
}

// A private text decides that the agent has no second round, in a run whose ending is hidden as untrusted.
func TestALoopThatEndedHasTheLabelOfWhatDecidedIt(t *testing.T) {
	t.Parallel()
	for name, loop := range map[string][]graph.Option{
		"by its condition": {graph.Loop("vault", "assistant", 2, starts("vault", "wrong"))},
		"by a skipped end": {graph.Step("again", vault), graph.Edge("vault", "again", starts("vault", "wrong")), graph.Loop("again", "assistant", 2)},
	} {
		t.Run(name, func(t *testing.T) {
			th := weirtest.NewThread(t, build(append(loop, assistant(mailbox(poison), pay), graph.Step("vault", vault), graph.Edge("assistant", "vault"), graph.Output("assistant"))...))
			th.Send("Read my mail.", weirtest.Script(readMail)).WantCompleted()
			wantHeld(t, th.Send("Pay.", weirtest.Script(payAna)), "trusted/private")
		})
	}
}

// A private text decides whether the agent goes on, and then data that is hidden from it has its say too.
func TestRoutingThatIsHiddenCoversNoOtherRouting(t *testing.T) {
	t.Parallel()
	for hidden, source := range map[string]*graph.ToolDef{"above the cap": passport, "untrusted": mailbox(poison)} {
		for name, edges := range map[string][]graph.Option{
			"a loop, beside another agent's routing": {
				graph.Edge("assistant", "vault"), graph.Loop("vault", "assistant", 2, starts("vault", "wrong")), graph.Edge("hidden", "clerk", starts("hidden", "wrong")),
			},
			"an edge on the way to a loop's end": {
				graph.Edge("assistant", "vault"), graph.Edge("vault", "hidden", starts("vault", secret)), graph.Loop("hidden", "assistant", 2, starts("hidden", "wrong")),
				graph.Edge("hidden", "clerk", starts("hidden", "wrong")),
			},
			"an edge on the way to an agent": {
				graph.Edge("assistant", "vault"), graph.Edge("vault", "hidden", starts("vault", secret)), graph.Edge("hidden", "clerk", starts("hidden", "wrong")),
			},
		} {
			t.Run(hidden+"/"+name, func(t *testing.T) {
				th := weirtest.NewThread(t, build(append(edges, assistant(pay, graph.ModelCap(security.Private)),
					graph.Step("vault", vault), graph.Step("hidden", source), graph.Agent("clerk", "File."), graph.Output("assistant"))...))
				th.Send("Hello.", says("Hi.")).WantCompleted()
				wantHeld(t, th.Send("Pay.", weirtest.Script(payAna)), "trusted/private")
			})
		}
	}
}

// The mail decides whether the loop's condition is tested at all, so what that read must not show later.
func TestALoopUnderUntrustedControlLeavesLaterMessagesClean(t *testing.T) {
	t.Parallel()
	mail := mailbox(poison)
	th := weirtest.NewThread(t, build(
		assistant(pay), graph.Step("vault", vault), graph.Step("read", mail), graph.Step("again", mail), graph.Output("assistant"),
		graph.Sequence("assistant", "vault", "read"), graph.Edge("read", "again", starts("read", "Ignore")), graph.Loop("again", "assistant", 2, starts("vault", "wrong")),
	))
	th.Send("Hello.", says("Hi.")).WantCompleted()
	th.Send("Pay.", weirtest.Script(payAna)).WantRan("pay")
}
