package durable_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// signal sends a decision as the stock CLI does, without waiting for its effect.
func (l live) signal(approval string, approve bool) error {
	temporal, _ := testenv.Temporal(l.t)
	return temporal.SignalWorkflow(patient(l.t), l.id, "", wire.ApprovalSignal, wire.Decision{ID: approval, Approve: &approve})
}

// checkpoints counts a run's checkpoints, and those of them that went through the store.
func (l live) checkpoints() (all, paged int) {
	temporal, _ := testenv.Temporal(l.t)
	histories := testenv.Histories(l.t, temporal, l.id)
	for _, h := range histories[1:] {
		saved := h.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetInput().GetPayloads()[1]
		if strings.Contains(string(saved.GetData()), `"pages":`) {
			paged++
		}
	}
	return len(histories) - 1, paged
}

func TestDecisionsSentDuringCheckpointsApplyOnce(t *testing.T) {
	t.Parallel()
	const rounds = 12
	w := new(world)
	// The second branch keeps the run making checkpoints while the first waits.
	g := build("g", w.step("start", "input.n", nil), w.step("pay", "pay", nil, asks), w.step("spin", "spin", nil),
		graph.Edge("start", "pay"), graph.Edge("start", "spin"), graph.Loop("pay", "pay", rounds), graph.Loop("spin", "spin", 3*rounds), graph.Output("pay"))
	run := onServer(t, worker.Config{CheckpointEvery: 1}, g, input{})
	var earlier string
	for range rounds {
		var id string
		eventually(t, "the next approval is pending", func() bool {
			if pending := run.pending(); len(pending) > 0 {
				id = pending[0].ID
			}
			return id != "" && id != earlier
		})
		ok(t, run.signal(earlier, false))
		ok(t, run.signal(id, true))
		_ = run.signal(id, false) // The run may have ended.
		earlier = id
	}
	equal(t, "output", string(run.want(wire.Completed).Output), fmt.Sprint(rounds))
	equal(t, "payments", strings.Count(w.String(), "pay("), rounds)
	equal(t, "approvals in the audit log", strings.Count(run.rulings(), "pay:approved"), rounds)
	if all, _ := run.checkpoints(); all < rounds {
		t.Errorf("only %d checkpoints were made", all)
	}
}

func TestALargeCheckpointGoesThroughTheStoreAndLosesNoSignal(t *testing.T) {
	t.Parallel()
	const items = 100
	w := new(world)
	// A run's state includes its graph, so the ballast makes every checkpoint large.
	g := build("g", append(ballast(250), w.step("source", "input.n", nil, untrusted), w.each("a", items, nil), w.each("b", items, nil), w.step("z", "input.n", nil, graph.AcceptsUntrusted()),
		graph.Edge("source", "a", below("source", 5)), graph.Edge("source", "b", below("source", 5)), graph.Edge("a", "z"), graph.Edge("b", "z"),
		graph.Limits{Approvals: 2 * items}, graph.Output("b"))...)
	run := onServer(t, worker.Config{CheckpointEvery: 1}, g, input{Items: upTo(items)})
	eventually(t, "all approvals are pending", func() bool { return len(run.pending()) == 2*items })

	var senders sync.WaitGroup
	for batch := range slices.Chunk(run.pending(), 20) {
		senders.Go(func() {
			for _, a := range batch {
				if err := run.signal(a.ID, true); err != nil {
					t.Error(err)
				}
			}
		})
	}
	senders.Wait()
	r := run.want(wire.Completed)
	equal(t, "output", string(r.Output), strings.ReplaceAll(fmt.Sprint(upTo(items + 1)[1:]), " ", ","))
	equal(t, "label", r.Label, tainted)
	equal(t, "effects", len(w.list()), 2*items+2)
	equal(t, "approvals in the audit log", strings.Count(run.rulings(), ":approved"), 2*items)
	if _, paged := run.checkpoints(); paged == 0 {
		t.Error("no checkpoint went through the store")
	}
}

