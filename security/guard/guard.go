// Package guard holds Weir's heuristics against prompt injection. Call [Fence]
// on external text before a model sees it, with [Notice] in the system message;
// [Scan] on tool results and inputs; and [ScanOutput] on a model's answer.
//
// They make a model harder to fool and tell people where to look. A determined
// attacker gets past all of them, so no guarantee of Weir's rests on them.
package guard

import "sync"

// A Finding is a passage that matched a rule.
type Finding struct {
	// Rule names the kind of attack. It never holds any of the scanned text.
	Rule string
	// Start and End are byte offsets: the passage is text[Start:End].
	Start, End int
}

var (
	injectionMatcher = sync.OnceValue(func() *matcher { return compile(injectionRules) })
	outputMatcher    = sync.OnceValue(func() *matcher { return compile(outputRules) })
)

// Scan looks for injected instructions in English and Portuguese, whatever their
// case, accents, width, invisible characters or backslash escapes. It reads the
// whole text, in linear time and constant memory. Findings are sorted by Start,
// and there are at most eight for each rule.
func Scan(text string) []Finding { return injectionMatcher().scan(text) }

// ScanOutput is like [Scan], for a model's answer. It looks for orders to send
// data out, destroy data or ignore the rules, and not for reports of such acts.
func ScanOutput(text string) []Finding { return outputMatcher().scan(text) }
