package starter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

// Forget erases the content of a run that has ended: its input, transcripts,
// arguments and results. Its steps and audit records stay, and so may public
// values of up to 1 KiB, which Temporal's history holds too. An id that was used
// more than once stands for all its runs that have ended. Its forks are erased
// with it, and must have ended too. For a message
// of a thread, use [Client.ForgetThread].
func (c *Client) Forget(ctx context.Context, id string) error {
	r, err := c.find(ctx, id)
	if err != nil {
		return err
	}
	if !r.Status.Closed() {
		return fmt.Errorf("%w: %s is %s; cancel it, or let it end, before forgetting it", ErrState, id, r.Status)
	}
	runs := []wire.Run{r}
	if id != r.Key {
		if runs, err = c.store().Closed(ctx, id, time.Now().AddDate(1, 0, 0)); err != nil { // A worker's clock may be ahead.
			return err
		}
	}
	if err := c.checkAlone(ctx, runs); err != nil {
		return err
	}
	if _, err := c.store().Forks(ctx, runs...); errors.Is(err, store.ErrForkOpen) {
		return fmt.Errorf("%w: %w", ErrState, err)
	}
	return c.store().Forget(ctx, runs)
}

// ForgetBefore is [Client.Forget] for every run that ended before t, and
// [Client.ForgetThread] for every thread whose runs all did. It returns the runs'
// ids. It also erases the input of starts that failed, however recent.
func (c *Client) ForgetBefore(ctx context.Context, t time.Time) ([]string, error) {
	runs, err := c.expired(ctx, t, Maintenance{})
	if err == nil {
		_, err = c.eraseStrays(ctx)
	}
	if err == nil {
		err = c.store().ForgetRequests(ctx)
	}
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(runs))
	for i, r := range runs {
		ids[i] = r.ID
	}
	return ids, c.store().Forget(ctx, runs)
}

// eraseStrays erases the input of starts that failed, and counts it. It spares
// that of a start which Temporal took after all, unless there is no Temporal to ask.
func (c *Client) eraseStrays(ctx context.Context) (erased int, err error) {
	strays, err := c.store().Strays(ctx)
	if err != nil {
		return 0, err
	}
	for _, s := range strays {
		if c.config.Temporal != nil && wire.CheckID(s.ID) == nil {
			if info, err := c.describe(ctx, s.ID, ""); err != nil {
				return erased, fmt.Errorf("ask Temporal whether %s has started: %w", s.ID, err)
			} else if goesOn(info) {
				continue
			}
		}
		if err := c.store().Unstage(ctx, s.ID, s.Ref); err != nil {
			return erased, err
		}
		erased++
	}
	return erased, nil
}
