package threads_test

import (
	"context"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/analysis"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

// A later node's secret reaches the agent only through the thread.
func TestCheckPredictsWhatRememberingShows(t *testing.T) {
	t.Parallel()
	post := graph.Tool("post", "Posts.", func(context.Context, payment) (string, error) { return "posted", nil }, ours, graph.AcceptsUntrusted())
	for _, remember := range [][]graph.AgentOption{nil, {graph.Remember(0)}} {
		g := build(graph.Agent("assistant", "Help.", append(remember, post)...), graph.Step("vault", vault), graph.Edge("assistant", "vault"))
		predicted := false
		for _, sink := range analysis.Check(spec.Of(g)).Sinks {
			for _, v := range sink.Violations {
				predicted = predicted || sink.Tool == "post" && v.Kind == security.AboveCap
			}
		}
		th := weirtest.NewThread(t, g)
		th.Send("Hello.", says("Hi.")).WantCompleted()
		asked := len(th.Send("Post it.", weirtest.Script(weirtest.Call("post", payment{"all"}))).Pending) > 0
		if want := remember != nil; predicted != want || asked != want {
			t.Errorf("remembers %t, asked %t, predicted %t", want, asked, predicted)
		}
	}
}
