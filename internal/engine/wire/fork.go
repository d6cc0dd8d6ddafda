package wire

import (
	"math"
	"slices"

	"github.com/weir/weir/security"
)

// A Fork says which stored run another takes its first steps from.
type Fork struct {
	// Key and ID are the original's.
	Key string `json:"key"`
	ID  string `json:"id"`
	// Step is the first of the original's steps that is not reused.
	Step int `json:"step"`
	// Called names the tools that the original, or a run that it was forked from,
	// may have run. Repeat names those that may run again without asking.
	Called []string `json:"called,omitempty"`
	Repeat []string `json:"repeat,omitempty"`
	// SecretBits is how many the original's thread had spent.
	SecretBits int `json:"secret_bits,omitempty"`
}

// WholeRecord is the [Fork.Step] of a replay, which reuses every step.
const WholeRecord = math.MaxInt32

// AnyTool stands in [Fork.Called] for all tools. No tool can have this name.
const AnyTool = "(any)"

// RepeatedEffect is the violation of a fork's call whose tool the original may have run.
const RepeatedEffect security.Kind = "repeated_effect"

// Repeats reports whether a call of the tool could repeat an effect that nobody has asked for twice.
func (f Fork) Repeats(tool string) bool {
	return (slices.Contains(f.Called, tool) || slices.Contains(f.Called, AnyTool)) && !slices.Contains(f.Repeat, tool)
}

// Reuse is how a call ended in the original. It ends so again, and nothing runs.
type Reuse struct {
	Value   *Handle  `json:"value,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
	// Rules are the scanner's that matched in Value.
	Rules []string `json:"rules,omitempty"`
	// Cleared says that the gate let it through, and Undone that it was compensated later.
	Cleared bool `json:"cleared,omitempty"`
	Undone  bool `json:"undone,omitempty"`
	// Judged says that the audit record is to tell what the gate would do with it today.
	Judged bool `json:"judged,omitempty"`
}

// Reused is the ruling on a call that ends as it did in the original.
const Reused Ruling = "reused"

// PermitsStep stands for the writing of an agent's permits where a tool is named.
const PermitsStep = "(permits)"

// ClosedFromOutside is the version of a record that was closed for a run which had
// no workflow to do so. It is above any that a late activity could still write.
const ClosedFromOutside = 1 << 30
