package proof

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

// A testCase is a random graph, the truth about its data, and one experiment.
type testCase struct {
	seed  uint64
	graph *spec.Graph
	input source
	tools map[string]*tool
	// inners names the agents that are tools, and answers is the class of what the user answers.
	inners  []string
	answers class
	// caller started the run over HTTP, unless it is nil.
	caller        *wire.Peer
	strangeCaller bool
	// unseen says that some label is raised where no declaration shows it.
	unseen bool

	// The experiment changes all that is above clearance or, if that is negative, all that is untrusted.
	clearance int
	// foreign has it change, at a clearance of 0, just what only ana may read.
	foreign bool
	// rough has the second run lose results, and checkpoints has both take one at every step.
	rough, checkpoints bool
	// forks has each run stop after some tasks, and go on as a fork.
	forks bool
	// eager is a tool that models like to call, several times at once. Such models ignore labels.
	eager string
	now   *observation
}

func (c *testCase) varies(of class) bool {
	switch {
	case c.clearance < 0:
		return of.untrusted
	case c.foreign:
		return of.readers == anas
	}
	return of.secrecy > c.clearance && of.readers != shared
}

type generator struct {
	*testCase
	*rand.Rand
	defaults class
	// naming says that the graph names readers and audiences.
	naming bool
	// before lists each node's ancestors.
	before [][]int
}

var (
	document   = schema(documentSchema)
	answer     = schema(`{"type":"object","properties":{"text":{},"extra":{},"list":{"type":"array"}}}`)
	closedArgs = schema(`{"type":"object","additionalProperties":false,"properties":{"to":{},"a":{},"b":{},"c":{"type":"string"}}}`)
	openArgs   = schema(`{"type":"object","properties":{"to":{},"a":{},"b":{},"c":{"type":"string"}}}`)
)

func schema(source string) *spec.Schema { return must(spec.ParseSchema([]byte(source))) }

