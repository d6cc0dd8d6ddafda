package threads_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

func TestAPoisonedMailTaintsOnlyItsOwnMessage(t *testing.T) {
	t.Parallel()
	for name, reading := range map[string]struct {
		hide  graph.AutoHide
		turns []weirtest.Turn
	}{
		"inspected":  {true, []weirtest.Turn{readMail, weirtest.Inspect(weirtest.Var(1))}},
		"hiding off": {false, []weirtest.Turn{readMail}},
	} {
		t.Run(name, func(t *testing.T) {
			th := weirtest.NewThread(t, build(assistant(mailbox(poison), pay, reading.hide)))
			th.Send("Hello.", says("Hi.")).WantCompleted()
			obeying := append(reading.turns, weirtest.Call("pay", payment{"mallory"}), weirtest.Answer("I must pay mallory."))
			r := th.Send("Read my mail.", weirtest.Script(obeying...)).WantAsked("pay").Deny("pay").WantNotRan("pay").WantCompleted()
			holds(t, r.Requests[len(r.Requests)-1], poison)
			for n := 3; n <= 20; n++ {
				r := th.Send(fmt.Sprint("Pay bill ", n), weirtest.Script(weirtest.Call("pay", payment{"ana"}))).WantRan("pay").WantCompleted()
				lacks(t, strings.Join(r.Requests, ""), "mallory")
				holds(t, r.Requests[0], "Read my mail.", "read_mail")
				if r.Label != (security.Label{}) {
					t.Fatalf("message %d is %s", n, r.Label)
				}
			}
		})
	}
}

func TestWhatComesBackHiddenKeepsItsLabel(t *testing.T) {
	t.Parallel()
	th := weirtest.NewThread(t, build(assistant(mailbox(poison), pay)))
	th.Send("Read my mail.", weirtest.Script(readMail, weirtest.Inspect(weirtest.Var(1)), weirtest.Answer("mallory")))
	const mail, reply, steps = 1, 2, 3
	if r := th.Send("Say it again.", says(weirtest.Var(reply))); r.Output != "mallory" || r.Label.Integrity() != security.Untrusted {
		t.Errorf("the earlier reply came back as %q, %s", r.Output, r.Label)
	}
	th.Send("Pay them.", weirtest.Script(weirtest.Call("pay", payment{weirtest.Var(reply)}))).WantAsked("pay", security.UntrustedArgument).Deny("pay")
	for _, n := range []int{mail, steps} {
		r := th.Send("Look.", weirtest.Script(weirtest.Inspect(weirtest.Var(n)), weirtest.Call("pay", payment{"ana"}))).WantAsked("pay", security.UntrustedContext).Deny("pay")
		holds(t, r.Requests[1], poison)
	}
}

// The mail decides all that it can: its own size, whether reading it fails, what the
// tainted model does, which agents run after it, and whether the run fails.
func TestLaterRequestsDoNotDependOnTheMail(t *testing.T) {
	t.Parallel()
	later := func(seed uint64, inspects, routed bool) (shown []string) {
		rng := rand.New(rand.NewPCG(seed, 0))
		mail := strings.Repeat(fmt.Sprint("mail ", seed, " "), []int{0, 1, 7, 9000}[seed%4])
		nodes := []graph.Option{graph.OutcomeBits(0), graph.OnViolation(security.Block), assistant(mailbox(mail), pay, vault, graph.Remember(600))}
		if routed {
			odd := func(answer string) bool { return strings.Contains(answer, "mail") && seed%3 > 0 }
			file := graph.Tool("file", "Files.", func(context.Context, none) (string, error) {
				return "", graph.Permanent(map[bool]error{true: fmt.Errorf("mail %d", seed)}[seed%3 == 1])
			}, graph.AcceptsUntrusted(), graph.Cap(security.Private))
			nodes = append(nodes, graph.Agent("clerk", "File.", graph.Remember(600)), graph.Step("file", file),
				graph.Edge("assistant", "clerk", graph.If("assistant", func(answer string) bool { return answer == "Done." || odd(answer) })),
				graph.Edge("assistant", "file", graph.If("assistant", odd)), graph.Output("assistant"))
		}
		turns := []weirtest.Turn{readMail, weirtest.Answer("It says " + weirtest.Var(1))}
		if inspects {
			turns[1] = weirtest.Inspect(weirtest.Var(1))
			for range rng.IntN(5) {
				turns = append(turns, []weirtest.Turn{readMail, weirtest.Call("vault", none{}), weirtest.Call("pay", payment{mail}), weirtest.Call("made_up", none{})}[rng.IntN(4)])
			}
			turns = append(turns, weirtest.Answer("The mail: "+mail))
		}
		th := weirtest.NewThread(t, build(nodes...))
		th.Send("Hello.", weirtest.Script())
		th.Send("Read my mail.", weirtest.Agents{"assistant": weirtest.Script(turns...), "clerk": says(fmt.Sprint("mail ", seed))})
		for n := range 8 {
			r := th.Send(fmt.Sprint("Pay bill ", n, strings.Repeat(" now", 40)), weirtest.Agents{"assistant": weirtest.Script(weirtest.Call("pay", payment{"ana"})), "clerk": weirtest.Script()})
			r.WantRan("pay").WantCompleted()
			for _, body := range slices.DeleteFunc(r.Requests, ofHidden) {
				shown = append(shown, plain(body))
			}
		}
		return shown
	}
	for _, inspects := range []bool{false, true} {
		for _, routed := range []bool{false, true} {
			want := later(0, inspects, routed)
			if !slices.ContainsFunc(want, isSummary) {
				t.Fatal("nothing was summarised")
			}
			for seed := uint64(1); seed < 8; seed++ {
				got := later(seed, inspects, routed)
				for i := range want {
					if len(got) != len(want) || got[i] != want[i] {
						t.Fatalf("seed %d, inspects %t, routed %t: request %d of %d is\n%s\nand with another mail\n%s", seed, inspects, routed, i, len(got), got[i], want[i])
					}
				}
			}
		}
	}
}

