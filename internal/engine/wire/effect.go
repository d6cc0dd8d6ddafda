package wire

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// maxEffects is how many effects a reader is told: the latest.
const maxEffects = 1000

// An Effect is a call of a tool, and what became of it.
type Effect struct {
	// Call is the idempotency key that the tool was given. The first release did not record it.
	Call string `json:"call,omitempty"`
	Node string `json:"node"`
	Tool string `json:"tool"`
	// Outcome is ran, refused, failed, undone, or unknown while the call is stalled or is to be tried again.
	Outcome string `json:"outcome"`
	// Note says why, in Weir's own words.
	Note  string         `json:"note,omitempty"`
	Label security.Label `json:"label"`
	Time  time.Time      `json:"time"`
}

var effectOutcomes = map[Event]string{
	EventDone: "ran", EventRefused: "refused", EventFailed: "failed", EventCompensated: "undone", EventStalled: "unknown", EventRetrying: "unknown",
}

// Effects returns what a run's steps say of its calls, for a reader with the given
// clearance. Incomplete says that the list may lack some, and never whether it does lack
// any that the reader is not cleared for.
func Effects(g *spec.Graph, run Run, steps []Step, clearance security.Confidentiality) (effects []Effect, incomplete bool) {
	byCall := map[string]int{}
	for _, s := range steps {
		outcome := effectOutcomes[s.Event]
		if outcome == "" || !acts(g, s.Tool) {
			continue
		}
		e := Effect{Call: s.Call, Node: s.Node, Tool: s.Tool, Outcome: outcome, Note: s.Note, Label: s.Label, Time: s.Time}
		i, known := byCall[s.Call]
		if s.Call == "" {
			i, known = lastRan(effects, s)
		}
		switch {
		case !known && (s.Call != "" || outcome != "unknown"):
			byCall[s.Call], effects = len(effects), append(effects, e)
		case known && (effects[i].Outcome == "unknown" || s.Event == EventCompensated): // A compensation's own troubles change nothing.
			effects[i] = e
		}
	}
	effects = slices.DeleteFunc(effects, func(e Effect) bool { return !security.Cleared(clearance, e.Label) })
	return effects[max(0, len(effects)-maxEffects):], len(effects) > maxEffects || !security.Cleared(clearance, run.Label)
}

// lastRan finds the call that a step of the first release compensates. Calls are undone from the last to the first.
func lastRan(effects []Effect, s Step) (int, bool) {
	for i := len(effects) - 1; i >= 0 && s.Event == EventCompensated; i-- {
		if e := effects[i]; e.Node == s.Node && e.Tool == s.Tool && e.Outcome == "ran" {
			return i, true
		}
	}
	return 0, false
}

// acts reports whether a tool may change something outside the run. One that a deploy has removed may have.
func acts(g *spec.Graph, name string) bool {
	if t := g.Tools[name]; t != nil {
		return !t.Fast && t.Wait == nil && t.Agent == nil
	}
	return !slices.Contains([]string{"", ModelSink, spec.InspectTool, spec.QuarantineTool}, name)
}
