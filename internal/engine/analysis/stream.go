package analysis

import (
	"maps"
	"slices"

	"github.com/weir/weir/security"
)

// A Stream is a sink that takes an agent's text and arguments to the run's
// readers. It stops no run: each reader gets the parts that it is cleared for.
type Stream struct {
	Node string `json:"node"`
	// Label is the highest that any of it can have.
	Label security.Label `json:"label"`
}

func (f *flow) streams() (streams []Stream) {
	for _, name := range slices.Sorted(maps.Keys(f.nodes)) {
		n := f.nodes[name]
		if n.Agent == nil || !n.Agent.Stream {
			continue
		}
		sent := union(n.context, n.holds)
		for _, tool := range n.Agent.Tools {
			for _, arg := range f.arguments(n, f.graph.Tools[tool]) {
				sent = union(sent, arg.holds)
			}
		}
		streams = append(streams, Stream{name, sent.where(notCaller).label()})
	}
	return streams
}
