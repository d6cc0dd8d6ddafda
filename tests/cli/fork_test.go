package cli

import (
	"slices"
	"strconv"
	"testing"
)

func TestForkABookingAndCheckAgainstIt(t *testing.T) {
	u := newUser(t)
	u.dev()
	u.weir(0, "run", "booking", "--input", "@"+example("lisbon"), "--id", "trip")
	u.wantReservations(2)
	type step struct {
		Run, Tool, Event string
		Seq              int
	}
	steps := decode[struct{ Steps []step }](u.weir(0, "show", "trip", "--json")).Steps
	room := steps[slices.IndexFunc(steps, func(s step) bool { return s.Run == "trip" && s.Tool == "reserve_hotel" && s.Event == "done" })]

	u.weir(2, "fork", "trip").says("--at takes the number of a step")
	u.weir(2, "fork", "trip", "--at", "999").says("has the steps 1 to")
	u.weir(2, "fork", "trip", "--at", "2", "--repeat", "reserve").says(`no tool "reserve"`)
	// With no terminal, the second seat is denied, and the fork fails.
	u.weir(1, "fork", "trip", "--at", strconv.Itoa(room.Seq+1), "--id", "fork").says("Forking trip at step", "reused", "repeated_effect").omits("compensated")
	u.wantReservations(2)
	u.weir(0, "show", "fork").says("fork of trip")

	u.weir(0, "check", "booking", "--against", "all").says("in 2 runs: 0 would be treated otherwise").omits("Not compared")
	u.weir(2, "check", "booking", "--against", "yesterday").says("--against takes")
	u.weir(0, "forget", "trip")
	u.weir(0, "check", "booking", "--against", "fork,trip").says("2 runs: it has been forgotten")
	u.weir(2, "fork", "fork", "--at", "2").says("has been forgotten")
}
