package release

import (
	"strings"
	"testing"

	"github.com/weir/weir/starter"
)

func TestRunsOfTheFirstReleaseSayWhatAReplayLacks(t *testing.T) {
	s := unpack(t, "testdata/ac4cab8")
	const lacks = "was stored by the first release, and lacks the arguments and results of its calls"
	if out := s.weir("check", "booking", "--against", "booked"); !strings.Contains(string(out), lacks) {
		t.Errorf("weir check --against says:\n%s", out)
	}
	if out, err := s.command("fork", "booked", "--at", "5").CombinedOutput(); err == nil || !strings.Contains(string(out), lacks) {
		t.Errorf("weir fork ends with %v, and says:\n%s", err, out)
	}

	// Its input can be reused, and its steps tell which effects it had.
	s.weir("fork", "finished", "--at", "2", "--id", "fork", "--detach")
	s.await("fork", starter.Waiting)
	held := must(s.client.Approvals(s.ctx, "fork", starter.Page{}))(t)[0]
	if held.Tool != "pay" || held.Violations[0].Kind != "repeated_effect" {
		t.Errorf("the fork waits for %+v", held)
	}
}
