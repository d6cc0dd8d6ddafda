package wire

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

func TestEffects(t *testing.T) {
	g := &spec.Graph{Tools: map[string]*spec.Tool{"pay": {}, "read": {Fast: true}, "wait": {Wait: &spec.Wait{}}}}
	private := security.NewLabel(security.Trusted, security.Private)
	// A step is TOOL:CALL:EVENT, with a ! if it is private.
	for steps, want := range map[string]string{
		"pay:1:held pay:1:approved pay:1:done pay:2:refused pay:3:failed": "ran refused failed",
		"pay:1:held":                                                        "",
		"pay:1:retrying pay:2:done":                                         "unknown ran",
		"pay:1:stalled pay:1:resumed pay:1:failed":                          "failed",
		"pay:1:done pay:2:done pay:2:compensated pay:1:stalled":             "ran undone",
		"pay:1:done pay:1:retrying pay:1:stalled pay:1:failed":              "ran",
		"pay:1:failed pay:1:compensated":                                    "undone",
		"pay::retrying pay::done pay::done pay::compensated":                "ran undone",
		"read:1:done wait:2:done ::done (model)::stalled gone:3:done":       "ran",
		"pay:1:retrying pay:1:done! pay:2:refused! inspect_variable:3:done": "",
	} {
		var all []Step
		for step := range strings.FieldsSeq(steps) {
			plain, hidden := strings.CutSuffix(step, "!")
			parts := strings.Split(plain, ":")
			if all = append(all, Step{Tool: parts[0], Call: parts[1], Event: Event(parts[2])}); hidden {
				all[len(all)-1].Label = private
			}
		}
		effects, incomplete := Effects(g, Run{}, all, security.Public)
		var got []string
		for _, e := range effects {
			got = append(got, e.Outcome)
		}
		if strings.Join(got, " ") != want || incomplete {
			t.Errorf("%s: got %q, want %q", steps, got, want)
		}
	}
	if _, incomplete := Effects(g, Run{Label: private}, nil, security.Public); !incomplete {
		t.Error("a list that may lack an effect does not say so")
	}
	if effects, incomplete := Effects(g, Run{}, slices.Repeat([]Step{{Tool: "pay", Event: EventDone}}, maxEffects+1), security.Public); !incomplete || len(effects) != maxEffects {
		t.Errorf("of too many effects, %d are told, and incomplete is %t", len(effects), incomplete)
	}
}
