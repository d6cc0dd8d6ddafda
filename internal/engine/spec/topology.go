package spec

import (
	"maps"
	"math/big"
	"slices"
	"strings"
)

// order knows which nodes come before which, loop edges apart.
type order struct {
	index     map[string]int
	ancestors []big.Int // A bit set for each node.
}

func (o *order) before(a, b string) bool { return o.ancestors[o.index[b]].Bit(o.index[a]) == 1 }

// topology validates the edges and all that the nodes read.
func (b *builder) topology() {
	b.conditions = map[string]*Condition{}
	o := &order{index: map[string]int{}, ancestors: make([]big.Int, len(b.Nodes))}
	for i, n := range b.Nodes {
		o.index[n.Name] = i
	}
	edges := b.soundEdges()
	if !b.sort(o, edges) {
		return
	}
	loops := slices.DeleteFunc(slices.Clone(edges), func(e *Edge) bool { return e.Kind != Loop })
	for i, loop := range loops {
		b.loop(o, loop, loops[:i])
	}

	// A node reads what is certain to be settled: its ancestors and, from the
	// round before, itself and what follows it in a loop.
	for _, n := range b.Nodes {
		readable := func(other string) bool {
			return o.before(other, n.Name) || (other == n.Name || o.before(n.Name, other)) &&
				slices.ContainsFunc(loops, func(l *Edge) bool { return slices.Contains(l.Body, other) && slices.Contains(l.Body, n.Name) })
		}
		for _, sel := range b.selectors(n) {
			if sel.Root == ItemRoot {
				b.at("node", n.Name).require(n.Each != nil, "it reads %s, but maps over no list", sel)
				continue
			}
			b.at("node", n.Name).read(sel, readable)
			n.Reads = append(n.Reads, sel.Root)
		}
		n.Reads = slices.Compact(slices.Sorted(slices.Values(n.Reads)))
	}
	for _, e := range edges {
		if e.If != nil {
			b.conditions[e.Key()] = e.If
			for _, sel := range e.If.Reads {
				b.at("edge", e.Key()).read(sel, func(other string) bool { return other == e.From || o.before(other, e.From) })
			}
		}
	}
	if len(loops) > 0 && len(b.faults) == 0 {
		// Two loops that each lead into the other would each wait for the other's end.
		b.sort(&order{o.index, make([]big.Int, len(b.Nodes))}, b.Shape().Edges)
	}
	if b.Output.IsZero() {
		b.Output = Selector{Root: b.Nodes[len(b.Nodes)-1].Name}
	}
	for _, sel := range b.Output.Paths() {
		b.at("output", "").read(sel, func(string) bool { return true })
	}
}

// soundEdges returns the edges that join two nodes that exist.
func (b *builder) soundEdges() []*Edge {
	var sound []*Edge
	seen := map[string]bool{}
	for _, e := range b.Edges {
		at := b.at("edge", e.Key())
		from, to := at.exists(e.From), at.exists(e.To)
		if at.require(!seen[e.Key()], "it is declared twice") && from && to {
			sound = append(sound, e)
		}
		seen[e.Key()] = true
	}
	return sound
}

func (s site) exists(node string) bool {
	return s.b.nodes[node] != nil || s.require(false, "there is no node %q; %s", node, Suggest(node, slices.Sorted(maps.Keys(s.b.nodes))))
}

// sort fills in each node's ancestors, and reports whether every node can be reached.
func (b *builder) sort(o *order, edges []*Edge) bool {
	waits, next := make([]int, len(b.Nodes)), make([][]int, len(b.Nodes))
	linked := make([]bool, len(b.Nodes))
	for _, e := range edges {
		from, to := o.index[e.From], o.index[e.To]
		linked[from], linked[to] = true, true
		if e.Kind != Loop {
			waits[to]++
			next[from] = append(next[from], to)
		}
	}
	var ready []int
	for i, n := range b.Nodes {
		if waits[i] == 0 {
			ready = append(ready, i)
		}
		b.at("node", n.Name).require(linked[i] || len(b.Nodes) == 1, "no edge leads to it or from it; add one, or remove the node")
	}
	for i := 0; i < len(ready); i++ {
		from := ready[i]
		for _, to := range next[from] {
			set := &o.ancestors[to]
			set.Or(set, &o.ancestors[from]).SetBit(set, from, 1)
			if waits[to]--; waits[to] == 0 {
				ready = append(ready, to)
			}
		}
	}
	for i, n := range b.Nodes {
		b.at("node", n.Name).require(waits[i] == 0, "it can never be reached, since it lies on or behind a cycle; make the edge that leads back a loop with a bound")
	}
	return len(ready) == len(b.Nodes)
}

