package proof

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// This file adds agents as tools, questions, events and sleeps to the random graphs.

// dyedSleep is how long a sleep lasts if changed content chose its time. Any other lasts a second.
const dyedSleep = 77 * time.Second

// waits turns some tool nodes into waits and inner agents, and gives some agents more tools.
func (g *generator) waits() {
	if g.caller == nil && g.chance(30) {
		g.graph.Security.TrustLabels, g.caller = []string{"friend"}, &wire.Peer{Subject: "friend"}
	}
	if g.caller != nil {
		g.caller.Clearance = level(g.IntN(3))
	}
	plain := len(g.tools) - 1 // The last is the tool of the last node.
	for i, n := range g.graph.Nodes[:len(g.graph.Nodes)-1] {
		switch roll := g.IntN(10); {
		case n.Agent != nil:
			g.equip(n.Agent, plain, 2)
		case roll < 2:
			n.Tool, n.Inputs = g.event(fmt.Sprint("e", i)), nil
		case roll < 5:
			n.Tool = g.sleep(fmt.Sprint("s", i))
			// History holds the expression, which so must not spell out the dye.
			until := compute(`toJSON([%s, %s]).contains("`+dye[:3]+`") ? "`+dyedSleep.String()+`" : "1s"`, selector("input.extra"), g.read(g.before[i], n.Each != nil))
			n.Inputs = map[string]spec.Arg{spec.SleepArgument: {From: until}}
		case roll < 7:
			n.Tool = g.inner(plain, 1)
		}
	}
}

// equip at times lets an agent ask its user, and call agents that nest so deep.
func (g *generator) equip(a *spec.Agent, plain, depth int) {
	if g.chance(50) {
		g.graph.Tools[spec.AskTool], a.Tools = spec.NewAsk(time.Hour), append(a.Tools, spec.AskTool)
	}
	if depth > 0 && g.chance(25*depth) {
		a.Tools = append(a.Tools, g.inner(plain, depth-1))
	}
}

// inner returns the name of an agent that is a tool. At times another caller has it too.
func (g *generator) inner(plain, depth int) string {
	if len(g.inners) > 0 && g.chance(30) {
		return oneOf(g, g.inners...)
	}
	a := g.agent(g.Perm(plain))
	g.equip(a, plain, depth)
	name := fmt.Sprint("a", len(g.inners))
	g.inners, g.graph.Tools[name] = append(g.inners, name), spec.NewAgentTool(name, "", openArgs, a)
	return name
}

func (g *generator) event(name string) string {
	t, d := &tool{source: source{name: name, root: g.class(40)}, fails: oneOf[uint64](g, 0, 0, 4)}, spec.NewEvent(name, name, oneOf(g, document, nil), time.Hour)
	d.SourceIntegrity, d.Confidentiality = new(t.root.label().Integrity()), new(level(t.root.secrecy))
	d.Marks, d.Readers = g.parts(&t.source, 25), g.restrict(&t.source)
	t.anyReaders, g.tools[name], g.graph.Tools[name] = true, t, d
	return name
}

func (g *generator) sleep(name string) string {
	t, d := &tool{cap: oneOf(g, 0, 2, 2), anyReaders: true}, spec.NewSleep(name)
	d.Policy.Cap, d.OnViolation = level(t.cap), new(security.Block)
	g.tools[name], g.graph.Tools[name] = t, d
	return name
}

// reaches reports whether a node calls the named tool, itself or through other agents.
func (c *testCase) reaches(n *spec.Node, name string) bool {
	own := []string{n.Tool}
	if n.Agent != nil {
		own = n.Agent.Tools
	}
	return slices.Contains(c.graph.Reachable(own), name)
}

// attend answers each open question and sends each awaited event. With none of
// those to give, it lets time pass. It reports whether the run was waiting.
func (c *testCase) attend(ctx context.Context, s *store.Store, r *inproc.Run) (bool, error) {
	o, waits, given := c.now, slices.Clone(r.Run.Waits), false
	for _, w := range waits {
		var value json.RawMessage
		switch t := c.tools[w.Event]; {
		case w.For == spec.ForAnswer:
			question, err := s.Resolve(ctx, r.Run.Key, *w.Question)
			if err != nil {
				return false, err
			}
			o.reach(c.caller != nil && int(c.caller.Clearance) <= c.clearance, "question "+question.String())
			o.keep(w.Node)
			value = encode(mix(question.String(), c.datum("answer", c.answers)))
		case w.For == spec.ForEvent && digest(c.datum(w.Event, class{}))%8 >= t.fails:
			value = c.document(t.source, "")
		default:
			continue
		}
		row := must(store.NewRow(&store.Blob{Supplied: value}))
		if err := s.Record(ctx, r.Run.Key, nil, row); err != nil {
			return false, err
		}
		if given = true; w.For == spec.ForAnswer {
			r.Answer(wire.Arrival{ID: w.ID, Row: row.ID})
		} else {
			r.Event(wire.Arrival{Name: w.Event, Row: row.ID})
		}
		o.waited[string(w.For)]++
	}
	if !given && len(waits) > 0 {
		if slices.ContainsFunc(waits, func(w wire.Wait) bool { return w.For == spec.ForTime }) {
			r.Sleep(dyedSleep)
		} else {
			r.Sleep(time.Hour)
			o.waited["timeout"]++
		}
	}
	return len(waits) > 0, nil
}

// noteSleep notes a sleep whose length changed content chose. That length is in
// history, and decides when each later node runs, so their labels must own up to it.
func (c *testCase) noteSleep(task wire.Task, result wire.Result) {
	if c.now.late[task.Node] && (task.Prepare != nil || task.Turn != nil) {
		c.labelled("the time of "+task.Node, []byte(dye), task.Label.Label())
	}
	if result.Sleep == nil || result.Sleep.Length != dyedSleep {
		return
	}
	if c.tools[task.Call.Tool].cap <= c.clearance {
		c.now.mustBeClean("the time of " + task.Node + " in history " + dye)
	}
	c.now.waited["sleep of a changed length"]++
	var delay func(string)
	delay = func(node string) {
		for _, e := range c.graph.Edges {
			if e.From == node && e.Kind != spec.Loop {
				c.now.late[e.To] = true
				delay(e.To)
			}
		}
	}
	delay(task.Node)
}

// noteInner notes what an inner agent is shown, under all that it has been shown in that call before.
// Its calls have no order, so nothing else pairs them with those of the other run.
func (o *observation) noteInner(task wire.Task, result wire.Result) {
	for _, v := range o.newViews {
		at := after{task.Node, o.shownAt[task.Turn.Head]}
		if result.Turned != nil && result.Turned.Head != "" {
			o.shownAt[result.Turned.Head] = v.text
		}
		if at.text != "" {
			o.innerViews[at] = append(o.innerViews[at], v)
		}
		o.waited["turn of an inner agent"]++
	}
}

// An after is the point in an inner agent's conversation that follows one request.
type after struct{ agent, text string }

// toldApart returns the inner agents that were told of different hidden values, after the same request.
func toldApart(a, b *observation, allowance bool) (agents []string) {
	told := func(views []view) map[view]bool {
		set := map[view]bool{}
		for _, v := range views {
			if v.text = ""; !allowance {
				v.failures = ""
			}
			set[v] = true
		}
		return set
	}
	for at, first := range a.innerViews {
		if second := b.innerViews[at]; second != nil && !maps.Equal(told(first), told(second)) {
			agents = append(agents, at.agent)
		}
	}
	return agents
}
