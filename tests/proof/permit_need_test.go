package proof

import (
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/permit"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

func TestADryRunNeedsNoPermits(t *testing.T) {
	b, requests := permitBench(t, "tool")
	b.graph.Security.OnViolation = security.DryRun
	ran := b.countRuns()
	if b.settle(); *ran != 1 || len(*requests) != 0 {
		t.Errorf("it ran %d times, and permits were requested %d times", *ran, len(*requests))
	}
}

func TestAnApprovedCallNeedsNoPermit(t *testing.T) {
	b, requests := permitBench(t, "strict")
	b.settle()
	b.graph.Tools["strict"].Permits = b.tool.Permits // A deploy, while the call waits.
	b.Decide(wire.Decision{ID: b.Approvals()[0].ID, Approve: new(true)})
	if b.settle(); b.Machine.Run.Status != wire.Completed || len(*requests) != 0 {
		t.Errorf("the run is %s, and permits were requested %d times", b.Machine.Run.Status, len(*requests))
	}
}

func TestACallAsksIfItsPermitsCannotBeRead(t *testing.T) {
	t.Run("their row holds something else", func(t *testing.T) {
		b, _ := permitBench(t, "tool")
		var turn string
		b.watch(func(_ wire.Task, r wire.Result) {
			if r.Turned != nil {
				turn = r.Turned.Head
			} else if r.Permits != nil {
				r.Permits.Row = turn
			}
		})
		if b.settle(); len(b.Approvals()) != 1 {
			t.Errorf("%d approvals are pending", len(b.Approvals()))
		}
	})
	t.Run("one deploy added their agent, and another removed it", func(t *testing.T) {
		b, _ := permitBench(t, "tool")
		inner := spec.NewAgent("Help.")
		inner.AutoHide, inner.Tools = new(false), []string{"plain", "tool"}
		inner.Model.Model = fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
			if permit.IsRequest(r.Messages[0].Content) {
				return fakemodel.Reply{Content: `{"permits":[{"tool":"tool"}]}`}
			}
			return calls(inner.Tools[r.Turn()], "{}")(r)
		}).Spec()
		helper := spec.NewAgentTool("helper", "", openArgs, inner)
		b.graph.Tools["helper"], b.graph.Tools["plain"].Marks = helper, []spec.Mark{{Label: untrusted}}
		b.agent(calls("helper", "{}")).Tools = []string{"helper", "strict"}
		b.watch(func(task wire.Task, r wire.Result) {
			if r.Begun != nil {
				b.graph.Tools["helper"] = helper
			} else if writesPermits(task) {
				delete(b.graph.Tools, "helper")
			}
		})
		delete(b.graph.Tools, "helper")
		if b.settle(); b.count(writesPermits) != 1 || len(b.Approvals()) != 1 {
			t.Errorf("permits were written %d times, and %d approvals are pending", b.count(writesPermits), len(b.Approvals()))
		}
	})
}
