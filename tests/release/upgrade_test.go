package release

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/starter"
)

// TestUpgradeAndRollback does what docs/upgrading.md describes, with the first
// release's binary and today's on one task queue and one store.
func TestUpgradeAndRollback(t *testing.T) {
	oldBinary := os.Getenv("WEIR_TEST_OLD_BINARY")
	if oldBinary == "" {
		t.Skip("opt-in: set WEIR_TEST_OLD_BINARY to the weir of the first release")
	}
	f := newFleet(t)

	t.Log("Only the old worker runs. It starts first, since it cannot open a store that was migrated.")
	old := f.startWorker("old", oldBinary)
	oldRuns, newRuns := []string{"before-1", "before-2", "before-3"}, []string{}
	for _, id := range oldRuns {
		f.start(oldBinary, id)
		f.await(oldBinary, id, starter.Waiting)
	}
	before := f.storeVersion()

	t.Log("Both run, and either may begin a run.")
	today := testenv.Binary(t)
	current := f.startWorker("new", today)
	for i := 0; len(newRuns) < 4; i++ {
		id := fmt.Sprint("both-", i)
		f.start(today, id)
		f.await(today, id, starter.Waiting)
		if f.begunByNew(id) {
			newRuns = append(newRuns, id)
		} else {
			oldRuns = append(oldRuns, id)
		}
	}
	for _, id := range []string{oldRuns[0], newRuns[0], newRuns[1]} {
		f.approve(today, id)
		f.await(today, id, starter.Completed)
	}

	t.Log("The new worker dies in the middle of an activity, which Temporal then offers to the old one.")
	var hung string
	for i := 0; f.hung.Load() == nil; i++ {
		hung = fmt.Sprint("hung-", i)
		f.start(today, hung)
		f.until(hung+" to hang or wait", func() bool { return f.hung.Load() != nil || f.status(today, hung) == starter.Waiting })
	}
	check(t, current.kill())
	newRuns = append(newRuns, hung)
	f.until("the old worker to refuse the activity", func() bool { return f.refusedActivity(hung, old) })

	after := f.storeVersion()
	t.Logf("Rolling back. The store went from version %d to %d.", before, after)
	cli := today
	if after == before {
		old.stop()
		old, cli = f.startWorker("old", oldBinary), oldBinary
	} else if out, err := f.command(oldBinary, "runs").CombinedOutput(); err == nil || !strings.Contains(string(out), "upgrade Weir") {
		t.Errorf("the old binary should refuse the migrated store, but: %v\n%s", err, out)
	}
	f.start(cli, "rolled-back")
	oldRuns = append(oldRuns, "rolled-back")
	for _, id := range []string{oldRuns[1], "rolled-back"} {
		f.await(cli, id, starter.Waiting)
		f.approve(cli, id)
		f.await(cli, id, starter.Completed)
	}
	held := newRuns[2]
	refusals := f.refusals(held, old)
	f.approve(cli, held)
	f.until("the old worker to refuse "+held, func() bool { return f.refusals(held, old) > refusals })
	if status := f.status(cli, held); status != starter.Waiting || len(f.payments(held)) != 1 {
		t.Errorf("with only the old worker, %s is %s and has paid %q", held, status, f.payments(held))
	}

	t.Log("Forward again. The decision that was sent during the rollback counts.")
	f.startWorker("new", today)
	old.stop()
	f.await(today, held, starter.Completed)
	f.await(today, hung, starter.Waiting)
	for _, id := range slices.Concat(oldRuns, newRuns) {
		if f.status(today, id) == starter.Waiting {
			f.approve(today, id)
		}
		f.await(today, id, starter.Completed)
		if paid := f.payments(id); len(paid) != 2 || paid[0] == paid[1] {
			t.Errorf("%s paid %q, want two different payments", id, paid)
		}
	}
	for _, id := range newRuns {
		f.logFailures(id)
		if done := f.doneByOld(id); len(done) > 0 {
			t.Errorf("an old worker did part of %s, which a new one began: %q", id, done)
		}
	}
	if len(f.doneByOld(oldRuns[1])) == 0 {
		t.Error("the test cannot tell what an old worker did")
	}
	t.Logf("%d runs were begun by the old worker, and %d by the new.", len(oldRuns), len(newRuns))
}
