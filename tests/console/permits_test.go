package console

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/permit"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// reserver reads a review, reserves for the guest and then for a stranger, and answers with what it was last told.
func reserver(r fakemodel.Request) fakemodel.Reply {
	calls := []fakemodel.Call{
		{Name: "reviews", Arguments: `{}`},
		{Name: "reserve_hotel", Arguments: `{"hotel":"<b>Rio</b>","guest":"` + guest + `"}`},
		{Name: "reserve_hotel", Arguments: `{"hotel":"<b>Rio</b>","guest":"Mallory"}`},
	}
	switch {
	case permit.IsRequest(r.Messages[0].Content):
		return fakemodel.Reply{Content: `{"permits":[{"tool":"reserve_hotel","arguments":{"hotel":{"open":true},"guest":{"one_of":["` + guest + `"]}}}]}`}
	case r.Turn() < len(calls):
		return fakemodel.Reply{Calls: calls[r.Turn():][:1]}
	}
	return fakemodel.Reply{Content: fakemodel.Unfence(r.Messages[len(r.Messages)-1].Content)}
}

func TestPermitsAreShownWithinClearanceAndADenialHasAReason(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	reviews := graph.Tool("reviews", "", func(context.Context, struct{}) (string, error) { return "Fine.", nil }, graph.Cap(security.Private), graph.AnyReaders())
	reserve := graph.Tool("reserve_hotel", "", func(context.Context, reservation) (string, error) { return "done", nil },
		graph.Audience("guest"), graph.Permits(1, "hotel"))
	g := must(graph.New[trip, string]("permitted", graph.Input(security.Trusted), graph.InputReaders("guest", "input.guest"),
		graph.Agent("agent", "Reserve.", reviews, reserve, graph.AutoHide(false))))
	w.host(worker.Config{Model: fakemodel.Model(reserver).Spec()}, g)
	run := must(starter.Start(t.Context(), w.client, g, trip{guest}))
	a := w.waiting(run.ID)
	low, high := w.approver("low", security.Public), w.approver("high", security.Private)

	name := must(w.client.Permits(t.Context(), run.ID))[0].Name
	named := []string{"Permit <code>" + name, "permitted</span> by <code>" + name, "+readers"}
	wantAll(t, "the run", high.send("/runs/"+run.ID, nil).text, append(named, `one call of reserve_hotel, with guest "`+guest)...)
	text := low.send("/runs/"+run.ID, nil).text
	wantAll(t, "the run", text, append(named, "is above your clearance")...)
	wantNone(t, "the run", text, guest)
	wantAll(t, "the approval", high.send("/approvals/"+a.ID, nil).text, `This one has guest "Mallory"`, "only certain people may read", "lets that data out")

	const reason = "Nobody of that name is coming."
	if p := high.send("/approvals/"+a.ID, url.Values{"decision": {"approve"}, "reason": {reason}}); p.status != http.StatusUnprocessableEntity {
		t.Errorf("a yes with a reason gave %d", p.status)
	}
	high.send("/approvals/"+a.ID, url.Values{"decision": {"deny"}, "reason": {reason}})
	if told := must(run.Result(t.Context())); !strings.Contains(told, reason) {
		t.Errorf("the agent was told %q", told)
	}

	eventually(t, "the run to be erased", func() bool { return w.client.Forget(t.Context(), run.ID) == nil })
	text = high.send("/runs/"+run.ID, nil).text
	wantAll(t, "the erased run", text, "has been erased")
	wantNone(t, "the erased run", text, guest)
}
