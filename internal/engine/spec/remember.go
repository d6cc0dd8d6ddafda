package spec

import "cmp"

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
