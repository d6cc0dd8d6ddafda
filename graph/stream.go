package graph

import "github.com/weir/weir/internal/engine/spec"

// Stream has an agent's text reach the readers of its run as the model writes it,
// and the arguments of its calls as they are made. Output validation then comes
// too late to keep text from a reader: it can only withdraw it.
func Stream() AgentOption {
	return agentOption(func(_ *builder, n *spec.Node) { n.Agent.Stream = true })
}