func (b *builder) loop(o *order, loop *Edge, earlier []*Edge) {
	at := b.at("edge", loop.Key())
	at.require(loop.Max > 0, "a loop needs a bound of at least 1")
	if !at.require(loop.From == loop.To || o.before(loop.To, loop.From), "a loop must lead back, but %s does not come before %s", loop.To, loop.From) {
		return
	}
	for _, n := range b.Nodes {
		if n.Name == loop.From || n.Name == loop.To || o.before(loop.To, n.Name) && o.before(n.Name, loop.From) {
			loop.Body = append(loop.Body, n.Name)
		}
	}
	for _, other := range earlier {
		shared := len(slices.DeleteFunc(slices.Clone(loop.Body), func(n string) bool { return !slices.Contains(other.Body, n) }))
		nested := shared == min(len(loop.Body), len(other.Body)) && other.From != loop.From
		at.require(shared == 0 || nested, "it overlaps %s; one loop must lie inside the other, and end at an earlier node", other.Key())
	}
}

// selectors returns all that n reads, through its tools' bound arguments too.
func (b *builder) selectors(n *Node) []Selector {
	var all []Selector
	for _, name := range slices.Sorted(maps.Keys(n.Inputs)) {
		all = append(all, n.Inputs[name].From.Paths()...)
	}
	if n.Each != nil {
		all = append(all, n.Each.List.Paths()...)
	}
	for _, name := range b.Reachable(n.Tools()) {
		if t := b.Tools[name]; t != nil {
			for _, arg := range slices.Sorted(maps.Keys(t.Bound())) {
				all = append(all, t.Bound()[arg].Paths()...)
			}
		}
	}
	return all
}

func (s site) read(sel Selector, readable func(node string) bool) {
	schema := s.b.Input.Schema
	if sel.Root != InputRoot {
		name, isError := strings.CutPrefix(sel.Root, ErrorRoot)
		if !s.exists(name) || !s.require(readable(name), "it reads %s, but %s does not come before it; add an edge", sel, name) {
			return
		}
		n := s.b.nodes[name]
		switch t := s.b.Tools[n.Tool]; {
		case isError || n.Each == nil && n.Agent != nil && n.Agent.Answer == nil:
			s.require(len(sel.Path) == 0, "it reads %s, but %s is text and has no fields", sel, sel.Root)
			return
		case n.Each == nil && n.Agent != nil:
			schema = n.Agent.Answer
		case n.Each == nil && t != nil:
			schema = t.Output
		default:
			return
		}
	}
	err := schema.CheckPath(sel.Path)
	s.require(err == nil, "it reads %s, but %v", sel, err)
}

// Shape returns the shape of a built graph.
func (g *Graph) Shape() *Shape {
	s := &Shape{Edges: slices.Clone(g.Edges), Output: g.Output, Limits: g.Limits}
	for _, n := range g.Nodes {
		bare := *n
		bare.Agent = nil
		s.Nodes = append(s.Nodes, bare)
	}
	for _, loop := range g.Edges {
		if loop.Kind != Loop {
			continue
		}
		for _, e := range g.Edges {
			if e.Kind != Loop && e.From != loop.From && slices.Contains(loop.Body, e.From) && !slices.Contains(loop.Body, e.To) {
				s.Edges = append(s.Edges, &Edge{From: loop.From, To: e.To, Kind: Hold})
			}
		}
	}
	return s
}
