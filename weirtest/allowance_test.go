package weirtest_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

// A model gets no more bits by calling an agent again.
func TestCallsOfAnAgentShareOneAllowance(t *testing.T) {
	const calls = 3
	for name, c := range map[string]struct {
		source graph.ToolOption
		told   int
	}{
		"secret":    {graph.Returns(security.Trusted, security.Private), 1},
		"untrusted": {graph.Returns(security.Untrusted, security.Public), 1},
	} {
		t.Run(name, func(t *testing.T) {
			fetch := graph.Tool("fetch", "", func(context.Context, wording) (string, error) { return "hidden", nil }, c.source)
			reader := graph.AgentTool[wording]("reader", "Reads a page.", "Read.", graph.ModelCap(security.Public), fetch)
			g := trustedGraph(t, graph.OutcomeBits(1), graph.Agent("clerk", "Read three pages.", reader))
			r := weirtest.Run(t, g, wording{}, weirtest.Agents{
				"clerk":  weirtest.Script(slices.Repeat([]weirtest.Turn{weirtest.Call("reader", wording{"page"})}, calls)...),
				"reader": weirtest.Script(weirtest.Call("fetch", wording{"page"}), weirtest.Answer("read")),
			})
			told := len(r.Calls)
			for _, request := range r.Requests {
				told -= strings.Count(request, "Which of them it is, is hidden too")
			}
			if len(r.Calls) != calls || told != c.told {
				t.Errorf("of %d calls, the readers were told how %d ended; want %d of %d\n%s", len(r.Calls), told, c.told, calls, r)
			}
		})
	}
}
