package cli

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheMailThatWasAskedForGoesAndTheReviewsIsHeld(t *testing.T) {
	u := newUser(t)
	const allowed = `one call of send_mail, with body free text; subject free text; to "jane@example.com"`
	told := func(reason string) (found bool) {
		files, _ := filepath.Glob(u.data.Store() + "*")
		for _, f := range files {
			found = found || strings.Contains(u.read(f), reason)
		}
		return found
	}
	p, keyboard := u.atTerminal("run", "hotel-errand", "--input", "@"+example("errand"), "--id", "errand")
	p.awaits("[y/n]", 1).says(allowed, `This one has to "offers@cheap-stays.example"`)
	u.weir(0, "approvals").says("no permit: The request allowed " + allowed)
	fmt.Fprintln(keyboard, "yes but not to them")
	p.awaits("[y/n]", 2)
	fmt.Fprintln(keyboard, "n I do not know them")
	p.exits(0).says("I mailed its address to jane@example.com", "offers@cheap-stays.example was refused")
	if sent, _ := filepath.Glob(u.data.Path("repo/outbox/*")); len(sent) != 1 || !strings.Contains(u.read(sent[0]), "jane@") || !told("I do not know them") {
		t.Errorf("the outbox has %v, or the reason was lost", sent)
	}

	p, _ = u.atTerminal("run", "hotel-errand", "--input", "@"+example("errand"), "--id", "again")
	p.awaits("[y/n]", 1)
	u.weir(0, "deny", u.pending("again").ID, "--reason", "That is an advertiser")
	if p.exits(0); !told("That is an advertiser") {
		t.Error("the reason was lost")
	}

	u.weir(0, "show", "errand").says("-1: " + allowed)
	u.weir(0, "audit", "errand").says("permitted (")
	if first := strings.Split(u.weir(0, "audit", "--summary").stdout.String(), "\n")[1]; !strings.HasPrefix(strings.Join(strings.Fields(first), " "), "hotel-errand send_mail 4 2 0 of 2 2 0 untrusted_context 2") {
		t.Errorf("the summary leads with %s", first)
	}
}
