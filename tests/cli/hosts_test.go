package cli

import (
	"strings"
	"syscall"
	"testing"
)

// tip makes one payment, if its check lets it.
func tip(check string) string {
	return `graph: tip
input: {integrity: trusted}
mcp:
  bank: {url: "${BANK_URL}"}
tools:
  pay: {mcp: bank, source_integrity: trusted, check: '` + check + `'}
nodes:
  pay: {tool: pay, literals: {to: waiter}}
`
}

func newTipper(t *testing.T) (u *user, payments func() int) {
	b := &bank{paid: map[string]int{}, mended: true}
	return newUser(t, "BANK_URL="+b.start(t)), func() int {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.paid["waiter"]
	}
}

func TestAFileRunsOrIsRefused(t *testing.T) {
	u, payments := newTipper(t)
	file := u.write("tip.yaml", tip("allow()"))
	dev, _ := u.dev("-f", file)
	u.weir(0, "run", "-f", u.write("copy.yaml", "\ufeff"+strings.ReplaceAll(tip("allow()"), "\n", "\r\n")), "--input", "{}")

	u.write(file, tip(`deny("no tips")`))
	for _, command := range []string{"run", "start"} {
		u.weir(1, command, "tip", "-f", file, "--input", "{}").says("another version of tip", "restart")
	}
	dev.awaits("tip.yaml has changed", 1)
	if runs := decode[[]run](u.weir(0, "runs", "--json")); len(runs) != 1 || payments() != 1 {
		t.Fatalf("%d runs and %d payments, want one of each", len(runs), payments())
	}

	// A crash leaves no trace of the old version, and weir run leaves none of its own.
	dev.signal(syscall.SIGKILL).exits(-1)
	u.dev()
	u.weir(1, "run", "-f", file, "--input", "{}").says("no tips")
	u.weir(0, "run", "-f", "copy.yaml", "--input", "{}").omits("No worker")

	// The worker that begins a run may come later, with another version.
	u.weir(0, "start", "-f", file, "--input", "{}", "--id", "early").says("No worker hosts tip")
	u.background("worker", "-f", "copy.yaml", "--listen", "127.0.0.1:0")
	u.weir(1, "show", "early", "--wait").says("another version of the graph's file")
	if payments() != 2 {
		t.Errorf("%d payments, want 2", payments())
	}
	u.background("worker", "-f", file, "--listen", "127.0.0.1:0").awaits("another version of a file", 1)
}

func TestCommandsSayThatNoWorkerHostsAGraph(t *testing.T) {
	const warning = "No worker hosts tip"
	u, payments := newTipper(t)
	file := u.write("tip.yaml", tip(`ask("a tip")`))
	dev, _ := u.dev("-f", file)
	for _, id := range []string{"approved", "cancelled"} {
		u.weir(0, "start", "tip", "--input", "{}", "--id", id).omits(warning)
		u.pending(id)
	}
	dev.signal(syscall.SIGTERM).exits(0).omits(warning)

	dev, _ = u.dev()
	dev.awaits(warning+", which has 2 open runs", 1)
	u.weir(0, "cancel", "cancelled").says(warning)
	u.weir(0, "start", "tip", "--input", "{}").says(warning)
	approving := u.background("approve", u.pending("approved").ID).awaits(warning, 1)

	u.background("worker", "-f", file, "--listen", "127.0.0.1:0")
	u.weir(1, "show", "cancelled", "--wait").says("was cancelled")
	u.weir(0, "show", "approved", "--wait")
	<-approving.ended
	if payments() != 1 {
		t.Errorf("%d payments, want 1", payments())
	}
}

func TestResumeSaysThatNoWorkerHostsAGraph(t *testing.T) {
	u := newUser(t, "BANK_URL="+(&bank{paid: map[string]int{}}).start(t))
	u.weir(1, "run", "-f", u.write("tip.yaml", tip("allow()")), "--input", "{}", "--id", "stuck").says("Stalled")
	u.dev()
	u.background("resume", "stuck").awaits("No worker hosts tip", 1)
}