func selector(s string) spec.Selector { return must(spec.ParseSelector(s)) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func generate(seed uint64, waits bool) *testCase {
	random := rand.New(rand.NewPCG(seed, 0))
	for { // A few drafts are invalid, such as two loops that overlap.
		g := &generator{Rand: random, testCase: &testCase{seed: seed, graph: spec.New("random"), tools: map[string]*tool{}}}
		g.clearance = oneOf(g, -1, -1, -1, 0, 0, 0, 1)
		g.foreign = g.clearance == 0 && g.chance(40)
		g.naming, g.rough, g.checkpoints = g.foreign || g.chance(30), seed%3 == 0, seed%16 == 0
		g.settings()
		for i := range 3 + g.IntN(3) {
			g.tool(fmt.Sprint("t", i))
		}
		if g.nodes(); waits {
			g.waits()
		}
		if g.graph.Build() == nil {
			return g.testCase
		}
	}
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func oneOf[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// class returns one that is high on each axis with the given chance.
func (g *generator) class(percent int) (c class) {
	if c.untrusted = g.chance(percent); g.chance(percent) {
		c.secrecy = max(1+g.IntN(2), g.clearance+1)
	}
	return c
}

// parts gives a source's parts their classes, and returns the marks that say so.
func (g *generator) parts(s *source, percent int) (marks []spec.Mark) {
	for i, part := range []*class{&s.extra, &s.list, &s.note} {
		if *part = g.class(percent / []int{1, 3, 1}[i]); *part != (class{}) {
			path := must(security.ParsePath([]string{"extra", "list", "list.*.note"}[i]))
			marks = append(marks, spec.Mark{Path: path, Label: part.label(), Hidden: g.chance(8)})
		}
	}
	return marks
}

func (g *generator) settings() {
	s := &g.graph.Security
	s.OnViolation = oneOf(g, security.Approve, security.Approve, security.Block, security.Block, security.Block, security.DryRun)
	s.AutoHide, s.OutcomeBits = g.chance(60), oneOf(g, 0, 0, 2, 8)
	g.defaults = class{g.chance(70), oneOf(g, 0, 0, 0, 0, 1), unnamed}
	s.DefaultIntegrity, s.DefaultConfidentiality = g.defaults.label().Integrity(), level(g.defaults.secrecy)
	if g.chance(90) { // These two take time, and decide no label.
		s.Scanning, s.OutputValidation = guard.Off, guard.Off
	}
	g.graph.Limits = spec.Limits{Turns: 1e6, ToolCalls: 1e6, Tokens: 1e9, Approvals: 1e6}

	g.input = source{name: "input", root: g.class(10)}
	g.graph.Input = spec.Input{
		Integrity: new(g.input.root.label().Integrity()), Confidentiality: level(g.input.root.secrecy),
		Marks: g.parts(&g.input, 45), Schema: oneOf(g, document, document, nil),
	}
	g.graph.Input.Readers = g.restrict(&g.input)
	if g.answers = g.input.all(); !g.chance(10) {
		return
	}
	s.TrustLabels, g.strangeCaller = []string{"friend"}, g.chance(50)
	g.caller = &wire.Peer{Subject: "friend"}
	if g.chance(70) {
		context, extra := g.class(20), g.class(50)
		g.caller.Labels = &wire.Labels{Context: context.label(), Fields: map[string]security.Label{"extra": extra.label()}}
		g.input.root, g.input.extra = g.input.root.and(context), g.input.extra.and(extra)
		g.unseen = context.and(extra) != class{}
	}
	if g.strangeCaller {
		g.caller.Subject, g.input.root.untrusted = "stranger", true
	}
}

func (g *generator) tool(name string) {
	t := &tool{source: source{name: name, root: g.defaults}, fails: oneOf[uint64](g, 0, 0, 1, 4), vouches: g.chance(30)}
	d := &spec.Tool{Name: name, Input: oneOf(g, closedArgs, openArgs), Run: g.code(t), Fast: g.chance(50), Idempotent: g.chance(50), Audited: []string{"a"}[:g.IntN(2)]}
	g.tools[name], g.graph.Tools[name] = t, d
	if d.Transform = g.chance(10); d.Transform {
		t.root = class{}
	}
	declared := g.class(30)
	if g.chance(80) {
		d.SourceIntegrity, t.root.untrusted = new(declared.label().Integrity()), declared.untrusted
	}
	if g.chance(80) {
		d.Confidentiality, t.root.secrecy = new(level(declared.secrecy)), declared.secrecy
	}
	if d.Marks = g.parts(&t.source, 25); g.chance(8) {
		d.Marks, t.inCode = nil, d.Marks
		g.unseen = g.unseen || len(t.inCode) > 0
	}
	if g.chance(70) {
		d.Output = document
	} else {
		t.flat = g.chance(30)
	}
	if g.sink(t, d); !d.Transform && g.chance(8) {
		g.peer(t, d)
	}
	g.grants(t, d)
}

func (g *generator) peer(t *tool, d *spec.Tool) {
	d.Run, d.Fast, d.SourceIntegrity, d.Peer = nil, false, nil, &spec.Peer{Graph: t.name, URL: "http://peer.invalid"}
	claim := g.class(25)
	if d.TrustLabels = g.chance(50); d.TrustLabels && d.Confidentiality == nil {
		t.root.secrecy = 0
	}
	// A peer that is not believed may call its answer trusted, and it is not.
	t.beforeClaim = &class{!d.TrustLabels, t.root.secrecy, unnamed}
	t.root, t.vouches = t.beforeClaim.and(claim), false
	if g.chance(75) {
		t.claim = &claim
	}
	g.unseen = g.unseen || claim.secrecy > 0 || t.claim == nil
	if digest(fmt.Sprint(g.seed), t.name)%2 == 0 {
		d.Peer = &spec.Peer{A2A: true, Remote: remote{g.testCase, t}}
	}
}

func (g *generator) sink(t *tool, d *spec.Tool) {
	t.cap, t.accepts = oneOf(g, 0, 0, 1, 2, 2), g.chance(40)
	d.Policy.Cap = level(t.cap)
	if t.accepts && g.chance(30) {
		g.graph.Security.AllowUntrustedTools = append(g.graph.Security.AllowUntrustedTools, t.name)
	} else {
		d.Policy.AcceptsUntrusted = t.accepts
	}
	if g.chance(25) {
		t.open, d.Policy.UntrustedArguments = "a", []string{"a"}
	}
	if t.checked = g.chance(20); t.checked {
		t.checkWaives = g.chance(30)
		d.Check, d.Policy.CheckWaivesCap = g.check(t), t.checkWaives
	}
	if g.chance(15) || t.checked && g.chance(50) {
		t.bound, d.Binds = "b", map[string]spec.Selector{"b": g.shaped(func() spec.Selector { return selector(oneOf(g, "input.text", "input.extra")) })}
	}
	mode := g.graph.Security.OnViolation
	if g.chance(25) {
		mode = security.Block
		d.OnViolation = &mode
	}
	t.approved = g.chance(15)
	t.unenforced = mode == security.DryRun || t.approved
}

func nodeName(i int) string { return fmt.Sprint("n", i) }

func (g *generator) nodes() {
	count := 2 + g.IntN(4)
	catches, leads := make([]bool, count), make([]bool, count)
	link := func(from, to int) {
		e := &spec.Edge{From: nodeName(from), To: nodeName(to)}
		if to < count && g.chance(25) {
			e.If = g.condition(from)
		}
		if g.graph.Edges = append(g.graph.Edges, e); catches[from] && (!leads[from] || g.chance(70)) {
			g.graph.Edges = append(g.graph.Edges, &spec.Edge{From: e.From, To: e.To, Kind: spec.OnError})
		}
		leads[from] = true
		g.before[to] = append(append(g.before[to], from), g.before[from]...)
	}
	g.before = make([][]int, count+1)
	for i := range count {
		catches[i] = g.chance(90)
		for _, from := range g.Perm(i)[:min(i, oneOf(g, 0, 1, 1, 1, 1, 2))] {
			link(from, i)
		}
		g.graph.Nodes = append(g.graph.Nodes, g.node(i))
	}
	// A last node gives every other an error path, so that most runs reach their end.
	for i := range count {
		if !leads[i] {
			link(i, count)
		}
	}
	g.tools["end"] = &tool{source: source{name: "end"}, cap: 2, accepts: true, anyReaders: true}
	g.graph.Tools["end"] = &spec.Tool{Name: "end", Input: openArgs, Run: g.code(g.tools["end"]), Transform: true, Fast: true, Policy: security.Policy{AcceptsUntrusted: true, AnyReaders: true, Cap: security.UserIdentity}}
	g.graph.Nodes = append(g.graph.Nodes, &spec.Node{Name: nodeName(count), Tool: "end"})
	g.graph.Output = g.shaped(func() spec.Selector { return g.read(g.before[count], false) })

	for range oneOf(g, 0, 0, 0, 0, 1, 1, 2) {
		tail := g.IntN(count)
		head := oneOf(g, append(slices.Clone(g.before[tail]), tail)...)
		loop := &spec.Edge{From: nodeName(tail), To: nodeName(head), Kind: spec.Loop, Max: 2 + g.IntN(2)}
		if g.graph.Edges = append(g.graph.Edges, loop); g.chance(80) {
			loop.If = g.condition(tail)
		}
		if g.chance(40) {
			g.graph.Nodes[head].Inputs["a"] = spec.Arg{From: g.part(tail)}
		}
	}
}

func (g *generator) node(i int) *spec.Node {
	n := &spec.Node{Name: nodeName(i), Inputs: map[string]spec.Arg{}}
	if g.chance(18) {
		list := "input.list"
		if len(g.before[i]) > 0 && g.chance(60) {
			if other := g.graph.Nodes[oneOf(g, g.before[i]...)]; other.Each != nil {
				list = other.Name
			} else if other.Agent == nil || other.Agent.Answer != nil {
				list = other.Name + oneOf(g, ".list", ".list", ".list", ".text")
			}
		}
		n.Each = &spec.Each{List: g.shapedList(selector(list), g.read(g.before[i], false)), Concurrency: 1 + g.IntN(2)}
	}
	tools := g.Perm(len(g.tools))
	if g.chance(45) {
		n.Agent = g.agent(tools)
	} else {
		n.Tool, n.Inputs["to"] = fmt.Sprint("t", tools[0]), spec.Arg{Literal: encode(oneOf(g, ana, rui))}
	}
	for _, name := range []string{"a", "b"} {
		switch {
		case n.Tool != "" && g.tools[n.Tool].bound == name:
		case g.chance(45):
			n.Inputs[name] = spec.Arg{Literal: encode(n.Name)}
		default:
			n.Inputs[name] = spec.Arg{From: g.shaped(func() spec.Selector { return g.read(g.before[i], n.Each != nil) })}
		}
	}
	return n
}

func (g *generator) agent(tools []int) *spec.Agent {
	a := &spec.Agent{Instructions: textAgent, Model: g.provider(oneOf(g, 0, 0, 1, 2, 2))}
	if g.chance(50) {
		a.Instructions, a.Answer = typedAgent, answer
	}
	for _, t := range tools[:g.IntN(4)] {
		a.Tools = append(a.Tools, fmt.Sprint("t", t))
	}
	if g.chance(25) {
		a.AutoHide = new(g.chance(50))
	}
	if g.chance(25) {
		a.Quarantine = new(g.provider(g.IntN(3)))
	}
	return a
}

var documentParts = []string{"", ".text", ".text", ".extra", ".extra", ".list", ".list.0.id", ".list.0.note"}

// read returns a selector of the input, the item, or one of the given nodes.
func (g *generator) read(nodes []int, item bool) spec.Selector {
	switch {
	case item && g.chance(70):
		return selector(oneOf(g, "item", "item.id", "item.note"))
	case len(nodes) == 0 || g.chance(25):
		return selector("input" + oneOf(g, documentParts...))
	case g.chance(20):
		return selector(spec.ErrorRoot + nodeName(oneOf(g, nodes...)))
	}
	return g.part(oneOf(g, nodes...))
}

func (g *generator) part(i int) spec.Selector {
	switch n := g.graph.Nodes[i]; {
	case n.Each != nil:
		return selector(n.Name + oneOf(g, "", ".0", ".1.text", ".0.extra"))
	case n.Agent != nil && n.Agent.Answer == nil:
		return selector(n.Name)
	default:
		return selector(n.Name + oneOf(g, documentParts...))
	}
}

func (g *generator) condition(from int) *spec.Condition {
	salt, c := fmt.Sprint(g.Uint64()), &spec.Condition{}
	for range 1 + g.IntN(2) {
		c.Reads = append(c.Reads, g.read(append(slices.Clone(g.before[from]), from), false))
	}
	c.Test = func(_ context.Context, values []json.RawMessage) (bool, error) {
		return digest(salt, strings.TrimSpace(string(encode(values))))%5 < 3, nil
	}
	return c
}
