package durable_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// acts lists what people did to the run, which its steps and its audit log must agree on.
func (l live) acts() string {
	var steps, records []starter.Decider
	var all []string
	for _, s := range must(l.Steps(l.t.Context(), l.id, 0)) {
		if s.Person.By != "" {
			steps = append(steps, s.Person)
		}
	}
	for _, a := range must(l.Audit(l.t.Context(), l.id, time.Time{})) {
		if !wire.Ruling(a.Outcome).OfGate() {
			records, all = append(records, a.Decider), append(all, fmt.Sprintf("%s by %s (verified: %t) %q", a.Outcome, a.By, a.Verified, a.Note))
		}
	}
	equal(l.t, "people in the steps", fmt.Sprint(steps), fmt.Sprint(records))
	return strings.Join(all, "; ")
}

func TestARunShowsWhatIsDoneWhatIsInFlightAndAPendingCancel(t *testing.T) {
	t.Parallel()
	w, slow := new(world), newLatch(t)
	g := build("g", w.step("start", "input.n", nil), w.step("slow", "start", slow.hold, graph.Timeout(time.Hour)), w.step("quick", "start", nil),
		graph.Edge("start", "slow"), graph.Edge("start", "quick"))
	run := onServer(t, worker.Config{}, g, input{})
	slow.await(t)
	eventually(t, "the quick step is shown", func() bool {
		steps := must(run.Steps(t.Context(), run.id, 0))
		return steps[len(steps)-1].Node == "quick"
	})
	flying := must(run.Run(t.Context(), run.id)).InFlight
	if len(flying) != 1 || flying[0].Tool != "slow" || flying[0].Count != 1 || flying[0].Since.IsZero() {
		t.Errorf("in flight: %+v", flying)
	}

	ok(t, run.CancelWith(t.Context(), run.id, starter.Cancellation{By: "ana", Note: "wrong dates"}))
	eventually(t, "the cancel is shown", func() bool { return must(run.Run(t.Context(), run.id)).Cancel != nil })
	r := must(run.Run(t.Context(), run.id))
	equal(t, "the run", fmt.Sprint(r.Status, " ", r.Cancel.By, " ", len(r.InFlight)), "running ana 1")
	slow.open()
	equal(t, "in flight at the end", len(run.want(wire.Cancelled).InFlight), 0)
	equal(t, "acts", run.acts(), `cancelled by ana (verified: false) "wrong dates"`)
}

func TestASequentialStepIsOneActivity(t *testing.T) {
	t.Parallel()
	run := onServer(t, worker.Config{}, build("g", middle(nil)(new(world))...), input{})
	run.want(wire.Completed)
	server, _ := testenv.Temporal(t)
	history := testenv.HistoryText(t, server, run.id)
	equal(t, "activities for three steps and the end", strings.Count(history, "EVENT_TYPE_ACTIVITY_TASK_SCHEDULED"), 4)
	equal(t, "timers", strings.Count(history, "EVENT_TYPE_TIMER_STARTED"), 0)
}

func TestWhoResumesOrCancelsIsRecordedAndCannotClaimToBeVerified(t *testing.T) {
	t.Parallel()
	server, _ := testenv.Temporal(t)
	for _, every := range []int{0, 1} {
		run := onServer(t, worker.Config{CheckpointEvery: every}, build("g", middle(always(errBusy))(new(world))...), input{})
		run.want(wire.Stalled)
		run.resume(starter.Resumption{By: "ana", Note: "the bank is back"})
		stall := run.want(wire.Stalled).Stalls[0].ID
		ok(t, server.SignalWorkflow(t.Context(), run.id, "", wire.ResumeSignal, wire.Resume{Stall: stall, Sender: wire.Sender{By: "root", Verified: true}}))
		eventually(t, "it has stalled again", func() bool { return run.want(wire.Stalled).Stalls[0].ID != stall })
		ok(t, server.CancelWorkflow(t.Context(), run.id, ""))
		run.want(wire.Cancelled)
		equal(t, "acts", run.acts(),
			`resumed by ana (verified: false) "the bank is back"; resumed by root (verified: false) ""; cancelled by unknown (verified: false) ""`)
	}
}

func TestEachDecisionIsLoggedOnce(t *testing.T) {
	t.Parallel()
	const items = 8
	var log bytes.Buffer
	w, c := new(world), testenv.Client(t, "")
	// The calls are cleared together and run one by one, so the first carries the records of all.
	g := build("g", graph.Agent("agent", "Count.", w.tool("t", nil)))
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	stop := testenv.Host(t, worker.Config{Client: c, Logger: logger, CheckpointEvery: 1, Model: script(calls("t", upTo(items)...), says("done")).Spec()}, g)
	start(t, c, g, input{}).want(wire.Completed)
	stop()
	equal(t, "decisions in the log", strings.Count(log.String(), "gate decision"), items)
}
