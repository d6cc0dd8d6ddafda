package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/engine/wire"
)

// Tag gives a run its tags. Both its starter and the run call it, so that no crash leaves content that they do not find.
func (s *Store) Tag(ctx context.Context, run string, tags []string) error {
	if len(tags) == 0 {
		return nil
	}
	return s.write(ctx, func(b *batch) {
		for _, tag := range tags {
			b.exec(`INSERT INTO weir_tags (run, tag) VALUES ($1, $2) ON CONFLICT DO NOTHING`, run, tag)
		}
	})
}

// Tags returns a run's tags, in order.
func (s *Store) Tags(ctx context.Context, run string) ([]string, error) {
	tags, err := s.names(ctx, `SELECT tag, '{}' FROM weir_tags WHERE run = $1`, run)
	return slices.Sorted(slices.Values(tags)), err // The database's order would depend on its collation.
}

// ErrOpen says that a run has not ended.
var ErrOpen = errors.New("cancel it, or let it end, and forget again")

// ForgetAll erases the runs that a query selects, each message with its whole thread,
// and returns their ids. If one of those has not ended, it erases nothing.
func (s *Store) ForgetAll(ctx context.Context, q RunQuery) ([]string, error) {
	selected, err := s.Runs(ctx, q)
	if err != nil {
		return nil, err
	}
	var runs []wire.Run
	threads := map[string]Thread{}
	for _, r := range selected {
		t, err := s.ThreadOf(ctx, r.Key)
		if errors.Is(err, ErrNotFound) {
			runs = append(runs, r)
		} else if threads[t.Key] = t; err != nil {
			return nil, err
		}
	}
	for key := range threads {
		messages, err := s.Messages(ctx, key, Page{})
		if selected = append(selected, messages...); err != nil {
			return nil, err
		}
	}
	if i := slices.IndexFunc(selected, func(r wire.Run) bool { return !r.Status.Closed() }); i >= 0 {
		return nil, fmt.Errorf("nothing was erased, since %s is %s: %w", selected[i].ID, selected[i].Status, ErrOpen)
	}
	if _, err := s.Forks(ctx, selected...); errors.Is(err, ErrForkOpen) {
		return nil, fmt.Errorf("nothing was erased, since a fork of one of the runs has not ended: %w", ErrOpen)
	} else if err != nil {
		return nil, err
	}
	for _, t := range threads {
		messages, failure := s.DropThread(ctx, t)
		if errors.Is(failure, ErrInUse) {
			err = fmt.Errorf("the thread %q was spared, since it has a new message: %w", t.Name, ErrOpen)
		} else if failure != nil {
			err = failure
		} else {
			runs = append(runs, messages...)
		}
	}
	ids := make([]string, len(runs))
	for i, r := range runs {
		ids[i] = r.ID
	}
	return ids, errors.Join(err, s.Forget(ctx, runs))
}
