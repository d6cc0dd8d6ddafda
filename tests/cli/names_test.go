package cli

import (
	"strings"
	"syscall"
	"testing"
)

func TestAFilesGraphTakesTheNameOfANewerShippedOne(t *testing.T) {
	u, payments := newTipper(t)
	file := func(name string) string {
		return u.write(name+".yaml", strings.Replace(tip("allow()"), "graph: tip", "graph: "+name, 1))
	}
	dev, _ := u.dev("-f", file("travel"))
	u.weir(0, "run", "travel", "--input", "{}").omits("offline model")
	u.weir(0, "run", "-f", file("hotel-errand"), "--input", "{}") // Until now, weir dev has hosted the shipped one.
	u.weir(2, "run", "-f", file("booking"), "--input", "{}").says("a shipped agent's")
	if payments() != 2 {
		t.Errorf("%d payments, want 2", payments())
	}

	// Without the file, no shipped graph takes the user's runs.
	dev.signal(syscall.SIGTERM).exits(0)
	dev, _ = u.dev()
	dev.awaits("triage", 1).omits("travel", "hotel-errand")
	u.weir(0, "start", "travel", "--input", "{}").says("No worker hosts travel")
	u.weir(0, "check").says("errand > send_mail")
}
