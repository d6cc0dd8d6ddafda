package graph

import "github.com/weir/weir/internal/engine/spec"

// Remember shows an agent the earlier messages of its run's thread: their inputs
// and outputs, and its own calls and results. What is untrusted comes back hidden.
// Past so many tokens (zero means 16,000) the oldest messages are summarised.
// It changes nothing in a run that has no thread.
func Remember(tokens int) AgentOption {
	return agentOption(func(_ *builder, n *spec.Node) { n.Agent.Remember = &spec.Remember{Tokens: tokens} })
}
