package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/security"
)

// The budget of an agent's memory, in tokens.
const (
	DefaultMemory = 16_000
	MinMemory     = 400
)

// SummaryOpening is how the system message of a request for a summary begins.
const SummaryOpening = "You summarise the earlier part of a conversation, for the agent that carries it on."

// Remember makes an agent see the earlier messages of its run's thread.
type Remember struct {
	// Tokens is how much it is shown before the oldest are summarised. Zero means [DefaultMemory].
	Tokens int `json:"tokens,omitempty"`
}

// Budget returns Tokens, or its default.
func (r *Remember) Budget() int { return cmp.Or(r.Tokens, DefaultMemory) }

// NewAgentTool returns a tool that is an agent of the same graph. Any call may reach it,
// since its context starts at the call's label, and its own calls and its model are gated.
func NewAgentTool(name, description string, arguments *Schema, agent *Agent) *Tool {
	return &Tool{
		Name: name, Description: description, Input: arguments, Output: agent.Answer, Agent: agent, Transform: true,
		Policy: security.Policy{AcceptsUntrusted: true, AnyReaders: true, Cap: security.UserIdentity},
	}
}

// Agents returns the graph's agents by name: those that are nodes, and those that are tools.
func (g *Graph) Agents() map[string]*Agent {
	all := map[string]*Agent{}
	for name, t := range g.Tools {
		if t.Agent != nil {
			all[name] = t.Agent
		}
	}
	for _, n := range g.Nodes {
		if n.Agent != nil {
			all[n.Name] = n.Agent
		}
	}
	return all
}

// Reachable returns the named tools, and all that the agents among them can call in turn.
func (g *Graph) Reachable(names []string) []string {
	all := slices.Clone(names)
	for i := 0; i < len(all); i++ {
		if t := g.Tools[all[i]]; t != nil && t.Agent != nil {
			all = append(all, slices.DeleteFunc(slices.Clone(t.Agent.Tools), func(name string) bool { return slices.Contains(all, name) })...)
		}
	}
	return all
}

// agent validates an agent, and fills in its defaults.
func (s site) agent(a *Agent) {
	s.require(strings.TrimSpace(a.Instructions) != "", "an agent needs instructions")
	s.require(len(slices.Compact(slices.Sorted(slices.Values(a.Tools)))) == len(a.Tools), "it lists a tool twice")
	s.require(!a.Stream || a.Answer == nil, "only text can be streamed, and its answer has a type: take away stream, or the type")
	s.require(a.Remember == nil || a.Remember.Budget() >= MinMemory, "it must remember at least %d tokens", MinMemory)
	a.AutoHide = cmp.Or(a.AutoHide, &s.b.Security.AutoHide)
	a.Model.Own = a.Model.Model != nil
	if a.Quarantine != nil {
		a.Quarantine.Own = a.Quarantine.Model != nil
	}
}

// agentTool validates a tool that is an agent.
func (s site) agentTool(t *Tool) {
	s.agent(t.Agent)
	s.mayCall(t.Agent.Tools)
	s.require(t.Agent.Remember == nil, "an agent that is a tool sees only what it is given, so it cannot remember; let its caller do that")
	s.require(!slices.Contains(s.b.Reachable(t.Agent.Tools), t.Name), "it can call itself; use a loop with a bound instead")
	s.require(!slices.ContainsFunc(s.b.Nodes, func(n *Node) bool { return n.Name == t.Name }), "a node has the same name; rename one")
	s.require(t.SourceIntegrity == nil && t.Confidentiality == nil && len(t.Marks)+len(t.Readers) == 0 && t.Compensate == nil && !t.Fast,
		"an agent's answer has the labels of what it read, and its own tools undo their calls, so it takes no labels, compensation or fast")
}

// mayCall checks that the node or agent at s can call the named tools.
func (s site) mayCall(names []string) {
	for _, name := range names {
		switch t := s.b.Tools[name]; {
		case t == nil:
			s.require(false, "there is no tool %q; %s", name, Suggest(name, slices.Sorted(maps.Keys(s.b.Tools))))
		case t.Wait != nil && t.Wait.For == ForEvent: // A second user would take events from the first, and no label would say so.
			first := slices.IndexFunc(s.b.Nodes, func(n *Node) bool { return n.Tool == name })
			s.require(first >= 0 && s.b.Nodes[first].Name == s.name, "%q waits for an event, so only its own node can use it; read that node's output instead", name)
		}
	}
}