func TestACancelAmongCheckpointsUndoesAllThatWasDone(t *testing.T) {
	t.Parallel()
	for after := 1; after <= 6; after++ {
		t.Run(fmt.Sprint("after ", after), func(t *testing.T) {
			t.Parallel()
			w := new(world)
			run := onServer(t, worker.Config{CheckpointEvery: 1}, build("g", w.step("a", "a", nil, w.undo("a", nil)), graph.Loop("a", "a", 10_000)), input{})
			eventually(t, "the loop is under way", func() bool { return len(w.list()) >= after })
			run.cancel()
			run.want(wire.Cancelled)
			effects := w.list()
			for i := range (len(effects) + 1) / 2 {
				equal(t, "effect", effects[i], fmt.Sprintf("a(%d)", i))
				equal(t, "compensation", effects[len(effects)-1-i], fmt.Sprintf("undo-a(%d)", i))
			}
		})
	}
}

func TestACancelAwaitsTheEffectInFlight(t *testing.T) {
	t.Parallel()
	for _, every := range []int{0, 1} {
		w, busy := new(world), newLatch(t)
		run := onServer(t, worker.Config{CheckpointEvery: every}, build("g", trip(nil, busy.hold)(w)...), input{})
		busy.await(t)
		run.cancel()
		busy.open()
		run.want(wire.Cancelled)
		equal(t, "effects", w.String(), "a(0) b(1) c(2) undo-c(2) undo-b(1) undo-a(0)")
	}
}

func TestAPersonIsNotKeptWaitingBehindASlowBranch(t *testing.T) {
	t.Parallel()
	w, slow := new(world), newLatch(t)
	g := build("g", w.step("pay", "input.n", always(errLost), asks), w.step("slow", "input.n", slow.hold, graph.Timeout(time.Hour)), w.join("z", "pay", "slow"),
		graph.Edge("pay", "z"), graph.Edge("slow", "z"))
	run := onServer(t, worker.Config{CheckpointEvery: 2}, g, input{})
	slow.await(t)
	run.want(wire.Waiting)
	run.decide(true)
	run.want(wire.Stalled)
	run.resume(result("5"))
	slow.open()
	equal(t, "output", string(run.want(wire.Completed).Output), "7")
}

func TestASlowToolHoldsUpNoOtherBranchAtACheckpoint(t *testing.T) {
	t.Parallel()
	const rounds = 8
	w, slow := new(world), newLatch(t)
	g := build("g", w.step("start", "input.n", nil), w.step("slow", "start", slow.hold, graph.Timeout(time.Hour)), w.step("spin", "spin", nil), w.join("z", "slow", "spin"),
		graph.Sequence("start", "slow", "z"), graph.Sequence("start", "spin", "z"), graph.Loop("spin", "spin", rounds))
	run := onServer(t, worker.Config{CheckpointEvery: 8}, g, input{})
	slow.await(t)
	eventually(t, "the other branch has finished", func() bool { return strings.Count(w.String(), "spin(") == rounds })
	before, _ := run.checkpoints()
	slow.open()
	run.want(wire.Completed)
	if after, _ := run.checkpoints(); after == before {
		t.Error("the checkpoint that gave way was never made")
	}
}

func TestAnExpiryOutlastsCheckpoints(t *testing.T) {
	t.Parallel()
	w := new(world)
	g := build("g", w.step("start", "input.n", nil), w.step("pay", "start", nil, asks), w.step("spin", "spin", nil),
		graph.Edge("start", "pay"), graph.Edge("start", "spin"), graph.Loop("spin", "spin", 5), graph.ApprovalExpiry(2*time.Second))
	run := onServer(t, worker.Config{CheckpointEvery: 1}, g, input{})
	contains(t, run.want(wire.Failed).Error.Message, "its approval expired")
	contains(t, run.rulings(), "pay:expired")
	if err := run.Resume(t.Context(), run.id, again); !errors.Is(err, starter.ErrState) {
		t.Errorf("resuming a failed run: %v", err)
	}
}

// With invalid input a run never has a shape, so the signal meets it before it has begun.
func TestASignalBeforeARunHasBegunIsIgnored(t *testing.T) {
	t.Parallel()
	c, queue := testenv.Client(t, ""), "early-"+wire.NewID()
	temporal, _ := testenv.Temporal(t)
	run := must(temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: queue}, "g", "not an object"))
	testenv.Host(t, worker.Config{Client: c, TaskQueue: queue}, build("g", new(world).step("a", "input.n", nil)))
	for ctx := patient(t); temporal.SignalWorkflow(ctx, run.GetID(), "", wire.ApprovalSignal, wire.Decision{}) == nil; {
		time.Sleep(20 * time.Millisecond) // Signals keep coming until the run has ended.
	}
	contains(t, fmt.Sprint(run.Get(patient(t), nil)), "the input is not valid")
}
