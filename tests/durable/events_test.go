package durable_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func (l live) onlyWait() starter.Wait {
	l.t.Helper()
	l.want(wire.Waiting)
	waits := must(l.Waits(l.t.Context(), l.id))
	equal(l.t, "waits", len(waits), 1)
	return waits[0]
}

// Each event is sent twice and without waiting, to a run that takes a checkpoint
// after every task. So they come early, late and in the middle of checkpoints.
func TestEventsCountOnceThroughCheckpoints(t *testing.T) {
	t.Parallel()
	const events = 12
	w := new(world)
	run := onServer(t, worker.Config{CheckpointEvery: 1}, build("g",
		graph.Wait[args]("wait", "paid", time.Hour, graph.Returns(security.Trusted, security.Public)),
		w.step("a", "wait.n", nil), graph.Edge("wait", "a"), graph.Loop("a", "wait", events),
	), input{})
	var want []string
	for i := 1; i <= events; i++ {
		for _, n := range []int{max(i-1, 1), i} {
			ok(t, run.SendEvent(patient(t), run.id, "paid", fmt.Sprint(n), fmt.Appendf(nil, `{"n":%d}`, n)))
		}
		want = append(want, fmt.Sprintf("a(%d)", i))
	}
	run.want(wire.Completed)
	equal(t, "effects", w.String(), strings.Join(want, " "))
	server, _ := testenv.Temporal(t)
	if n := len(testenv.Histories(t, server, run.id)); n < 3 {
		t.Errorf("the run took %d checkpoints", n-1)
	}
}

func TestAnEventIsValidatedAndStaysOutOfHistory(t *testing.T) {
	t.Parallel()
	type card struct {
		Number string `json:"number"`
	}
	const secret = `{"number":"4111-SECRET"}`
	run := onServer(t, worker.Config{}, build("g", graph.Wait[card]("wait", "paid", time.Hour, graph.Returns(security.Untrusted, security.Private))), input{})
	equal(t, "the event", run.onlyWait().Event, "paid")
	for _, bad := range [][3]string{{"paidd", secret, `"paid"`}, {"paid", `{"number":1}`, "number"}, {"paid", `{`, "value"}} {
		err := run.SendEvent(patient(t), run.id, bad[0], "", json.RawMessage(bad[1]))
		equal(t, "it is invalid", errors.Is(err, starter.ErrInvalid), true)
		contains(t, err.Error(), bad[2])
	}
	ok(t, run.SendEvent(patient(t), run.id, "paid", "", json.RawMessage("\uFEFF"+secret+"\r\n")))
	equal(t, "the output", string(run.want(wire.Completed).Output), secret)
	server, _ := testenv.Temporal(t)
	equal(t, "history holds it", strings.Contains(testenv.HistoryText(t, server, run.id), "SECRET"), false)
	equal(t, "a late one is refused", errors.Is(run.SendEvent(patient(t), run.id, "paid", "", json.RawMessage(secret)), starter.ErrState), true)
}

// The server's clock cannot be moved, so a short sleep shows that one ends after a restart.
func TestASleepOutlastsRestarts(t *testing.T) {
	t.Parallel()
	w, config := new(world), worker.Config{Client: testenv.Client(t, ""), CheckpointEvery: 1}
	g := build("g", graph.Sleep("month", 30*24*time.Hour), w.step("late", "input.n", nil), graph.Edge("month", "late"),
		graph.Wait[args]("wait", "go", time.Hour, graph.Returns(security.Trusted, security.Public)), graph.Sleep("nap", time.Second), w.step("a", "input.n", nil),
		graph.Edge("wait", "nap"), graph.Edge("nap", "a"))
	stop := serve(t, config, g)
	run := start(t, config.Client, g, input{})
	until := func(node string) (at time.Time) {
		eventually(t, node+" sleeps", func() bool {
			for _, wait := range must(run.Waits(t.Context(), run.id)) {
				if wait.Node == node {
					at = wait.Until
				}
			}
			return !at.IsZero()
		})
		return at
	}
	end := until("month")
	equal(t, "days to go", time.Until(end).Round(24*time.Hour), 30*24*time.Hour)
	stop()
	ok(t, run.SendEvent(patient(t), run.id, "go", "", json.RawMessage("{}")))
	stop = serve(t, config, g)
	eventually(t, "the event has been taken", func() bool {
		waits := must(run.Waits(t.Context(), run.id))
		return len(waits) > 0 && waits[0].Node != "wait" && waits[len(waits)-1].Node != "wait"
	})
	stop()
	serve(t, config, g)
	eventually(t, "the short sleep has ended", func() bool { return w.String() == "a(0)" })
	equal(t, "the end of the long one", until("month"), end)
	ok(t, run.Cancel(patient(t), run.id))
	run.want(wire.Cancelled)
	equal(t, "effects", w.String(), "a(0)")
}
