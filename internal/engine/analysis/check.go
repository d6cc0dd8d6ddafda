// Package analysis says what the gate will do in a graph, without running it.
// It needs only the declarations, so a built graph that was decoded from JSON will do.
//
// It assumes the worst of every model: that it inspects every variable that it
// may, and puts any variable in any argument.
package analysis

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// A Report lists every way out of a graph's runs, and the data that can get there.
type Report struct {
	Graph string `json:"graph"`
	Sinks []Sink `json:"sinks"`
	// Result is the highest label that a run's result can have.
	Result security.Label `json:"result"`
	// TrustedCallers are the HTTP callers to which no [Sink.OverHTTP] applies.
	TrustedCallers []string  `json:"trusted_callers,omitempty"`
	Warnings       []Warning `json:"warnings"`
	// Unseen says what can raise a label without the declarations showing it.
	Unseen []string `json:"unseen"`
}

// A Sink is a tool, another graph or a model, as one node reaches it.
type Sink struct {
	Node string `json:"node"`
	// Tool is [wire.ModelSink] for an agent's own model.
	Tool string   `json:"tool"`
	Kind SinkKind `json:"kind"`
	// Cap is the most confidential data that it may receive.
	Cap security.Confidentiality `json:"max_allowed_confidentiality"`
	// Checked says that its own check can also ask about, or deny, any call.
	Checked bool `json:"checked,omitempty"`
	Prediction
	Paths []Path `json:"paths"`
	// OverHTTP holds instead when an untrusted caller starts the run. It is nil
	// where that caller's own data breaks no rule.
	OverHTTP *Prediction `json:"over_http,omitempty"`
}

// SinkKind says what a sink is.
type SinkKind string

// The kinds of sink.
const (
	ToTool  SinkKind = "tool"
	ToGraph SinkKind = "graph"
	ToModel SinkKind = "model"
)

// A Prediction is what happens to calls, and each violation that they can have.
type Prediction struct {
	Outcome    Outcome              `json:"outcome"`
	Violations []security.Violation `json:"violations,omitempty"`
}

// AnyArgument stands in a violation for every argument that a model writes,
// where the tool's schema does not close the list.
const AnyArgument = "*"

// Outcome is what happens to the calls of a sink.
type Outcome string

// The outcomes.
const (
	Runs       Outcome = "runs"
	DryRun     Outcome = "dry_run" // Runs despite its violations.
	MayAsk     Outcome = "may_ask"
	AlwaysAsks Outcome = "always_asks"
	MayBlock   Outcome = "may_be_blocked"
	Blocked    Outcome = "blocked"
)

// A Path leads from a source of untrusted or non-public data to a sink. Its
// prediction is what this data alone brings about.
type Path struct {
	Source Source         `json:"source"`
	Label  security.Label `json:"label"`
	// Via lists the nodes whose outputs carry the data, on one of its ways.
	Via []string `json:"via,omitempty"`
	Prediction
	Why string `json:"why"`
}

// A Source is where labelled data enters a run.
type Source struct {
	Kind SourceKind `json:"kind"`
	Node string     `json:"node,omitempty"`
	// Tool is empty for the error of a model's provider.
	Tool  string `json:"tool,omitempty"`
	Field string `json:"field,omitempty"`
}

// SourceKind says what a source is.
type SourceKind string

// The kinds of source.
const (
	FromInput      SourceKind = "input"
	FromTool       SourceKind = "tool"
	FromError      SourceKind = "error" // The text of a tool's, a check's or a provider's error.
	FromQuarantine SourceKind = "quarantine"
	FromCaller     SourceKind = "caller" // Has no paths: see [Sink.OverHTTP].
)

// A Warning is about a declaration that is valid, but dangerous or of no effect.
type Warning struct {
	Tool    string `json:"tool,omitempty"`
	Message string `json:"message"`
}

