package cli

import (
	"strings"
	"testing"
)

func TestSeveralApprovalsAreEachShownAndRecorded(t *testing.T) {
	u := newUser(t)
	u.dev()
	var ids []string
	for _, run := range []string{"a", "b", "c"} {
		u.weir(0, "start", "hotel-errand", "--input", "@"+example("errand"), "--id", run)
		ids = append(ids, u.pending(run).ID)
	}
	u.weir(2, "deny", ids[0], "mistyped").says("mistyped")
	u.weir(2, "deny", ids[0], "").says("ID is empty")
	u.weir(0, "approve", ids[1], "--by", "first") // So both of those decided nothing, and the next is late for one.

	p := u.weir(1, "deny", ids[0], ids[1], ids[2], ids[0], "--by", "second").says("confirmed for 2 of 3", ids[1]+": the approval was already decided")
	if shown := p.stdout.String(); strings.Count(shown, `= "offers@cheap-stays.example"`) != 3 || strings.Count(shown, "denied by second") != 2 {
		t.Errorf("it does not show each call and each outcome once: %s", p)
	}
	for run, want := range map[string]string{"a": "denied by second", "b": "approved by first", "c": "denied by second"} {
		if got := u.decisions(run); len(got) != 1 || got[0].Outcome+" by "+got[0].By != want {
			t.Errorf("the audit log of %s has %+v, want %s", run, got, want)
		}
	}
}
