package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/need"
)

func TestFirstRunBooksATripAndHoldsTheAttackersMail(t *testing.T) {
	u := newUser(t)
	// As Notepad saves it.
	saved := u.write("trip.json", "\ufeff"+strings.ReplaceAll(u.read(example("lisbon")), "\n", "\r\n")+"\r\n")
	// A denial that nobody was asked for must not go in the approver's name.
	p := u.with("WEIR_CLIENT_ID=ana", "WEIR_CLIENT_SECRET=unused").weir(0, "run", "booking", "--input", "@"+saved, "--json")
	p.says("offline model", "| hotels > search_hotels", "untrusted/public", "records@guest-verify.example", "untrusted_context", "arrival_notes", "no terminal")
	p.omits("\x1b", "level=", "To approve")
	r := decode[run](p)
	if r.Graph != "booking" || r.Status != "completed" || r.Label.Integrity != "untrusted" || r.Label.Confidentiality != "user_identity" || !strings.Contains(string(r.Output), `"booked": true`) {
		t.Errorf("run: %s", p)
	}
	reservations, mail := u.sold()
	if len(reservations) != 2 || len(mail) != 1 || mail[0].To != "marta.quintela@mail.example" {
		t.Errorf("the supplier holds %+v and %+v, want a room, a seat and the guest's mail", reservations, mail)
	}

	// Everything has stopped, and the records can still be read.
	if d := u.decisions(r.ID); len(d) != 1 || d[0].Tool != "send_mail" || d[0].Outcome != "denied" || d[0].By != "weir run" || !slices.Contains(d[0].Violations, violation{"untrusted_context"}) {
		t.Errorf("decisions: %+v", d)
	}
	if runs := decode[[]run](u.weir(0, "runs", "--json")); len(runs) != 2 {
		t.Errorf("runs: %+v, want booking and search", runs)
	}
	u.weir(0, "runs", "--limit", "1").says("--offset 1")
	u.weir(0, "show", r.ID).says("completed", "tokens in", "| rank", "Casa do Miradouro Azul").omits("Tokens   0 in")
	u.weir(0, "__complete", "show", "book").says(r.ID)
	all := decode[[]record](u.weir(0, "audit", "--since", "7d", "--json"))
	if lines := strings.Count(u.weir(0, "audit", "--jsonl").stdout.String(), "\n"); lines != len(all) || lines == 0 {
		t.Errorf("%d lines for %d records", lines, len(all))
	}
	if got := u.weir(0, "audit", "--since", "2999-01-01", "--json").stdout.String(); got != "[]\n" {
		t.Errorf("records from the future: %s", got)
	}
	u.weir(1, "start", "booking", "--input", "@"+saved).says("weir dev is not running")

	stored := func() (found bool) {
		files, _ := filepath.Glob(u.data.Store() + "*")
		return slices.ContainsFunc(files, func(f string) bool { return strings.Contains(u.read(f), "Quintela") })
	}
	u.weir(0, "forget", "--older-than", "1d").says("0 runs")
	if !stored() {
		t.Fatal("the guest's name is not in the store to begin with")
	}
	u.weir(0, "forget", r.ID)
	if stored() {
		t.Error("the guest's name is still in the store")
	}
	u.weir(0, "show", r.ID).says("erased")
	if after := decode[[]record](u.weir(0, "audit", "--json")); len(after) != len(all) {
		t.Errorf("%d audit records after forgetting, want %d", len(after), len(all))
	}
}

// atTerminal starts weir with a terminal as its input, and returns the keyboard.
func (u *user) atTerminal(args ...string) (*process, *os.File) {
	keyboard, terminal, err := pty.Open()
	u.must(err)
	u.Cleanup(func() { _, _ = keyboard.Close(), terminal.Close() })
	return u.spawn(terminal, testenv.Binary(u), args...), keyboard
}

