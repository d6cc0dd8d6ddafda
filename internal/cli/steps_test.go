package cli

import (
	"strings"
	"testing"

	"github.com/weir/weir/starter"
)

func TestShowSaysWhatIsUnderWayAndWhoAsked(t *testing.T) {
	var out strings.Builder
	p := &printer{w: &out}
	run := starter.Run{ID: "trip-1", Status: starter.Running, Cancel: &starter.Cancel{By: "ana"}, InFlight: []starter.InFlight{
		{Node: "book", Tool: "reserve", Count: 2}, {Node: "planner", Count: 1}, {Node: "pay", Tool: "charge", Compensation: true, Count: 1},
	}}
	steps := []step{
		{Step: starter.Step{Event: "resumed", Person: starter.Decider{By: "recovery", Verified: true}}},
		{Step: starter.Step{Event: "cancelled", Person: starter.Decider{By: "ana", Note: "wrong\x1b[2J dates"}}},
	}
	if err := p.report(report{Run: run, Steps: steps, family: []member{{Run: run}}}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"book: 2 calls of reserve", "planner: 1 turn of its model", "pay: the compensation of charge",
		"trip-1 is being cancelled, as (unverified) ana asked", "by recovery", "by (unverified) ana; note: wrong",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is not in:\n%s", want, &out)
		}
	}
	if strings.Contains(out.String(), "\x1b") {
		t.Errorf("a note reached the terminal as a control sequence: %q", &out)
	}
}
