package spec

import (
	"cmp"
	"fmt"
	"time"
)

// The limits that no graph can raise.
const (
	MaxInput       = 8 << 20  // Bytes in a run's input.
	MaxResult      = 32 << 20 // Bytes in a tool's result, a call's arguments or a node's output.
	MaxNesting     = 100      // Levels of JSON in any of those.
	MaxNodes       = 5000
	MaxItems       = 100_000  // Items in one map.
	MaxConcurrency = 100      // Items of one map in progress at once.
	MaxTurnCalls   = 128      // Tool calls in one turn of a model.
	MaxTurnBytes   = 64 << 20 // Bytes in the arguments of those calls together, and in their results.
	MaxCallDepth   = 16       // Graphs calling graphs.
)

// A value keeps a label for each part up to so many parts, and so many parts times marks.
const (
	MaxLabelledParts = 200_000
	MaxMarkWork      = 5_000_000
)

// The defaults of a tool.
const (
	DefaultAttempts = 6
	DefaultTimeout  = 2 * time.Minute
)

// Limits bound one run. A zero field means its default.
type Limits struct {
	// Turns bounds the model turns of all agents together. The default is 100.
	Turns int `json:"turns"`
	// ToolCalls bounds the calls that models choose. The default is 500.
	ToolCalls int `json:"tool_calls"`
	// Tokens bounds the tokens that providers report. The default is 5,000,000.
	Tokens int `json:"tokens"`
	// Approvals bounds how often a person is asked. The default is 50.
	Approvals int `json:"approvals"`
	// Cost bounds what the requests to models cost, by their prices. Zero means no limit.
	Cost float64 `json:"cost,omitempty"`
}

func (l Limits) withDefaults() Limits {
	return Limits{cmp.Or(l.Turns, 100), cmp.Or(l.ToolCalls, 500), cmp.Or(l.Tokens, 5_000_000), cmp.Or(l.Approvals, 50), l.Cost}
}

// CheckSize refuses JSON of more than limit bytes, or nested past [MaxNesting].
// The error continues a sentence whose subject is the data.
func CheckSize(data []byte, limit int) error {
	if len(data) > limit {
		return fmt.Errorf("is %d bytes, and the limit is %d bytes (%d MiB)", len(data), limit, limit>>20)
	}
	if depth, _ := measure(data); depth > MaxNesting {
		return fmt.Errorf("is nested deeper than the limit of %d levels", MaxNesting)
	}
	return nil
}

// CountParts returns about how many fields and items JSON has, at all levels.
func CountParts(data []byte) int {
	_, parts := measure(data)
	return parts
}

func measure(data []byte) (deepest, parts int) {
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == ',':
			parts++
		case c == ']' || c == '}':
			depth--
		case c == '[' || c == '{':
			depth, parts, deepest = depth+1, parts+1, max(deepest, depth+1)
		}
	}
	return deepest, parts
}
