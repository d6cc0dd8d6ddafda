package durable_test

import (
	"database/sql"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/worker"
)

// backUp copies the runs in an SQLite store, and returns a function that puts the copy back.
func backUp(t *testing.T, path string) (restore func()) {
	db := must(sql.Open("sqlite", "file:"+path+"?_txlock=immediate&_pragma=busy_timeout(30000)"))
	t.Cleanup(func() { _ = db.Close() })
	each := func(statements string) {
		tx := must(db.Begin())
		for _, table := range []string{"weir_runs", "weir_blobs", "weir_claims", "weir_steps", "weir_audit", "weir_approvals"} {
			must(tx.Exec(strings.ReplaceAll(statements, "@", table)))
		}
		ok(t, tx.Commit())
	}
	each("CREATE TABLE copy_@ AS SELECT * FROM @")
	return func() { each("DELETE FROM @; INSERT INTO @ SELECT * FROM copy_@") }
}

// reset takes the run's history back to the nth workflow task, as restoring an older Temporal would.
func (l live) reset(nth int) {
	server, _ := testenv.Temporal(l.t)
	var tasks []int64
	for _, event := range testenv.Histories(l.t, server, l.id)[0].GetEvents() {
		if event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			tasks = append(tasks, event.GetEventId())
		}
	}
	must(server.ResetWorkflowExecution(l.t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: client.DefaultNamespace, WorkflowExecution: &common.WorkflowExecution{WorkflowId: l.id},
		WorkflowTaskFinishEventId: tasks[(nth+len(tasks))%len(tasks)], RequestId: wire.NewID(),
		ResetReapplyExcludeTypes: []enums.ResetReapplyExcludeType{enums.RESET_REAPPLY_EXCLUDE_TYPE_SIGNAL},
	}))
}

// wantDispute waits for the stall of the whole run, whatever the store said of it before.
func (l live) wantDispute(cause string) {
	l.t.Helper()
	eventually(l.t, "the run has stalled", func() bool { return len(must(l.store().Run(l.t.Context(), l.id)).Stalls) > 0 })
	contains(l.t, l.wantStall(wire.Diverged, cause).Reason.Message, "weir audit", "weir resume --failed")
}

func TestAResetStallsBeforeAModelCanPayInAnotherOrder(t *testing.T) {
	t.Parallel()
	w, conversations := new(world), new(atomic.Int64)
	model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if r.Turn() > 0 {
			return says("done")
		}
		reply := calls("pay", 1)
		if conversations.Add(1) > 1 {
			reply.Calls = append(calls("look", 0).Calls, reply.Calls...)
		}
		return reply
	})
	g := build("g", graph.Agent("agent", "Pay.", w.tool("pay", nil, w.undo("pay", nil)), w.tool("look", nil)))
	run := onServer(t, worker.Config{Model: model.Spec()}, g, input{})
	run.want(wire.Completed)
	run.reset(0)
	run.wantDispute(wire.HistoryBehind)
	run.resume(failed)
	equal(t, "failure", run.want(wire.Failed).Error.Kind, string(wire.Diverged))
	equal(t, "effects", w.String(), "pay(1)")
	equal(t, "audit log", run.rulings(), "pay:allowed :marked_failed")
}

func TestAResetThatIsResumedRepeatsNoClaimedEffect(t *testing.T) {
	t.Parallel()
	for _, nth := range []int{0, 1, 3} {
		w := new(world)
		run := onServer(t, worker.Config{}, build("g", middle(nil)(w)...), input{})
		run.want(wire.Completed)
		run.reset(nth)
		run.wantDispute(wire.HistoryBehind)
		run.resume(again)
		equal(t, "output", string(run.want(wire.Completed).Output), "3")
		equal(t, "effects", w.String(), "a(0) b(1) c(2)")
		journal(t, run.store(), run.await(wire.Completed).Key)
	}
}

func TestAResetOffersOnlyTheApprovalsOfTheNewHistory(t *testing.T) {
	t.Parallel()
	w := new(world)
	run := onServer(t, worker.Config{}, build("g", middle(nil, asks)(w)...), input{})
	run.want(wire.Waiting)
	run.reset(1)
	run.wantDispute(wire.HistoryBehind)
	run.resume(again)
	run.want(wire.Waiting)
	equal(t, "pending approvals", len(run.pending()), 1)
	run.decide(true)
	run.want(wire.Completed)
	equal(t, "effects", w.String(), "a(0) b(1) c(2)")
}

func TestAnOlderStoreStallsTheRun(t *testing.T) {
	t.Parallel()
	w, path := new(world), filepath.Join(t.TempDir(), "weir.db")
	c := testenv.Client(t, path)
	g := build("g", w.step("a", "input.n", nil, asks), w.step("b", "a", nil, asks), graph.Edge("a", "b"))
	serve(t, worker.Config{Client: c}, g)
	run := start(t, c, g, input{})
	run.want(wire.Waiting)
	restore := backUp(t, path)
	run.decide(true)
	var second string
	eventually(t, "the second approval is pending", func() bool {
		for _, a := range run.pending() {
			second = a.ID
		}
		return len(w.list()) == 1 && second != ""
	})
	restore()
	ok(t, run.signal(second, true))
	run.wantDispute(wire.StoreBehind)
	equal(t, "effects while it is stalled", w.String(), "a(0)")
	equal(t, "pending approvals", len(run.pending()), 0)
	run.resume(again)
	run.want(wire.Completed)
	equal(t, "effects", w.String(), "a(0) b(1)")
}

// The copy has all that Temporal knows to be stored, and lacks only the claim.
func TestAStoreThatLostAClaimDoesNotPayTwice(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	killed := spawn(t, b.role)
	run := b.pay(t, "once", 10)
	killed.kill()
	b.open()
	db := must(sql.Open("sqlite", "file:"+b.database()+"?_pragma=busy_timeout(30000)"))
	defer db.Close()
	must(db.Exec("DELETE FROM weir_claims WHERE doc IS NULL"))
	spawn(t, b.role)

	run.want(wire.Stalled)
	run.wantDispute(wire.StoreBehind)
	run.resume(again)
	run.wantStall(wire.Unknown, "pay was interrupted")
	run.resume(result("77"))
	run.want(wire.Completed)
	equal(t, "requests", b.ledger(), "file(77) open(10) pay(11)")
}

func TestARowThatTheStoreLostStallsTheRun(t *testing.T) {
	t.Parallel()
	w := new(world)
	g := build("g", w.step("a", "input.n", nil, private), w.step("b", "a", nil, graph.Audited("n")), graph.Edge("a", "b"))
	run := inMemory(t, memoryStore(t), g, nil, input{}, true, 0)
	run.await(wire.Waiting)
	run.env.Store = memoryStore(t)
	run.Deploy(run.env)
	run.decide(true)
	for range 2 {
		contains(t, run.await(wire.Stalled).Stalls[0].Failure.Message, wire.StoreBehind)
		run.resume(again)
	}
	run.await(wire.Stalled)
	run.resume(failed)
	equal(t, "status", run.await(wire.Failed).Status, wire.Failed)
	equal(t, "effects", w.String(), "a(0)")
}
