package starter

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

const (
	// Each compareEvery, the next compareBatch open runs of each graph are compared with Temporal.
	compareEvery = 5 * time.Second
	compareBatch = 50
	// Finding content to erase reads all runs, so it is done seldom, unless Retention is shorter.
	eraseEvery = time.Hour
)

// Maintenance says what [Client.Maintain] looks after.
type Maintenance struct {
	// Graphs names the graphs whose runs it looks after. Nil means all in the store.
	Graphs []string
	// Retention is how long a run's content is kept after it has ended. Zero means for ever.
	Retention time.Duration
	// Logger is told of failures, which are tried again. Nil means slog.Default().
	Logger *slog.Logger
}

// Maintain looks after the store until ctx ends. It closes runs that were
// terminated in Temporal, marks those that Temporal does not have, erases the input
// of starts that failed, and applies [Client.Forget] to runs past their retention.
//
// worker.Start and worker.Run call it. Call it yourself if you use worker.Register.
// Any number of processes may do so at once.
func (c *Client) Maintain(ctx context.Context, m Maintenance) {
	cursors, failing := map[string]string{}, false
	var erased time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(compareEvery):
		}
		strays, err := c.eraseStrays(ctx)
		if strays > 0 {
			err = errors.Join(err, c.store().Forget(ctx, nil))
		}
		if m.Retention > 0 && time.Since(erased) > min(m.Retention, eraseEvery) {
			failure := c.eraseExpired(ctx, m)
			if err = errors.Join(err, failure); failure == nil {
				erased = time.Now()
			}
		}
		if err = errors.Join(err, c.compareNext(ctx, m, cursors)); err != nil && !failing && ctx.Err() == nil {
			cmp.Or(m.Logger, slog.Default()).WarnContext(ctx, "the store's maintenance failed, and will be tried again", "error", err)
		}
		failing = err != nil
	}
}

func (m Maintenance) covers(graph string) bool {
	return m.Graphs == nil || slices.Contains(m.Graphs, graph)
}

// compareNext compares one batch of each graph's open runs. A cursor is the key at which a graph's last batch ended.
func (c *Client) compareNext(ctx context.Context, m Maintenance, cursors map[string]string) (err error) {
	graphs := m.Graphs
	if graphs == nil {
		open, err := c.store().CountOpen(ctx)
		if err != nil {
			return err
		}
		for _, g := range open {
			graphs = append(graphs, g.Key)
		}
	}
	for _, graph := range graphs {
		runs, err := c.store().OpenRuns(ctx, graph, cursors[graph], compareBatch)
		if err != nil {
			return err
		}
		for _, r := range runs {
			cursors[graph] = r.Key // A run that cannot be compared does not hold up those after it.
			if _, err := c.compare(ctx, r); err != nil {
				return err
			}
		}
		if len(runs) < compareBatch {
			delete(cursors, graph)
		}
	}
	return nil
}

func (c *Client) eraseExpired(ctx context.Context, m Maintenance) error {
	runs, err := c.expired(ctx, time.Now().Add(-m.Retention), m)
	if err == nil {
		err = c.store().ForgetRequests(ctx)
	}
	if err != nil {
		return err
	}
	return c.store().Forget(ctx, runs)
}

// expired returns the runs of m's graphs that ended before t and have no open fork, for the store to forget.
// Those of a thread are among them only if all of its runs are, and the thread is then erased.
func (c *Client) expired(ctx context.Context, t time.Time, m Maintenance) ([]wire.Run, error) {
	runs, err := c.store().Closed(ctx, "", t)
	if err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(r wire.Run) bool {
		_, err := c.store().Forks(ctx, r) // Any other error comes again when it is erased.
		return !m.covers(r.Graph) || errors.Is(err, store.ErrForkOpen)
	})
	dropped, err := c.dropIdleThreads(ctx, t, m.covers)
	return append(runs, dropped...), err
}