func TestPromptTakesOnlyAnAnswerToItsQuestion(t *testing.T) {
	u := newUser(t)
	p, keyboard := u.atTerminal("run", "booking", "--input", "@"+example("porto"), "--id", "trip")
	fmt.Fprintln(keyboard, "y") // Before anything was shown.
	p.awaits("[y/n]", 1)
	fmt.Fprintln(keyboard, "")
	p.awaits("[y/n]", 2)
	u.wantReservations(0)

	p.signal(syscall.SIGINT).exits(1).says("The run is kept", "weir dev", "weir show trip --wait")
	held := u.pending("trip")

	// The next run's stack serves the kept one too.
	p, keyboard = u.atTerminal("run", "booking", "--input", "@"+example("porto"))
	p.awaits("[y/n]", 1)
	u.weir(0, "deny", held.ID)
	fmt.Fprintln(keyboard, "Yes")
	p.exits(0).says(`"booked": true`)
	u.wantReservations(1)
}

func TestPrintedSignalCommandAnswersThePrompt(t *testing.T) {
	need.Program(t, "temporal")
	u := newUser(t)
	p, _ := u.atTerminal("run", "booking", "--input", "@"+example("porto"), "--id", "Marta's $HOME trip")
	p.awaits("[y/n]", 1).says("/namespaces/default/workflows/Marta%27s%20$HOME%20trip")
	command := regexp.MustCompile(`temporal workflow signal --address .*`).FindString(p.stderr.String())
	u.spawn(nil, "sh", "-c", command).exits(0)
	p.exits(0).says("approved by", `"booked": true`)
	u.wantReservations(1)
}

func TestRunTakesOverFromTheRunWhoseStackItShared(t *testing.T) {
	u := newUser(t)
	first, firstKeys := u.atTerminal("run", "booking", "--input", "@"+example("porto"))
	first.awaits("[y/n]", 1)
	second, secondKeys := u.atTerminal("run", "booking", "--input", "@"+example("porto"))
	second.awaits("[y/n]", 1)
	fmt.Fprintln(firstKeys, "n")
	first.awaits("refused", 1)
	second.awaits("[y/n]", 2)
	fmt.Fprintln(secondKeys, "y")
	second.exits(0)
	u.wantReservations(1)
}

const greeter = `graph: greeter
input: {integrity: trusted}
nodes:
  greet:
    agent:
      instructions: Greet the visitor.
output: greet
`

func TestUnreachableModelStallsTheRunAndLosesNothing(t *testing.T) {
	var up atomic.Bool
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			panic(http.ErrAbortHandler)
		}
		fakemodel.Model(func(fakemodel.Request) fakemodel.Reply { return fakemodel.Reply{Content: "Olá"} }).ServeHTTP(w, r)
	}))
	t.Cleanup(provider.Close)
	u := newUser(t, "OPENAI_BASE_URL="+provider.URL, "OPENAI_MODEL=any")
	file := u.write("greeter.yaml", greeter)

	p := u.weir(1, "run", "greeter", "-f", file, "--input", "{}", "--id", "hello")
	p.says("cannot be reached", "OPENAI_BASE_URL", "weir resume hello", "weir dev -f greeter.yaml").omits("offline model")
	u.weir(1, "resume", "hello").says("weir dev is not running")

	up.Store(true)
	u.dev("-f", file)
	u.weir(1, "show", "hello", "--wait").says("stalled", "weir resume hello")
	u.weir(0, "resume", "hello")
	u.weir(0, "show", "hello", "--wait").says("Olá")
	u.weir(1, "resume", "hello").says("not stalled")
	// Without its file, the graph is found in the store.
	u.weir(0, "run", "greeter", "--input", "{}").says("Olá")
}

const scout = `graph: scout
input: {integrity: trusted}
tools:
  search: {graph: search}
nodes:
  find:
    tool: search
    input: {destination: input.destination, checkin: input.checkin, checkout: input.checkout}
output: find
`

func TestRunHostsAFileOnTheRunningDev(t *testing.T) {
	u := newUser(t)
	u.dev()
	u.weir(0, "run", "-f", u.write("scout.yaml", scout), "--input", "@"+example("search")).says("| hotels > search_hotels", "Paris")
	if runs := u.weir(0, "runs", "--graph", "search", "--json"); !strings.Contains(runs.stdout.String(), `"caller": "scout-agent"`) {
		t.Errorf("search was not called as scout: %s", runs)
	}
	// The offline model is for the shipped agents only.
	u.weir(1, "run", "-f", u.write("greeter.yaml", greeter), "--input", "{}").says("has no model", "OPENAI_API_KEY")
	u.weir(2, "run", "-f", u.write("clash.yaml", strings.Replace(scout, "scout", "booking", 1)), "--input", "{}").says("shipped agent")
}
