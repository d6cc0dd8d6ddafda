package yamlgraph

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/adapter/mcpclient"
	"github.com/weir/weir/internal/engine/expr"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/yamlfile"
	"github.com/weir/weir/security"
)

// A builder makes a graph of a decoded file.
type builder struct {
	*loader
	// servers is nil when none has been started, and tools have no code.
	servers map[string]*mcpclient.Server
	graph   *spec.Graph
	// paths gives the part of the file that declares a tool or an edge, where its name does not.
	paths map[spec.Fault]string
	// roots are the names with which a selector of a node may start.
	roots []string
}

func (l *loader) build(servers map[string]*mcpclient.Server) *spec.Graph {
	r, f := l.Report, l.file
	b := &builder{l, servers, spec.New(f.Graph), map[spec.Fault]string{}, nil}
	g := b.graph
	g.Security, g.Limits = spec.Security(f.Security), b.limits(f.Limits)
	g.Input = spec.Input{Integrity: &f.Input.Integrity, Confidentiality: f.Input.Confidentiality, Schema: f.Input.Schema, Marks: b.marks("input", f.Input.Labels)}
	g.Input.Scan, g.Input.Readers = b.pathList("input.scan", f.Input.Scan), b.readers("input", f.Input.Readers, f.Input.Labels)
	inFileOrder := func(x, y string) int { return cmp.Compare(r.Order(join("nodes", x)), r.Order(join("nodes", y))) }
	names := slices.SortedFunc(maps.Keys(f.Nodes), inFileOrder)
	roots := append([]string{spec.InputRoot, "error"}, names...)
	b.roots = append(slices.Clip(roots), spec.ItemRoot)
	g.Description, g.Acknowledged = f.Description, f.Acknowledge
	if f.Output != nil {
		g.Output = b.selector("output", *f.Output, roots)
	}
	tools := maps.Clone(f.Tools)
	if tools == nil {
		tools = map[string]tool{}
	}
	for _, name := range names {
		g.Nodes = append(g.Nodes, b.node(name, f.Nodes[name], tools))
	}
	b.checkModelsAreUsed()
	for _, name := range sorted(tools) {
		g.Tools[name] = b.tool(name, tools[name])
	}
	b.noteUnchecked()
	for i, e := range f.Edges {
		g.Edges = append(g.Edges, b.edge(join("edges", strconv.Itoa(i)), e, roots))
	}
	if refused, ok := errors.AsType[*spec.BuildError](g.Build()); ok {
		b.place(refused.Faults)
	}
	return g
}

func (b *builder) limits(l limits) spec.Limits {
	if l.Cost != nil && *l.Cost == 0 && !b.Faulty("limits.cost") { // The engine would take it for no limit.
		b.At("limits.cost", "it must be more than 0; for no limit, remove it")
	}
	return spec.Limits{Turns: l.Turns, ToolCalls: l.ToolCalls, Tokens: l.Tokens, Approvals: l.Approvals, Cost: *cmp.Or(l.Cost, new(0.0))}
}

