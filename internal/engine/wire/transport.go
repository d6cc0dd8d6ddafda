package wire

import (
	"context"
	"errors"
)

// MaxInlineResult is the largest result that goes into history. Any other goes through the store.
const MaxInlineResult = 32 << 10

// ErrCalleeOpen ends an attempt to await another graph, so that a later one looks again.
var ErrCalleeOpen = errors.New("the run of the other graph has not changed, and will be looked at again")

// OfFirstRelease reports whether t must be scheduled as the first release did. A
// task that begins a run has no engine yet, and gets the latest.
func (t Task) OfFirstRelease() bool { return t.Engine == 0 && t.Begin == nil }

// A Witness remembers, outside the store, that an attempt at a task has claimed its effect.
type Witness interface {
	// Tell notes that this attempt has, and Saw reports whether an earlier one did.
	Tell(context.Context)
	Saw(context.Context) bool
}
