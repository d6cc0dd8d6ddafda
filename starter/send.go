package starter

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

// maxThreadName is the longest name of a thread, in bytes.
const maxThreadName = 200

// ErrBusy is returned for a message that was sent with [Refuse] while an earlier one had not ended.
var ErrBusy = errors.New("the thread is busy with an earlier message")

// Busy says what a message does when an earlier one of its thread has not ended.
type Busy = wire.Busy

// The choices.
const (
	Queue     = wire.Queue     // It runs when all earlier ones have ended.
	Refuse    = wire.Refuse    // Its start fails with [ErrBusy].
	Interrupt = wire.Interrupt // It cancels the earlier ones, and runs when they have ended.
)

// InThread makes a run the next message of the graph's thread with this name,
// which its first message creates. With [ID], a repeated message counts once.
func InThread(name string) StartOption { return func(s *wire.Start) { s.Thread = &name } }

// WhenBusy goes with [InThread]. The default is [Queue].
func WhenBusy(b Busy) StartOption { return func(s *wire.Start) { s.Busy = b } }

// address returns the thread that a start is for, or nil. It refuses a message that must not wait, and would.
func (c *Client) address(ctx context.Context, graph string, start wire.Start) (*wire.Address, error) {
	switch {
	case !start.Busy.Valid():
		return nil, fmt.Errorf("%w: when its thread is busy, a message can queue, refuse or cancel, not %.40q", ErrInvalid, start.Busy)
	case start.Thread == nil && start.Busy != "":
		return nil, fmt.Errorf("%w: only a message of a thread can %s; name its thread", ErrInvalid, start.Busy)
	case start.Thread == nil:
		return nil, nil
	case len(*start.Thread) > maxThreadName:
		return nil, fmt.Errorf("%w: a thread's name may have up to %d characters", ErrInvalid, maxThreadName)
	case wire.CheckID(*start.Thread) != nil:
		return nil, fmt.Errorf("%w: a thread's name must be printable ASCII, and more than dots, slashes and spaces", ErrInvalid)
	}
	to := &wire.Address{Name: *start.Thread, Busy: start.Busy}
	if to.Busy != Refuse {
		return to, nil
	}
	var caller string
	if start.Peer != nil {
		caller = start.Peer.Subject
	}
	t, err := c.store().Thread(ctx, graph, caller, to.Name)
	if errors.Is(err, store.ErrNotFound) {
		return to, nil
	} else if err != nil {
		return nil, err
	}
	open, err := c.store().OpenMessages(ctx, t.Key, store.Page{Limit: 1})
	if len(open) > 0 {
		err = fmt.Errorf("%w, %s", ErrBusy, open[0].ID)
	}
	return to, err
}

// send gives a run that has just started its place in its thread.
func (c *Client) send(ctx context.Context, run wire.Run, to wire.Address) error {
	place, err := c.store().Append(ctx, run, to)
	if err == nil && place.Seq == 0 { // Another message came first by a moment. This one's run fails without a step.
		err = ErrBusy
	}
	if err != nil || to.Busy != Interrupt {
		return err
	}
	return c.cancelBefore(ctx, place)
}

// resend finishes what an earlier attempt to send the same message may have left undone.
func (c *Client) resend(ctx context.Context, run wire.Run, start wire.Start) error {
	if run.Thread == nil || start.Busy != Interrupt || run.Status.Closed() {
		return nil
	}
	return c.cancelBefore(ctx, run.Thread.Place)
}

// cancelBefore cancels a thread's open messages before the given one, the last first so that none of them starts.
func (c *Client) cancelBefore(ctx context.Context, place wire.Place) error {
	open, err := c.store().OpenMessages(ctx, place.Key, store.Page{})
	for i := len(open) - 1; i >= 0 && err == nil; i-- {
		if r := open[i]; r.Thread != nil && r.Thread.Seq < place.Seq {
			if err = c.Cancel(ctx, r.ID); errors.Is(err, ErrState) {
				err = nil
			}
		}
	}
	return err
}
