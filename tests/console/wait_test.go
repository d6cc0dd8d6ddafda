package console

import (
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func TestARunsPageSaysWhatItWaitsFor(t *testing.T) {
	type stay struct {
		Until string `json:"until" weir:"private"`
	}
	w := newWorld(t)
	model := fakemodel.Model(func(fakemodel.Request) fakemodel.Reply {
		return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "ask_user", Arguments: `{"question":"Are you ` + guest + `?\u001b[2J"}`}}}
	})
	g := must(graph.New[stay, string]("stay", graph.Input(security.Trusted), graph.Wait[string]("payment", "paid", 0),
		graph.SleepUntil("nap", "input.until", graph.Cap(security.Private)), graph.Agent("clerk", "Ask.", graph.AskUser(0)),
		graph.Sleep("first", 0), graph.Edge("first", "payment"), graph.Edge("first", "nap"), graph.Edge("first", "clerk"), graph.Output("clerk")))
	w.host(worker.Config{Model: model.Spec()}, g)
	id := must(starter.Start(t.Context(), w.client, g, stay{"2131-03-04T05:06:07Z"})).ID
	eventually(t, "three waits", func() bool { return len(must(w.client.Waits(t.Context(), id))) == 3 })

	kinds := []string{"waits for its user's answer", "waits for the event <code>paid</code>", "sleeps."}
	wantAll(t, "the cleared page", w.approver("alice", security.Private).send("/runs/"+id, nil).text, append(kinds, guest+`?\x1b[2J`, "2131-03-04")...)
	low := w.approver("bob", security.Public).send("/runs/"+id, nil).text
	wantAll(t, "the public page", low, kinds...)
	wantNone(t, "the public page", low, guest, "2131-03-04")
}
