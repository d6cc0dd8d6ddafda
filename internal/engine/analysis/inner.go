package analysis

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/engine/spec"
)

// An agent that is a tool is one node with no edges, however many call it.
// Its control is the label of all those calls.

// addInner adds a node for each agent that some node of the graph can reach as a tool.
func (f *flow) addInner() {
	for _, host := range f.graph.Nodes {
		for _, name := range f.graph.Reachable(host.Tools()) {
			a := f.graph.Tools[name].Agent
			if a == nil {
				continue
			}
			if f.nodes[name] == nil {
				f.nodes[name] = &node{Node: &spec.Node{Name: name, Agent: a}, control: caller}
				f.inner = append(f.inner, f.nodes[name])
			}
			f.nodes[name].hosts = append(f.nodes[name].hosts, f.nodes[host.Name])
		}
	}
}

// delegate notes a call of t with the given label and, if t is an agent, follows it there.
func (f *flow) delegate(t *spec.Tool, call facts) {
	if t.Agent == nil {
		return
	}
	n := f.nodes[t.Name]
	before := len(n.control)
	if n.control = union(n.control, call.sureIf(false)); n.pass == f.pass && len(n.control) == before {
		return
	}
	n.pass = f.pass
	output, failure := f.agent(n)
	n.output = union(n.output, union(output, failure).sureIf(false).through(n.Name))
}

// answer returns what t can add to its result or its error by being an agent.
func (f *flow) answer(t *spec.Tool) facts {
	if t.Agent == nil {
		return nil
	}
	return f.nodes[t.Name].output
}

// bound returns the arguments and facts that t binds, as n reads them. An inner agent reads what its hosts do.
func (f *flow) bound(n *node, t *spec.Tool) (args []argument) {
	readers := n.hosts
	if readers == nil {
		readers = []*node{n}
	}
	selectors := t.Bound()
	for _, name := range slices.Sorted(maps.Keys(selectors)) {
		var holds facts
		for _, reader := range readers {
			holds = union(holds, f.read(reader, selectors[name]).whole().sureIf(len(readers) == 1))
		}
		args = append(args, argument{name, true, holds})
	}
	return args
}