// Check analyses a graph that has been built.
func Check(g *spec.Graph) Report {
	f := trace(g)
	r := Report{
		Graph: g.Name, TrustedCallers: g.Security.TrustLabels, Warnings: warnings(g),
		Result: f.read(&node{Node: &spec.Node{}, after: map[string]bool{}}, g.Output).where(notCaller).label(),
		Unseen: []string{
			"labels that a tool raises, and values that it hides, in its own code",
			"labels that an MCP server, another graph or an HTTP caller sends",
			"a result that does not fit its tool's schema, and a person's answer for a stalled condition",
			"the error path of a node that reaches one of the run's limits, which the whole run's data may have decided",
		},
	}
	for _, n := range g.Nodes {
		r.Sinks = append(r.Sinks, f.sinks(f.nodes[n.Name])...)
	}
	return r
}

func (f *flow) sinks(n *node) (sinks []Sink) {
	a := n.Agent
	if a == nil {
		return []Sink{f.toolSink(n, f.graph.Tools[n.Tool]).sink()}
	}
	own := &gate{node: n, tool: wire.ModelSink, kind: ToModel, policy: security.Clearance(a.Model.Cap), context: n.control, offered: n.holds}
	sinks = append(sinks, own.sink())
	for _, name := range a.Tools {
		sinks = append(sinks, f.toolSink(n, f.graph.Tools[name]).sink())
	}
	// The built-in tools are worth listing only where they can refuse, or reach another provider.
	args := []argument{{name: AnyArgument, holds: f.variables(n)}}
	inspect := (&gate{node: n, tool: spec.InspectTool, kind: ToModel, policy: own.policy, args: args}).sink()
	if inspect.Outcome != Runs {
		sinks = append(sinks, inspect)
	}
	quarantine := (&gate{node: n, tool: spec.QuarantineTool, kind: ToModel, policy: security.Clearance(a.Quarantined().Cap), context: n.context, args: args}).sink()
	if quarantine.Outcome != Runs || a.Quarantine != nil {
		sinks = append(sinks, quarantine)
	}
	return sinks
}

func (f *flow) toolSink(n *node, t *spec.Tool) *gate {
	g := &gate{node: n, tool: t.Name, kind: ToTool, policy: t.Policy, checked: t.Check != nil, context: n.control, args: f.arguments(n, t)}
	if t.Peer != nil {
		g.kind = ToGraph
	}
	if n.Agent == nil {
		return g
	}
	g.context, g.hiding = n.context, f.autoHide(n)
	// An open schema may be a stand-in for one that a server has yet to give.
	names := []string{AnyArgument}
	if s := plain(t.Input); s != nil && s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil && !t.Input.Open() {
		names = t.Input.Fields()
	}
	for _, name := range names {
		if t.Binds[name].IsZero() {
			g.args = append(g.args, argument{name: name, holds: f.variables(n)})
		}
	}
	return g
}

func warnings(g *spec.Graph) []Warning {
	list := []Warning{}
	for _, note := range g.Notes {
		list = append(list, Warning{Message: note})
	}
	if g.Security.OnViolation == security.DryRun {
		list = append(list, Warning{Message: "on_violation is dry_run, so violations are recorded and not stopped"})
	}
	for _, name := range slices.Sorted(maps.Keys(g.Tools)) {
		if !slices.ContainsFunc(g.Nodes, func(n *spec.Node) bool {
			return n.Tool == name || n.Agent != nil && slices.Contains(n.Agent.Tools, name)
		}) {
			list = append(list, Warning{name, name + " is declared, but no node has it. An agent has only the tools that it lists"})
		}
		list = append(list, unenforced(g.Tools[name])...)
		// A transform only computes, so what it is sent goes nowhere.
		if p := g.Tools[name].Policy; p.AcceptsUntrusted && p.Cap > security.Public && !g.Tools[name].Transform {
			list = append(list, Warning{name, fmt.Sprintf("%s accepts untrusted input and takes %s data, so an injection can choose "+
				"what it is sent. Make sure that it passes nothing to a third party, or lower its cap", name, p.Cap)})
		}
	}
	return list
}
