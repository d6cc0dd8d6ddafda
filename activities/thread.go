package activities

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

// join makes a run that is beginning a message of its thread, unless its sender has done so already.
func (w *work) join(ctx context.Context, staged *wire.Staged, begun *wire.Begun) *wire.Failure {
	run := w.firstRecord()
	if staged.Peer != nil {
		run.Caller, begun.Caller = staged.Peer.Subject, staged.Peer.Subject
	}
	place, err := w.Store.Append(ctx, run, *staged.Thread)
	if w.fail(err); err != nil {
		return &wire.Failure{}
	}
	if begun.Thread = &place; place.Seq == 0 {
		return failure(wire.Refused, "its thread was busy with an earlier message, and it asked not to be queued").Failure
	}
	// Labels pass from one message to the next, so all digest their readers' names with one key.
	w.readersKey(ctx, w.keyOf(ctx, place.Key, nil))
	return nil
}

// enter gives a queued message its turn, if all earlier ones have ended.
func (w *work) enter(ctx context.Context, place wire.Place) wire.Result {
	entered, err := w.Store.Enter(ctx, place)
	if errors.Is(err, store.ErrNotFound) {
		return failure(wire.Permanent, "its thread is no longer in the store")
	}
	w.fail(err)
	return wire.Result{Entered: entered}
}

// turnOf returns a turn from the rows of an earlier run or of a thread, or after a fault an empty one.
func (w *work) turnOf(ctx context.Context, owner, id string) *store.Turn {
	if turn := w.blobOf(ctx, owner, id).Turn; turn != nil {
		return turn
	}
	w.fail(fmt.Errorf("row %s is not a turn", id))
	return &store.Turn{}
}

// recalled returns the turns that stand for a thread's earlier messages.
func (w *work) recalled(ctx context.Context, r *store.Recalled) (t transcript) {
	if r == nil {
		return nil
	}
	for _, id := range r.Rows {
		t = append(t, w.turnOf(ctx, r.Thread, id))
	}
	return t
}
