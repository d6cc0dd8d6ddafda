package analysis

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
)

// approvers says who decides the sink's calls, as far as declarations show it.
func (s Sink) approvers() (has []string) {
	if !s.Approvers.IsZero() {
		has = append(has, "decided by "+s.Approvers.String())
	}
	if len(s.CheckRoles) > 0 {
		has = append(has, "may ask for the role "+strings.Join(s.CheckRoles, " or "))
	}
	if s.AsksCaller {
		has = append(has, "may ask the caller, who may be the attacker")
	}
	return has
}

// neverHeld warns of a tool that says who may decide, when nobody is ever asked.
func neverHeld(t *spec.Tool, sinks []Sink) []Warning {
	asks := func(s Sink) bool {
		return s.Tool == t.Name && (s.Checked || s.Outcome == MayAsk || s.Outcome == AlwaysAsks)
	}
	if t.Approvers.IsZero() || slices.ContainsFunc(sinks, asks) {
		return nil
	}
	return []Warning{{"never_held:" + t.Name, t.Name, t.Name + " names its approvers, but they decide only calls that are held, " +
		"and nothing in the graph holds one. To have them asked, give it a check that asks"}}
}
