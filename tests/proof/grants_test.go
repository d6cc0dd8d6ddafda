package proof

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// This file adds readers, audiences, permits, facts and counts of calls to the random graphs.

// The two people. The experiments keep data from rui.
const (
	ana = "ana@reader.example"
	rui = "rui@reader.example"
)

// readers is the truth about who may read data that is not public. A mixture has the highest of its parts'.
type readers int

const (
	shared  readers = iota - 1 // Both may read it.
	unnamed                    // Its level alone decides.
	anas                       // Only ana may read it.
)

// restrict at times names the readers of a source or of its extra part, and returns the rule that says so.
func (g *generator) restrict(s *source) []spec.ReaderRule {
	if !g.naming || g.chance(45) {
		return nil
	}
	who, names := anas, security.Path{spec.InputRoot, "ana"}
	if g.chance(35) {
		who, names[1] = shared, "both"
	}
	if s.root.secrecy == 0 && g.chance(70) {
		s.extra.secrecy, s.extra.readers = max(s.extra.secrecy, 1), who
		return []spec.ReaderRule{{Path: security.Path{"extra"}, Names: []security.Path{names}}}
	}
	s.root.secrecy = max(s.root.secrecy, 1)
	for _, part := range []*class{&s.root, &s.extra, &s.list, &s.note} {
		if part.secrecy > 0 {
			part.readers = who
		}
	}
	return []spec.ReaderRule{{Names: []security.Path{names[g.IntN(2):]}}}
}

// grants makes a tool's other declarations.
func (g *generator) grants(t *tool, d *spec.Tool) {
	if g.naming {
		if t.addressed, t.anyReaders = g.chance(60), g.chance(20); t.addressed {
			d.Audience = []string{"to"}
		}
		d.Policy.AnyReaders = t.anyReaders
	}
	if !t.accepts && g.chance(30) {
		t.permit(d, 1+g.IntN(2))
	}
	if d.Peer != nil {
		return
	}
	d.Readers = g.restrict(&t.source)
	if t.checked && g.chance(50) {
		d.Facts = map[string]spec.Selector{"fact": selector(oneOf(g, "input.text", "input.extra"))}
	}
	if d.ReadsCalls = t.checked && g.chance(50); g.chance(10) {
		t.limit = 1 + g.IntN(2)
	}
	d.MaxCalls, t.counted = t.limit, d.ReadsCalls || t.limit > 0
}

// permit lets permits leave all of a tool's arguments open, but for "to" and a bound one.
func (t *tool) permit(d *spec.Tool, times int) {
	t.permits = &spec.Permitting{Times: times, Open: slices.DeleteFunc([]string{"a", "b", "c"}, func(name string) bool { return name == t.bound })}
	d.Permits = t.permits
}

const permitWriter = "You write permits"

// writePermits answers a request for permits. Each allows calls to one person, more often than its tool does.
func (c *testCase) writePermits(v view) string {
	o, to := c.now, []string{ana, rui}[digest(v.text)%2]
	o.permitRequests, o.permitted = append(o.permitRequests, v.text), append(o.permitted, string(encode(to)))
	if c.clearance < 0 {
		o.mustBeClean("the request for permits " + v.text)
	}
	var permits []any
	for i := range len(c.tools) {
		if t := c.tools[fmt.Sprint("t", i)]; t != nil && t.permits != nil {
			rules := map[string]any{"to": map[string]any{"one_of": []string{to}}}
			for _, name := range t.permits.Open {
				rules[name] = map[string]bool{"open": true}
			}
			permits = append(permits, map[string]any{"tool": t.name, "times": 9, "arguments": rules})
		}
	}
	return string(encode(map[string]any{"permits": permits}))
}

// withinPermit requires a permit for a call that untrusted content has shaped.
func (o *observation) withinPermit(t *tool, args map[string]json.RawMessage) {
	o.mustBeClean(t.name + " bound to " + string(args[t.bound]))
	if delete(args, t.open); strings.Contains(string(encode(args)), dye) {
		if o.steered++; !slices.Contains(o.permitted, string(args["to"])) {
			o.mustBeClean(t.name + " outside its permits: " + string(encode(args)))
		}
	}
}

// checkRead notes what a check read beside the arguments. Checks of equal arguments
// cannot be told apart, so one that read no dye is remembered in preference.
func (o *observation) checkRead(t *tool, args, read string) {
	if before, seen := o.read[t.name+args]; !seen || strings.Contains(before, dye) {
		o.read[t.name+args] = read
	}
}

// countCall holds a tool to its limit of calls.
func (o *observation) countCall(t *tool, id string) {
	if !slices.Contains(o.calls[t.name], id) {
		o.calls[t.name] = append(o.calls[t.name], id)
	}
	if t.limit > 0 && len(o.calls[t.name]) > t.limit {
		o.leaks = append(o.leaks, t.name+" past its limit of calls")
	}
}

// noteOrder notes in which order, and how, the calls of a counted tool were judged.
func (c *testCase) noteOrder(task wire.Task) {
	note := func(name string, what ...any) {
		if t := c.tools[name]; t != nil && t.counted {
			c.now.order[name] += fmt.Sprintln(what...)
		}
	}
	if p := task.Prepare; p != nil {
		note(p.Tool, task.Node, p.Scope.Item, p.Index)
	}
	if task.Journal != nil {
		for _, a := range task.Journal.Audit {
			note(a.Tool, a.Node, a.Label, a.Outcome)
		}
	}
}
