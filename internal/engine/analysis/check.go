// Package analysis says what the gate will do in a graph, without running it.
// It needs only the declarations, so a built graph that was decoded from JSON will do.
//
// It assumes the worst of every model: that it inspects every variable that it
// may, and puts any variable in any argument.
package analysis

import (
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// A Report lists every way out of a graph's runs, and the data that can get there.
type Report struct {
	Graph string `json:"graph"`
	Sinks []Sink `json:"sinks"`
	// Streams are the sinks of the agents that declare stream.
	Streams []Stream `json:"streams,omitempty"`
	// Result is the highest label that a run's result can have.
	Result security.Label `json:"result"`
	// TrustedCallers are the HTTP callers to which no [Sink.OverHTTP] applies.
	TrustedCallers []string  `json:"trusted_callers,omitempty"`
	Warnings       []Warning `json:"warnings"`
	// Acknowledged are the warnings that the graph's author has accepted.
	Acknowledged []Warning `json:"acknowledged,omitempty"`
	// Unseen says what can raise a label without the declarations showing it.
	Unseen []string `json:"unseen"`
}

// A Sink is a tool, another graph or a model, as one node reaches it.
type Sink struct {
	// Node is a node of the graph, or an agent that is a tool.
	Node string `json:"node"`
	// Tool is [wire.ModelSink] for an agent's own model.
	Tool string   `json:"tool"`
	Kind SinkKind `json:"kind"`
	// Cap is the most confidential data that it may receive.
	Cap security.Confidentiality `json:"max_allowed_confidentiality"`
	// Checked says that its own check can also ask about, or deny, any call.
	Checked bool `json:"checked,omitempty"`
	// MaxCalls, unless it is zero, is the number of calls after which a run's others are blocked.
	MaxCalls int `json:"max_calls,omitempty"`
	// Approvers says who may decide a held call. CheckRoles are those that a check in CEL can ask for.
	Approvers  spec.Approvers `json:"approvers,omitzero"`
	CheckRoles []string       `json:"check_roles,omitempty"`
	// AsksCaller says that a check in CEL can put a call to the run's caller.
	AsksCaller bool `json:"asks_caller,omitempty"`
	Prediction
	Paths []Path `json:"paths"`
	// UnderPermit lists what untrusted data can still choose in a call that a permit lets run.
	UnderPermit []string `json:"under_permit,omitempty"`
	// Advice lists the declarations that would stop fewer of its calls.
	Advice []Advice `json:"advice,omitempty"`
	// OverHTTP holds instead when an untrusted caller starts the run. It is nil
	// where neither that caller's own data nor its clearance breaks a rule.
	OverHTTP *Prediction `json:"over_http,omitempty"`
}

// SinkKind says what a sink is.
type SinkKind string

// The kinds of sink.
const (
	ToTool  SinkKind = "tool"
	ToGraph SinkKind = "graph"
	ToA2A   SinkKind = "a2a"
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

// Check analyses a graph that has been built.
func Check(g *spec.Graph) Report {
	f := trace(g)
	r := Report{
		Graph: g.Name, Streams: f.streams(), TrustedCallers: g.Security.TrustLabels,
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
	for _, n := range f.inner {
		r.Sinks = append(r.Sinks, f.sinks(n)...)
	}
	r.Warnings, r.Acknowledged = warnings(g, r.Sinks)
	return r
}

func (f *flow) sinks(n *node) (sinks []Sink) {
	a := n.Agent
	if a == nil {
		return []Sink{f.toolSink(n, f.graph.Tools[n.Tool])}
	}
	own := &gate{node: n, tool: wire.ModelSink, kind: ToModel, policy: security.Clearance(a.Model.Cap), context: n.control, offered: n.holds}
	sinks = append(sinks, own.sink())
	for _, name := range a.Tools {
		sinks = append(sinks, f.toolSink(n, f.graph.Tools[name]))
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

func (f *flow) toolSink(n *node, t *spec.Tool) Sink {
	g := f.toolGate(n, t)
	s := g.sink()
	s.MaxCalls, s.Advice = t.MaxCalls, g.advise(t, s.Violations)
	if s.Approvers = t.Approvers; t.Check != nil {
		s.CheckRoles, s.AsksCaller = t.Check.Roles, t.Check.AsksCaller
	}
	if g.mayPermit(notCaller) {
		s.UnderPermit = f.underPermit(n, t)
	}
	return s
}

func (f *flow) toolGate(n *node, t *spec.Tool) *gate {
	g := &gate{node: n, tool: t.Name, kind: ToTool, policy: t.Policy, checked: t.Check != nil, context: n.control, args: f.arguments(n, t)}
	if g.addressed = len(t.Audience) > 0; t.ReadsCalls {
		g.args = append(g.args, argument{spec.EarlierCalls, true, f.calls[t.Name].where(isUntrusted)})
	}
	if t.Peer != nil && t.Peer.A2A {
		g.kind = ToA2A
	} else if t.Peer != nil {
		g.kind = ToGraph
	}
	g.question = waitsFor(t, spec.ForAnswer)
	// OverHTTP does not apply to a trusted caller, whose clearance can be as low as any other's.
	g.lowered = g.question && len(f.graph.Security.TrustLabels) > 0
	if n.Agent == nil {
		return g
	}
	g.context, g.hiding, g.permitting = n.context, f.autoHide(n), t.Permits != nil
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
