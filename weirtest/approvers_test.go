package weirtest_test

import (
	"context"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/weirtest"
)

func TestApproversAreEnforced(t *testing.T) {
	pay := graph.Tool("refund", "", reply[amount]("paid"), graph.Approvers(graph.NotStarter()),
		graph.Check(func(_ context.Context, a amount) (graph.Verdict, error) {
			if a.Cents > 50000 {
				return graph.AskApprovers("over 500", graph.Role("finance"), graph.TwoPeople()), nil
			}
			return graph.AskApprovers("over 50", graph.Role("finance")), nil
		}))
	g := build[string](t, graph.Agent("agent", "Help.", pay))
	run := func(cents int) *result {
		return weirtest.Run(t, g, ana, weirtest.Script(weirtest.Call("refund", amount{cents})), weirtest.StartedBy("sam"))
	}

	run(9000).ApproveAs("refund", "rui", "support").DenyAs("refund", "rui").ApproveAs("refund", "sam", "finance").WantNotRan("refund").
		ApproveAs("refund", "fay", "finance").WantRan("refund")

	r := run(90000).ApproveAs("refund", "fay", "finance").ApproveAs("refund", "fay", "finance").WantNotRan("refund")
	equal(t, r.Pending[0].Approvers, "two people with the role finance, not whoever started the run")
	r.Approve("refund").WantRan("refund")

	run(90000).Approve("refund").WantRan("refund")
	run(90000).DenyAll().WantNotRan("refund").WantCompleted()
}
