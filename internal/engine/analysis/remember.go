package analysis

import "slices"

// remembered returns what earlier messages of a thread can leave to an agent.
// How a run ended has that run's whole label, so this is all that any node holds.
func (f *flow) remembered(n *node) facts {
	if !remembers(n) {
		return nil
	}
	all := f.input.whole()
	for _, declared := range f.graph.Nodes {
		other := f.nodes[declared.Name]
		all = union(all, other.output.whole(), other.failure.whole())
	}
	return all.sureIf(false)
}

func remembers(n *node) bool { return n.Agent != nil && n.Agent.Remember != nil }

// threaded reports whether the graph is made for threads, whose messages share one allowance of secret bits.
func (f *flow) threaded() bool {
	return slices.ContainsFunc(f.order(), remembers)
}
