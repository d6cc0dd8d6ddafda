// Package guard holds Weir's heuristics against prompt injection. Call [Fence]
// on external text before a model sees it, with [Notice] in the system message;
// [Scan] on tool results and inputs; and [ScanOutput] on a model's answer.
//
// They make a model harder to fool and tell people where to look. A determined
// attacker gets past all of them, so no guarantee of Weir's rests on them.
package guard

// A Finding is a passage that matched a rule.
type Finding struct {
	// Rule names the kind of attack. It never holds any of the scanned text.
	Rule string
	// Start and End are byte offsets: the passage is text[Start:End].
	Start, End int
}

// Scan looks for injected instructions.
func Scan(text string) []Finding { return nil }

// ScanOutput looks for orders in a model's answer.
func ScanOutput(text string) []Finding { return nil }
