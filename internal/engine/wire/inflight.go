package wire

import "time"

// InFlight stands for the steps of one kind that a run has begun and not finished.
type InFlight struct {
	Node string `json:"node"`
	// Tool is empty for a model's turn.
	Tool string `json:"tool,omitempty"`
	// Compensation says that they undo calls of the tool.
	Compensation bool `json:"compensation,omitempty"`
	// Count is how many there are, and Since is when the oldest was scheduled.
	Count int       `json:"count"`
	Since time.Time `json:"since"`
}