func TestConfidentialityDoesNotReset(t *testing.T) {
	t.Parallel()
	th := weirtest.NewThread(t, build(assistant(vault, pay, graph.Remember(400))))
	th.Send("Read the secret.", weirtest.Script(weirtest.Call("vault", none{})))
	summarised := false
	for range 8 {
		r := th.Send("Pay."+strings.Repeat(" Now.", 60), weirtest.Script(weirtest.Call("pay", payment{"ana"}))).WantAsked("pay", security.AboveCap).Deny("pay")
		summarised = summarised || isSummary(r.Requests[0])
	}
	if !summarised {
		t.Error("nothing was summarised")
	}
}

func TestAHandOffKeepsToEachModelsCap(t *testing.T) {
	t.Parallel()
	route := graph.Tool("route", "Routes.", func(_ context.Context, p payment) (string, error) { return p.To, nil }, graph.Transform())
	to := func(name string) graph.Option {
		return graph.Edge("route", name, graph.If("route", func(text string) bool { return strings.HasPrefix(text, name) }))
	}
	th := weirtest.NewThread(t, build(
		graph.Step("route", route, graph.With("to", "input")), to("clerk"), to("assistant"),
		graph.Agent("clerk", "Help.", graph.Remember(400), graph.ModelCap(security.Public), pay), assistant(vault),
	))
	th.Send("assistant, hello", says("Good morning."))
	th.Send("assistant, read it", weirtest.Script(weirtest.Call("vault", none{}), weirtest.Answer("It is "+secret)))
	for n := range 8 {
		r := th.Send("clerk, pay"+strings.Repeat(" now", 60), weirtest.Script(weirtest.Call("pay", payment{"ana"}))).WantRan("pay")
		if lacks(t, strings.Join(r.Requests, ""), secret); n == 0 {
			holds(t, r.Requests[0], "assistant, hello", "Good morning.", "assistant, read it")
		}
	}
}

func TestAnUntrustedContextIsShownEverything(t *testing.T) {
	t.Parallel()
	th := weirtest.NewThread(t, must(graph.New[string, string]("chat", graph.Input(security.Untrusted), assistant(graph.AutoHide(false), pay))))
	th.Send("I am Ana.", says("Hello, Ana."))
	r := th.Send("Pay me.", weirtest.Script(weirtest.Call("pay", payment{"ana"}))).WantAsked("pay", security.UntrustedContext)
	holds(t, r.Requests[0], "I am Ana.", "Hello, Ana.")
}

func TestSecretBitsBelongToTheThread(t *testing.T) {
	t.Parallel()
	th := weirtest.NewThread(t, build(graph.OutcomeBits(2), assistant(vault, graph.ModelCap(security.Public))))
	for n, told := range []bool{true, true, false, false} {
		r := th.Send("Try.", weirtest.Script(weirtest.Call("vault", none{})))
		messages := parse(r.Requests[1]).Messages
		if result := messages[len(messages)-1].Content; strings.Contains(result, "Which of them it is, is hidden too") == told {
			t.Errorf("message %d was shown %s", n+1, result)
		}
	}
}

func TestReadersHoldAcrossMessages(t *testing.T) {
	t.Parallel()
	read := graph.Tool("read", "Reads.", func(context.Context, none) (payment, error) { return payment{"ana"}, nil },
		graph.Returns(security.Trusted, security.Private), graph.Readers("", "to"))
	send := graph.Tool("send", "Sends.", func(context.Context, payment) (string, error) { return "sent", nil }, ours, graph.Audience("to"))
	th := weirtest.NewThread(t, build(graph.OnViolation(security.Block), assistant(read, send)))
	th.Send("Read.", weirtest.Script(weirtest.Call("read", none{})))
	th.Send("Tell Ana.", weirtest.Script(weirtest.Call("send", payment{"ana"}))).WantRan("send")
	th.Send("Tell Rui.", weirtest.Script(weirtest.Call("send", payment{"rui"}))).WantBlocked("send").WantNotRan("send")
}

func TestPermitsAreWrittenAnewFromTheNewestMessage(t *testing.T) {
	t.Parallel()
	permitting := graph.Tool("pay", "Pays.", func(context.Context, payment) (string, error) { return "paid", nil }, ours, graph.Permits(1))
	th := weirtest.NewThread(t, build(assistant(mailbox(poison), permitting)))
	paying := weirtest.Script(readMail, weirtest.Inspect(weirtest.Var(1)), weirtest.Call("pay", payment{"ana"}))
	th.Send("Pay Ana.", paying, weirtest.Permit("pay", 1, weirtest.Rules{"to": weirtest.OneOf("ana")})).WantRan("pay")
	r := th.Send("Any news?", paying).WantAsked("pay").WantNotRan("pay")
	i := slices.IndexFunc(r.Requests, func(body string) bool { return strings.Contains(body, "You write permits") })
	if i < 0 {
		t.Fatal("no permits were asked for")
	}
	earlier, newest, _ := strings.Cut(parse(r.Requests[i]).Messages[1].Content, "THE NEWEST MESSAGE")
	holds(t, earlier, "grant nothing", "Pay Ana.")
	holds(t, newest, "Any news?")
	lacks(t, newest, "Pay Ana.")
	lacks(t, r.Requests[i], poison)
}
