package store

import (
	"context"
	"errors"
	"iter"

	"github.com/weir/weir/internal/engine/wire"
)

// followPage is how many events are read at once.
const followPage = 200

// Follow yields a run's events after the given one, whatever their labels, and
// waits for more. It stops after the end, or after an error.
func (s *Store) Follow(ctx context.Context, run string, after wire.StreamID) iter.Seq2[wire.StreamEvent, error] {
	return func(yield func(wire.StreamEvent, error) bool) {
		changed, stop := s.Watch(run)
		defer stop()
		for last := after; last != wire.EndOfStream; {
			record, events, err := s.streamAfter(ctx, run, last)
			if err != nil {
				yield(wire.StreamEvent{}, err)
				return
			}
			more := len(events) == followPage
			if !more && record.Status.Closed() {
				events = append(events, wire.StreamEvent{ID: wire.EndOfStream, Type: wire.StreamEnd, Status: record.Status, Run: &record})
				more = true
			}
			for _, e := range events {
				if last = e.ID; !yield(e, nil) {
					return
				}
			}
			if !more {
				select {
				case <-changed:
				case <-ctx.Done(): // The next read reports it.
				}
			}
		}
	}
}

// streamAfter reads the run's record before its events, so if that says that it has ended, no event is still to come.
func (s *Store) streamAfter(ctx context.Context, run string, after wire.StreamID) (wire.Run, []wire.StreamEvent, error) {
	record, err := s.RunByKey(ctx, run)
	if err != nil && !errors.Is(err, ErrNotFound) { // No worker may have begun it yet.
		return record, nil, err
	}
	events, err := docs(list[wire.StreamEvent](ctx, s, `SELECT run, doc FROM weir_stream_events
		WHERE run = $1 AND (n1, n2, n3) > ($2, $3, $4) ORDER BY n1, n2, n3 LIMIT $5`, run, after[0], after[1], after[2], followPage))
	return record, events, err
}
