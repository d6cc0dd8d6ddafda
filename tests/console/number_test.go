package console

import (
	"context"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/worker"
)

func TestALargeIDIsShownWithAllItsDigits(t *testing.T) {
	type record struct {
		ID any `json:"id"`
	}
	const id = "700000000000000123"
	w := newWorld(t)
	find := graph.Tool("find", "", func(context.Context, struct{}) (record, error) { return record{int64(700000000000000123)}, nil })
	remove := graph.Tool("remove", "", func(context.Context, record) (reservation, error) { return reservation{}, nil }, graph.Audited("id"))
	g := must(graph.New[trip, reservation]("removal", graph.Input(security.Trusted),
		graph.Step("find", find), graph.Step("remove", remove, graph.With("id", "find.id")), graph.Edge("find", "remove")))
	w.host(worker.Config{}, g)
	run := w.start(g)
	held, alice := w.waiting(run), w.approver("alice", security.Private)
	wantAll(t, "the approval", alice.send("/approvals/"+held.ID, nil).text, id)
	alice.send("/approvals/"+held.ID, decision("approve"))
	w.wantEnd(run, "completed")
	wantAll(t, "the run's audit log", alice.send("/runs/"+run, nil).text, id)
}
