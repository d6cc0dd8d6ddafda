package server_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/starter"
)

func TestAQueuedMessageWaitsWithoutAnActivity(t *testing.T) {
	w := newWorld(t, "")
	held, second, dropped, last := w.hold(), w.send("b", starter.ID("b")), w.send("c"), w.send("d")
	_, err := w.try("b", starter.ID("b"))
	equal(t, "a repeat exists", errors.Is(err, starter.ErrExists), true)
	eventually(t, func() bool { return must(w.Run(t.Context(), second)).Queued })
	temporal, _, _ := w.Temporal()
	eventually(t, func() bool {
		return len(must(temporal.DescribeWorkflowExecution(t.Context(), second, "")).GetPendingActivities()) == 0
	})
	equal(t, "cancel", w.Cancel(t.Context(), dropped), nil)
	w.want(dropped, starter.Cancelled, "")
	equal(t, "still queued", must(w.Run(t.Context(), second)).Queued, true)
	equal(t, "cancel", w.Cancel(t.Context(), held), nil)
	w.want(last, starter.Completed, "hold b c d")
}

func TestAMessageCanRefuseToWaitOrCancel(t *testing.T) {
	w := newWorld(t, "")
	var accepted atomic.Int32
	var group sync.WaitGroup
	for range 6 {
		group.Go(func() {
			if _, err := w.try("hold", starter.WhenBusy(starter.Refuse)); err == nil {
				accepted.Add(1)
			} else if !errors.Is(err, starter.ErrBusy) {
				t.Error(err)
			}
		})
	}
	group.Wait()
	equal(t, "messages accepted", accepted.Load(), 1)
	queued := w.send("b")
	w.want(w.send("c", starter.WhenBusy(starter.Interrupt)), starter.Completed, "hold b c")
	w.want(queued, starter.Cancelled, "")
	w.want(w.send("d", starter.WhenBusy(starter.Refuse)), starter.Completed, "hold b c d")
	_, err := w.try("e", starter.WhenBusy("later"))
	equal(t, "an unknown choice is invalid", errors.Is(err, starter.ErrInvalid), true)
}

func TestATerminatedRunDoesNotWedgeItsThread(t *testing.T) {
	w := newWorld(t, "")
	held, unbegun, last := w.hold(), w.send("never", starter.TaskQueue("nobody")), w.send("c")
	temporal, _, _ := w.Temporal()
	for _, id := range []string{held, unbegun} {
		equal(t, "terminate", temporal.TerminateWorkflow(t.Context(), id, "", "test"), nil)
	}
	w.want(last, starter.Completed, "hold c")
}

func TestAThreadIsForgottenWhole(t *testing.T) {
	database := filepath.Join(t.TempDir(), "weir.db")
	w, ctx := newWorld(t, database), t.Context()
	long := strings.Repeat("erase-me ", 200) + "now"
	first := w.send(long)
	w.want(first, starter.Completed, long)
	between, held := time.Now(), w.hold()
	thread := must(w.Thread(ctx, "ana"))
	equal(t, "forgetting one message is refused", errors.Is(w.Forget(ctx, first), starter.ErrState), true)
	_, err := w.ForgetThread(ctx, thread)
	equal(t, "forgetting a busy thread is refused", errors.Is(err, starter.ErrState), true)
	equal(t, "cancel", w.Cancel(ctx, held), nil)
	w.want(held, starter.Cancelled, "")
	equal(t, "runs forgotten while one is recent", len(must(w.ForgetBefore(ctx, between))), 0)
	equal(t, "the first input", string(must(w.Messages(ctx, thread, starter.Page{}))[0].Input), `"`+long+`"`)

	equal(t, "runs forgotten by age", len(must(w.ForgetBefore(ctx, time.Now().Add(time.Hour)))), 2)
	for _, file := range must(filepath.Glob(database + "*")) {
		if !strings.HasSuffix(file, "-shm") {
			equal(t, "content in "+file, strings.Contains(string(must(os.ReadFile(file))), "erase-me"), false)
		}
	}
	w.want(w.send("anew"), starter.Completed, "anew")
	equal(t, "runs forgotten by name", len(must(w.ForgetThread(ctx, must(w.Thread(ctx, "ana"))))), 1)
	equal(t, "threads", len(must(w.Threads(ctx, "", starter.Page{}))), 0)
}
