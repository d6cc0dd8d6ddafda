package analysis

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// Mermaid draws a built graph as a Mermaid flowchart. A node shows the highest
// label of its output, and a tool what it returns and what happens to its calls.
// What can hold untrusted data is red, and non-public data has a thick border.
func Mermaid(g *spec.Graph) string {
	f, d := trace(g), &drawing{ids: map[string]string{}}
	d.line("flowchart TD")
	d.box("input", `([%s])`, f.input.where(notCaller).label(), spec.InputRoot)
	for i, n := range g.Nodes {
		d.node(f, f.nodes[n.Name], fmt.Sprint("n", i))
	}
	for _, n := range f.inner {
		d.tools(f, n, d.ids[n.Name])
	}
	for _, e := range g.Edges {
		d.edge(e)
	}
	d.line("  classDef untrusted fill:#fde2e0,stroke:#b3261e,color:#000")
	d.line("  classDef confidential stroke-width:4px")
	return d.String()
}

type drawing struct {
	strings.Builder
	// ids are made up, since a node may be named like a keyword, such as end.
	ids map[string]string
}

func (d *drawing) line(format string, args ...any) { fmt.Fprintf(d, format+"\n", args...) }

func (d *drawing) box(id, shape string, l security.Label, lines ...string) {
	d.line("  %s"+shape, id, quote(append(lines, l.String())...))
	if l.Integrity() == security.Untrusted {
		d.line("  class %s untrusted", id)
	}
	if l.Confidentiality() > security.Public {
		d.line("  class %s confidential", id)
	}
}

func (d *drawing) node(f *flow, n *node, id string) {
	d.ids[n.Name] = id
	lines, label := []string{n.Name}, n.output.where(notCaller).label()
	if n.Each != nil {
		lines = append(lines, "for each of "+n.Each.List.String())
	}
	if n.Agent == nil {
		t := f.graph.Tools[n.Tool]
		d.box(id, shapeOf(t), label, append(lines, t.Name+": "+f.toolGate(n, t).predict(notCaller).Outcome.String())...)
		d.place(t, id)
	} else {
		d.box(id, `(%s)`, label, append(lines, "agent")...)
		d.tools(f, n, id)
	}
	if len(n.in) == 0 {
		d.line("  input --> %s", id)
	}
}

// tools draws those of an agent, around the box with the given id.
func (d *drawing) tools(f *flow, n *node, id string) {
	for i, name := range n.Agent.Tools {
		t, toolID := f.graph.Tools[name], fmt.Sprint(id, "t", i)
		d.box(toolID, shapeOf(t), union(result(n, t), f.answer(t)).where(notCaller).label(), name)
		d.line("  %s -.-|%s| %s", id, quote(f.toolGate(n, t).predict(notCaller).Outcome.String()), toolID)
		d.place(t, toolID)
	}
}

// place notes the first box of an agent that is a tool, to which its own tools are joined.
func (d *drawing) place(t *spec.Tool, id string) {
	if t.Agent != nil && d.ids[t.Name] == "" {
		d.ids[t.Name] = id
	}
}

func shapeOf(t *spec.Tool) string {
	if t.Peer != nil {
		return `[[%s]]`
	}
	return `[%s]`
}

func (d *drawing) edge(e *spec.Edge) {
	var words []string
	switch e.Kind {
	case spec.OnError:
		words = append(words, "on error")
	case spec.Loop:
		words = append(words, fmt.Sprintf("at most %d rounds", e.Max))
	}
	if e.If != nil {
		var reads []string
		for _, sel := range e.If.Reads {
			reads = append(reads, sel.String())
		}
		words = append(words, strings.TrimSpace("if "+strings.Join(reads, ", ")))
	}
	label := ""
	if words != nil {
		label = "|" + quote(words...) + "|"
	}
	d.line("  %s -->%s %s", d.ids[e.From], label, d.ids[e.To])
}

// special matches all that Mermaid, Markdown or HTML could take for syntax,
// which an underscore inside a word is not.
var special = regexp.MustCompile(`[^\w ./,:()-]|\b_|_\b`)

func quote(lines ...string) string {
	for i, line := range lines {
		lines[i] = special.ReplaceAllStringFunc(line, func(s string) string { return fmt.Sprintf("#%d;", []rune(s)[0]) })
	}
	return `"` + strings.Join(lines, "<br>") + `"`
}
