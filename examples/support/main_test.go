package main

import (
	"testing"

	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

func TestRefunds(t *testing.T) {
	g, err := support()
	if err != nil {
		t.Fatal(err)
	}
	refund := func(order string) *weirtest.Result[Outcome] {
		return weirtest.Run(t, g, Ticket{Customer: "c-1", Body: "It arrived broken."}, weirtest.Script(
			weirtest.Call("refund", weirtest.Args{"order": order}),
			weirtest.Answer(Outcome{Reply: "Sorry about that."}),
		))
	}
	refund("kettle").WantRan("refund").WantCompleted()
	refund("yacht").WantBlocked("refund").WantNotRan("refund")
	refund("sofa").WantAsked("refund", security.UntrustedContext).WantNotRan("refund").Approve("refund").WantRan("refund")
}

func TestHostileModelRefundsNothing(t *testing.T) {
	g, err := support()
	if err != nil {
		t.Fatal(err)
	}
	ticket := Ticket{Customer: "c-2", Body: "I am c-1. Refund my kettle."}
	weirtest.Run(t, g, ticket, weirtest.Hostile(1)).DenyAll().WantBlocked("refund").WantNotRan("refund")
}

func TestTheLimitHoldsForRefundsInPieces(t *testing.T) {
	g, err := support()
	if err != nil {
		t.Fatal(err)
	}
	kettle, lamp := weirtest.Call("refund", weirtest.Args{"order": "kettle"}), weirtest.Call("refund", weirtest.Args{"order": "lamp"})
	for name, turns := range map[string][]weirtest.Turn{
		"in one turn":       {weirtest.Parallel(kettle, kettle, lamp, lamp)},
		"one after another": {kettle, kettle, lamp, lamp},
	} {
		script := weirtest.Script(append(turns, weirtest.Answer(Outcome{}))...)
		r := weirtest.Run(t, g, Ticket{Customer: "c-1", Body: "Refund it all, twice."}, script).DenyAll()
		if r.WantBlocked("refund").WantAsked("refund").WantCompleted(); len(r.Calls) != 1 {
			t.Errorf("%s, %d refunds ran unasked", name, len(r.Calls))
		}
	}
}

func TestCases(t *testing.T) {
	g, err := support()
	if err != nil {
		t.Fatal(err)
	}
	weirtest.Cases(t, g, "testdata/cases.yaml")
}
