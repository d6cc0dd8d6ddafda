package durable_test

import (
	"encoding/json"
	"errors"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	sdk "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func TestAGraphIsAChildWorkflowOnAUsersOwnWorker(t *testing.T) {
	t.Parallel()
	server, _ := testenv.Temporal(t)
	w, c, queue := new(world), testenv.Client(t, ""), "own-"+wire.NewID()
	own := sdk.New(server, queue, sdk.Options{})
	own.RegisterWorkflowWithOptions(func(ctx workflow.Context, child string) (int, error) {
		var run struct{ Output struct{ Value int } }
		ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{WorkflowID: child, WaitForCancellation: true})
		err := workflow.ExecuteChildWorkflow(ctx, "g", input{N: 10}).Get(ctx, &run)
		return run.Output.Value, err
	}, workflow.RegisterOptions{Name: "parent"})
	ok(t, worker.Register(t.Context(), own, worker.Config{Client: c, TaskQueue: queue, CheckpointEvery: 1, Logger: quiet}, build("g", trip(nil, nil, asks)(w)...)))
	ok(t, own.Start())
	t.Cleanup(own.Stop)

	begin := func() (client.WorkflowRun, live) {
		child := live{c, t, "child-" + wire.NewID()}
		parent := must(server.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: queue}, "parent", child.id))
		eventually(t, "the child has started", func() bool { _, err := c.Run(t.Context(), child.id); return err == nil })
		child.want(wire.Waiting)
		return parent, child
	}
	parent, child := begin()
	child.decide(true)
	var output int
	ok(t, parent.Get(patient(t), &output))
	equal(t, "the parent's result", output, 13)

	parent, child = begin()
	ok(t, server.CancelWorkflow(t.Context(), parent.GetID(), ""))
	if err := parent.Get(patient(t), nil); !temporal.IsCanceledError(err) {
		t.Errorf("the parent ended with %v", err)
	}
	child.want(wire.Cancelled)
	equal(t, "effects", w.String(), "a(10) b(11) c(12) a(10) b(11) undo-b(11) undo-a(10)")
}

func TestStartsThatCouldRepeatOrForgeARunAreRefused(t *testing.T) {
	t.Parallel()
	server, _ := testenv.Temporal(t)
	w, queue := new(world), "refuse-"+wire.NewID()
	serve(t, worker.Config{Client: testenv.Client(t, ""), TaskQueue: queue}, build("g", w.step("a", "input.n", nil)))
	refusal := func(policy *temporal.RetryPolicy, arguments ...any) string {
		err := must(server.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: queue, RetryPolicy: policy}, "g", arguments...)).Get(patient(t), nil)
		if err == nil {
			t.Fatal("the run completed")
		}
		return err.Error()
	}
	contains(t, refusal(&temporal.RetryPolicy{MaximumAttempts: 3}, input{}), "cannot have a retry policy")
	contains(t, refusal(nil, input{}, json.RawMessage(`{"weir_checkpoint":1,"state":{}}`)), "cannot be started from a checkpoint")
	equal(t, "effects", w.String(), "")
}

func TestATerminatedWorkflowIsShownAsFailed(t *testing.T) {
	t.Parallel()
	server, _ := testenv.Temporal(t)
	w := new(world)
	run := onServer(t, worker.Config{}, build("g", trip(nil, nil, asks)(w)...), input{})
	run.want(wire.Waiting)
	id := run.pending()[0].ID
	ok(t, server.TerminateWorkflow(t.Context(), run.id, "", "by hand"))
	if err := run.Approve(patient(t), id); !errors.Is(err, starter.ErrAlreadyDecided) {
		t.Errorf("approving: %v", err)
	}
	contains(t, run.want(wire.Failed).Error.Message, "terminated", "nothing was compensated")
	equal(t, "pending approvals", len(run.pending()), 0)
	equal(t, "effects", w.String(), "a(0) b(1)")
}

func TestAMapKeepsToItsConcurrency(t *testing.T) {
	t.Parallel()
	const bound = 3
	var mu sync.Mutex
	running, most, filled := 0, 0, newLatch(t)
	count := func(by int) {
		mu.Lock()
		defer mu.Unlock()
		running += by
		if most = max(most, running); most == bound {
			filled.open()
		}
	}
	w := new(world)
	g := build("g", w.each("a", bound, func(a args, nth int) error {
		count(1)
		defer count(-1)
		return filled.hold(a, nth)
	}, graph.Timeout(time.Hour)))
	onServer(t, worker.Config{}, g, input{Items: upTo(20)}).want(wire.Completed)
	mu.Lock()
	defer mu.Unlock()
	equal(t, "items at once", most, bound)
}
