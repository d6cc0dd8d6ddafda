package store

import (
	"context"
	"iter"
	"strconv"

	"github.com/weir/weir/internal/engine/wire"
)

// followPage is how many rows are read at once.
const followPage = 200

// Follow yields a run's events after the given one, whatever their labels, and
// waits for more. It stops after the end, or after an error.
func (s *Store) Follow(ctx context.Context, run string, after wire.StreamID) iter.Seq2[wire.StreamEvent, error] {
	return func(yield func(wire.StreamEvent, error) bool) {
		changed, stop := s.Watch(run)
		defer stop()
		for last, more, gapsRead := after, true, 0; last != wire.EndOfStream; {
			// What this process has just written need not be read back, if nothing else has happened.
			latest, gaps := s.watcher.latest(run)
			record, events, err := wire.Run{}, latest.events, ctx.Err()
			if more || gaps != gapsRead || latest.from != last {
				record, events, err = s.streamAfter(ctx, run, last)
			}
			if gapsRead = gaps; err != nil {
				yield(wire.StreamEvent{}, err)
				return
			}
			more = len(events) >= followPage-1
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
				case <-ctx.Done(): // The next round reports it.
				}
			}
		}
	}
}

// streamAfter returns the next events and, if the run has ended, its record. One
// statement reads both them and its status, so after that no event is still to come.
func (s *Store) streamAfter(ctx context.Context, run string, after wire.StreamID) (record wire.Run, events []wire.StreamEvent, _ error) {
	rows, err := list[wire.StreamEvent](ctx, s, `SELECT kind, doc FROM (
		SELECT 'event' AS kind, doc, n1, n2, n3 FROM weir_stream_events WHERE run = $1 AND (n1, n2, n3) > ($2, $3, $4)
		UNION ALL SELECT 'ended', '{}', -1, 0, 0 FROM weir_runs WHERE run = $1 AND NOT `+isOpen+`
		ORDER BY n1, n2, n3 LIMIT `+strconv.Itoa(followPage)+`) AS next`, // SQLite would parse it again for a limit that is an argument.
		run, after[0], after[1], after[2])
	if len(rows) > 0 && rows[0].Key == "ended" {
		record, err = s.RunByKey(ctx, run)
		rows = rows[1:]
	}
	events, err = docs(rows, err)
	return record, events, err
}
