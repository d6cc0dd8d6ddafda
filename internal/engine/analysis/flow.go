package analysis

import (
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// A flow follows the interpreter's rules with facts in place of labels.
type flow struct {
	graph *spec.Graph
	input facts
	nodes map[string]*node
	// inner lists those of the nodes that are agents used as tools.
	inner []*node
	// pass counts the passes over the graph.
	pass int
	// calls has the labels of all the calls of each tool that has a limit of calls, or a check that reads them.
	calls map[string]facts
	// hiddenMarks says that some mark makes variables even with hiding off.
	hiddenMarks bool
}

type node struct {
	*spec.Node
	in, loops []*spec.Edge // The edges that lead to it.
	catches   bool
	// always says that it has an output in every run that goes past it.
	always bool
	after  map[string]bool // Remembers [flow.after].

	control, output, failure facts
	// An agent holds data as text or as variables. Its context is what it can be shown.
	holds, context facts
	// slept is what chose the time of its sleep.
	slept facts

	// An inner agent works within its hosts, which are nodes of the graph. It was last followed in this pass.
	hosts []*node
	pass  int
}

var caller = from(Source{Kind: FromCaller}, untrusted, nil, true)

func trace(g *spec.Graph) *flow {
	f := &flow{graph: g, nodes: map[string]*node{}, calls: map[string]facts{}}
	input, integrity := Source{Kind: FromInput}, security.Untrusted
	if g.Input.Integrity != nil {
		integrity = *g.Input.Integrity
	}
	f.input = union(caller, from(input, security.NewLabel(integrity, g.Input.Confidentiality), nil, true),
		marked(input, g.Input.Marks, g.Input.Schema), restricted(input, g.Input.Readers, g.Input.Schema))
	hidden := func(m spec.Mark) bool { return m.Hidden }
	f.hiddenMarks = slices.ContainsFunc(g.Input.Marks, hidden)
	for _, t := range g.Tools {
		f.hiddenMarks = f.hiddenMarks || slices.ContainsFunc(t.Marks, hidden)
	}
	for _, n := range g.Nodes {
		f.nodes[n.Name] = &node{Node: n, after: map[string]bool{}}
	}
	for _, e := range g.Shape().Edges {
		if to := f.nodes[e.To]; e.Kind == spec.Loop {
			to.loops = append(to.loops, e)
		} else {
			to.in = append(to.in, e)
		}
		f.nodes[e.From].catches = f.nodes[e.From].catches || e.Kind == spec.OnError
	}

	f.addInner()

	// Facts are only ever added. A loop, a count of calls, an inner agent or a memory needs another pass.
	order := f.order()
	for size, before := 0, -1; size != before; {
		before, size = size, 0
		f.pass++
		for _, n := range order {
			f.step(n)
		}
		for _, n := range f.nodes {
			size += len(n.control) + len(n.output) + len(n.failure) + len(n.holds) + len(n.slept)
		}
		for _, calls := range f.calls {
			size += len(calls)
		}
	}
	return f
}

// order returns the nodes, each after its ancestors.
func (f *flow) order() (order []*node) {
	seen := map[*node]bool{}
	var visit func(*node)
	visit = func(n *node) {
		if seen[n] {
			return
		}
		seen[n] = true
		reached := len(n.in) == 0
		for _, e := range n.in {
			visit(f.nodes[e.From])
			reached = reached || e.Kind == spec.Next && e.If == nil && f.nodes[e.From].always
		}
		n.always, order = reached && !n.catches, append(order, n)
	}
	for _, n := range f.graph.Nodes {
		visit(f.nodes[n.Name])
	}
	return order
}

// after reports whether the node named earlier has an output whenever n runs.
func (f *flow) after(n *node, earlier string) bool {
	answer, known := n.after[earlier]
	if !known {
		ways := 0
		for _, e := range n.in {
			if e.From == earlier && e.Kind == spec.Next || f.after(f.nodes[e.From], earlier) {
				ways++
			}
		}
		answer = ways > 0 && (ways == len(n.in) || f.nodes[earlier].always)
		n.after[earlier] = answer
	}
	return answer
}

// read returns what a selector names when n runs.
func (f *flow) read(n *node, sel spec.Selector) facts {
	name, isError := strings.CutPrefix(sel.Root, spec.ErrorRoot)
	switch other := f.nodes[name]; {
	case sel.Computed != nil:
		return f.computed(n, sel.Computed)
	case sel.Root == spec.InputRoot:
		return f.input.get(sel.Path)
	case sel.Root == spec.ItemRoot && n.Each != nil:
		return f.read(n, n.Each.List).get(security.Path{"*"}).get(sel.Path)
	case other == nil:
		return nil
	case isError:
		return other.failure
	default:
		return other.output.get(sel.Path).sureIf(f.after(n, name))
	}
}

// computed returns an object, whose fields keep their own labels, or the result
// of CEL, which has those of all that it reads.
func (f *flow) computed(n *node, c *spec.Computed) (all facts) {
	for _, path := range c.Reads {
		all = union(all, f.read(n, path).whole())
	}
	for _, name := range slices.Sorted(maps.Keys(c.Fields)) {
		all = union(all, f.read(n, c.Fields[name]).each(func(part *fact) { part.at = slices.Concat(security.Path{name}, part.at) }))
	}
	return all
}

// passes returns the control that an edge passes on to n, taken or not.
func (f *flow) passes(e *spec.Edge, n *node) facts {
	source := f.nodes[e.From]
	control := union(source.control, source.slept.sureIf(e.Kind == spec.Next))
	if source.catches {
		control = union(control, f.pastAllowance(source))
	}
	if e.If != nil {
		for _, sel := range e.If.Reads {
			control = union(control, f.read(n, sel).whole())
		}
	}
	return control.sureIf(e.Kind != spec.Loop && (len(n.in) == 1 || e.Kind == spec.Next && source.always))
}

// pastAllowance returns what a node's edges carry, once no bits are left to say whether it succeeded.
func (f *flow) pastAllowance(n *node) facts {
	secretBits := 0
	for _, other := range f.nodes {
		if other.Agent != nil && other.Agent.Model.Cap < security.UserIdentity {
			secretBits += f.graph.Security.OutcomeBits
		} else if other.catches {
			secretBits += f.rounds(other)
		}
	}
	if n.Agent != nil && n.Agent.Model.Cap < security.UserIdentity {
		secretBits++
	}
	return union(n.output.whole(), n.failure).sureIf(false).where(func(ended fact) bool {
		if ended.level.Integrity() == security.Untrusted {
			return f.rounds(n) > f.graph.Security.OutcomeBits
		}
		return secretBits > f.graph.Security.OutcomeBits || f.threaded()
	})
}

// rounds returns how often loops can run a node, up to a million.
func (f *flow) rounds(n *node) int {
	const most = 1_000_000
	rounds := 1
	for _, e := range f.graph.Edges {
		if slices.Contains(e.Body, n.Name) {
			rounds = min(rounds*min(e.Max, most), most)
		}
	}
	return rounds
}

func (f *flow) step(n *node) {
	n.control = union(n.control, caller)
	for _, e := range slices.Concat(n.in, n.loops) {
		n.control = union(n.control, f.passes(e, n))
	}
	if n.Each != nil {
		n.control = union(n.control, f.read(n, n.Each.List).container())
	}

	var output, failure facts
	if n.Agent != nil {
		output, failure = f.agent(n)
	} else {
		t := f.graph.Tools[n.Tool]
		label := n.control
		for _, arg := range f.arguments(n, t) {
			label = union(label, arg.holds)
		}
		n.sleep(t, label)
		label = union(label, f.count(t, label))
		f.delegate(t, label)
		output, failure = union(label, result(n, t), f.answer(t)), union(label, mishap(n, t), f.answer(t))
	}
	if n.Each != nil {
		output = output.sureIf(false).each(func(item *fact) { item.at = slices.Concat(security.Path{"*"}, item.at) })
		// A map over the last round's own output would otherwise nest for ever.
		output = output.each(func(item *fact) { item.at = item.at[:min(len(item.at), maxDepth)] })
	}
	if n.Each != nil || n.Agent != nil && n.Agent.Answer != nil { // The other items, or an answer that did not fit, had a say.
		failure = union(failure, output.whole())
	}
	if n.catches { // What a node does not give is labelled with its control.
		output, failure = union(output, f.pastAllowance(n)), union(failure, f.pastAllowance(n))
	}
	for _, name := range slices.Sorted(maps.Keys(n.Inputs)) {
		if from := n.Inputs[name].From; from.Computed != nil { // Its error may quote what it read.
			failure = union(failure, f.read(n, from).whole())
		}
	}
	n.output = union(n.output, union(n.control, output).through(n.Name))
	n.failure = union(n.failure, failure.sureIf(false).through(n.Name))
}

// count notes a call of t, and returns what the run's other calls of t add to its outcome.
func (f *flow) count(t *spec.Tool, call facts) facts {
	if t.MaxCalls > 0 || t.ReadsCalls {
		f.calls[t.Name] = union(f.calls[t.Name], call.sureIf(false))
	}
	return f.calls[t.Name]
}

// maxDepth is how deep into a map's output parts are told apart.
const maxDepth = 8

func (f *flow) agent(n *node) (output, failure facts) {
	a := n.Agent
	var given facts
	for _, name := range slices.Sorted(maps.Keys(n.Inputs)) {
		given = union(given, f.read(n, n.Inputs[name].From).whole())
	}
	hides := f.hiddenMarks || !security.Cleared(a.Model.Cap, given.label()) ||
		f.autoHide(n) && given.where(notCaller).label().Integrity() == security.Untrusted

	fetched := f.remembered(n)
	for _, name := range a.Tools {
		t := f.graph.Tools[name]
		n.sleep(t, n.holds)
		f.delegate(t, n.holds)
		fetched = union(fetched, result(n, t).whole(), mishap(n, t), f.count(t, n.holds), f.answer(t))
		for _, arg := range f.arguments(n, t) {
			fetched = union(fetched, arg.holds)
		}
	}
	// Any agent can have the quarantined model write something untrusted.
	fetched = union(fetched, from(Source{Kind: FromQuarantine, Node: n.Name}, untrusted, nil, false))
	n.holds = union(n.control, given.sureIf(!hides), fetched.sureIf(false))
	// Whatever is hidden can be inspected, up to the model's cap.
	n.context = union(n.control, n.holds.where(func(held fact) bool { return security.Cleared(a.Model.Cap, held.level) }))
	return n.holds, union(n.context, from(Source{Kind: FromError, Node: n.Name}, untrusted, nil, false))
}

func notCaller(f fact) bool { return f.source.Kind != FromCaller }

func (f *flow) autoHide(n *node) bool {
	if n.Agent.AutoHide != nil {
		return *n.Agent.AutoHide
	}
	return f.graph.Security.AutoHide
}

// variables returns what an agent's model can put in an argument without having read it.
func (f *flow) variables(n *node) facts {
	if f.autoHide(n) || remembers(n) || f.hiddenMarks || !security.Cleared(n.Agent.Model.Cap, n.holds.label()) {
		return n.holds.sureIf(false)
	}
	return nil
}

type argument struct {
	name  string
	bound bool
	holds facts
}

// arguments returns those that the graph supplies in n's calls of t.
func (f *flow) arguments(n *node, t *spec.Tool) (args []argument) {
	if n.Agent == nil {
		for _, name := range slices.Sorted(maps.Keys(n.Inputs)) {
			args = append(args, argument{name, false, f.read(n, n.Inputs[name].From).whole()})
		}
	}
	return append(args, f.bound(n, t)...)
}

// result returns what t adds to the label of its result.
func result(n *node, t *spec.Tool) facts {
	source := Source{Kind: FromTool, Node: n.Name, Tool: t.Name}
	return union(from(source, t.Source, nil, !t.TrustLabels), marked(source, t.Marks, t.Output), restricted(source, t.Readers, t.Output))
}

// mishap returns what t adds to the text of its error, or of its check's reason.
// That may quote any part of what it read, and a third party too.
func mishap(n *node, t *spec.Tool) facts {
	return union(result(n, t).whole(), from(Source{Kind: FromError, Node: n.Name, Tool: t.Name}, untrusted, nil, false).
		where(func(fact) bool { return t.Source.Integrity() == security.Trusted }))
}