func exactlyOne(given ...bool) bool {
	return len(slices.DeleteFunc(given, func(g bool) bool { return !g })) == 1
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// place reports each fault at its line, unless an earlier problem may have caused it.
func (b *builder) place(faults []spec.Fault) {
	earlier := *b.Report
	for _, f := range faults[:min(len(faults), 10*yamlfile.MaxProblems)] {
		path := cmp.Or(b.paths[spec.Fault{Where: f.Where, Name: f.Name}], f.Where)
		if path == "tool" || path == "node" {
			path = join(path+"s", f.Name)
		}
		if !earlier.Faulty(path) && (path != "graph" || !earlier.Faulty("nodes")) {
			b.At(b.Narrow(path, f.Detail), "%s", f.Detail)
		}
	}
	if len(b.Problems()) == 0 {
		b.At("graph", "%s", faults[0])
	}
}

func (b *builder) path(at, s string) security.Path {
	path, err := security.ParsePath(s)
	if err != nil {
		b.At(at, "%v", err)
	}
	return path
}

func (b *builder) marks(at string, labels map[string]label) []spec.Mark {
	var marks []spec.Mark
	for _, path := range sorted(labels) {
		l, at := labels[path], join(at, "labels", path)
		m := spec.Mark{Path: b.path(at, path), Label: security.NewLabel(l.Integrity, l.Confidentiality), Hidden: l.Hidden}
		if m.Label != (security.Label{}) || m.Hidden {
			marks = append(marks, m)
		} else if l.Readers == nil && !b.Faulty(at) {
			b.At(at, "a field's label can only be higher than the whole's, so this one does nothing; label the other fields instead")
		}
	}
	return marks
}

// node adds to tools the graph that n calls, if it is not declared there.
func (b *builder) node(name string, n node, tools map[string]tool) *spec.Node {
	at := join("nodes", name)
	built := &spec.Node{Name: name, Tool: cmp.Or(n.Tool, n.Call), Inputs: b.inputs(at, n.Input, n.Literals, b.roots)}
	if !exactlyOne(n.Agent != nil, n.Tool != "", n.Call != "", n.Wait != nil, n.Sleep != nil) && !b.Faulty(at) {
		b.At(at, "a node needs exactly one of agent, tool, call, wait and sleep")
	} else if n.Wait != nil || n.Sleep != nil {
		b.waiting(built, n)
	}
	if declared, ok := tools[n.Call]; n.Call != "" && !ok {
		tools[n.Call] = tool{Graph: n.Call}
		b.paths[spec.Fault{Where: "tool", Name: n.Call}] = join(at, "call")
	} else if ok && declared.Graph != n.Call {
		b.At(join(at, "call"), "%q is declared under tools, but not as that graph; write tool: %[1]s, or rename it", n.Call)
	}
	if n.Map != nil {
		built.Each = &spec.Each{List: b.selector(join(at, "map"), *n.Map, b.roots), Concurrency: n.Concurrency}
		if n.Map.fields != nil {
			b.At(join(at, "map"), "it must give a list, and this is an object")
		}
	} else if n.Concurrency != 0 && !b.Faulty(at) {
		b.At(join(at, "concurrency"), "it is for a node with a map")
	}
	if n.Agent != nil {
		built.Agent = b.agent(join(at, "agent"), n.Agent)
	}
	return built
}

// agents returns those that are nodes, and those that are tools.
func (f *file) agents() (all []*agent) {
	for _, n := range f.Nodes {
		all = append(all, n.Agent)
	}
	for _, t := range f.Tools {
		all = append(all, t.Agent)
	}
	return slices.DeleteFunc(all, func(a *agent) bool { return a == nil })
}

func (b *builder) agent(at string, a *agent) *spec.Agent {
	built := spec.NewAgent(a.Instructions)
	built.Tools, built.Answer, built.AutoHide = a.Tools, a.Answer, a.AutoHide
	built.Stream = a.Stream
	if a.Remember {
		built.Remember = &spec.Remember{Tokens: a.MemoryTokens}
	} else if a.MemoryTokens != 0 {
		b.At(join(at, "remember_tokens"), "it is for an agent with remember: true")
	}
	if a.Model != nil {
		built.Model = b.provider(join(at, "model"), *a.Model)
	}
	if a.Quarantine != nil {
		built.Quarantine = new(b.provider(join(at, "quarantine_model"), *a.Quarantine))
	}
	b.offerAsk(a)
	return built
}

func (b *builder) edge(at string, e edge, roots []string) *spec.Edge {
	built := &spec.Edge{From: e.From, To: e.To}
	switch {
	case e.OnError && (e.Loop != nil || e.If != nil):
		b.At(at, "an on_error edge takes neither if nor loop")
	case e.OnError:
		built.Kind = spec.OnError
	case e.Loop != nil:
		built.Kind, built.Max = spec.Loop, *e.Loop
	}
	if e.If != nil && !b.Faulty(join(at, "if")) {
		var err error
		if built.If, err = expr.Condition(*e.If, roots); err != nil {
			b.At(join(at, "if"), "%v", err)
		}
	}
	b.paths[spec.Fault{Where: "edge", Name: built.Key()}] = at
	return built
}
