package cases

import (
	"context"
	"encoding/json"

	"github.com/weir/weir/internal/engine/spec"
)

// Double returns a copy of g that has the given models, takes unsigned approvals
// and is always audited, since the assertions read that log.
func Double(g *spec.Graph, model func(n *spec.Node, quarantined bool) *spec.Model) (*spec.Graph, error) {
	d := *g
	d.Security.AuditLog, d.Security.SignedApprovals = true, false
	d.Tools, d.Nodes, d.Edges = map[string]*spec.Tool{}, nil, nil
	for name, tool := range g.Tools {
		tool = new(*tool)
		if d.Tools[name] = tool; tool.Wait != nil {
			tool.Wait = new(*tool.Wait)
		} else if tool.Agent != nil {
			tool.Agent = doubleAgent(&spec.Node{Name: name, Agent: tool.Agent}, model)
		}
	}
	for _, e := range g.Edges {
		d.Edges = append(d.Edges, &spec.Edge{From: e.From, To: e.To, Kind: e.Kind, If: e.If, Max: e.Max})
	}
	for _, n := range g.Nodes {
		n = new(*n)
		if n.Each != nil {
			n.Each = new(*n.Each)
		}
		if n.Reads = nil; n.Agent != nil {
			n.Agent = doubleAgent(n, model)
		}
		d.Nodes = append(d.Nodes, n)
	}
	return &d, d.Build()
}

// doubleAgent returns a copy of n's agent with the test's models.
func doubleAgent(n *spec.Node, model func(n *spec.Node, quarantined bool) *spec.Model) *spec.Agent {
	a := *n.Agent
	a.Quarantine = &spec.Provider{Model: model(n, true), Cap: a.Quarantined().Cap}
	a.Model.Model = model(n, false)
	return &a
}

// StandIn has run take the place of all that a tool of a [Double] would do. Its declarations still hold.
func StandIn(tool *spec.Tool, run func(context.Context, json.RawMessage) (json.RawMessage, error)) {
	if tool.Peer, tool.Run = nil, run; tool.Compensate != nil {
		tool.Compensate = func(context.Context, json.RawMessage, json.RawMessage) error { return nil }
	}
}
