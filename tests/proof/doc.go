// Package proof holds the evidence for flow control: property tests over random
// graphs, and a replay of recorded attacks. They run the real interpreter and
// activities with no Temporal server. docs/evidence.md gives methods and figures.
package proof
