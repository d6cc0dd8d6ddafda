package store

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
)

// ErrSuperseded says that a later attempt at the same turn has begun.
var ErrSuperseded = errors.New("another attempt has taken over this turn's stream")

// A streamHead is where a run's stream ends so far.
type streamHead struct {
	Last   wire.StreamID `json:"last"`
	Status wire.Status   `json:"status"`
}

// An appender adds events to a stream that its batch has locked.
type appender struct {
	*batch
	run  string
	head streamHead
	appended
}

// stream locks a run's stream, and lets fill append to it. It must come last in
// its batch, so that whoever holds this lock waits for no other.
func (b *batch) stream(run string, fill func(*appender)) {
	a, doc := &appender{batch: b, run: run}, b.doc(streamHead{Status: wire.Running})
	if !b.scan(`INSERT INTO weir_streams (run, version, doc) VALUES ($1, 1, $2)
		ON CONFLICT (run) DO UPDATE SET version = weir_streams.version + 1 RETURNING version, doc`, []any{run, doc}, &a.version, &doc) {
		return
	}
	b.err = json.Unmarshal([]byte(doc), &a.head)
	before := a.head
	a.from, a.to = before.Last, before.Last
	if fill(a); a.head != before {
		b.exec(`UPDATE weir_streams SET doc = $2 WHERE run = $1`, run, b.doc(a.head))
	}
}

// add appends an event, unless the run has ended: an abandoned turn may still be writing then.
func (a *appender) add(attempt string, e wire.StreamEvent) {
	if a.head.Status.Closed() {
		return
	}
	e.ID = a.head.Last.Next(e.Label)
	a.head.Last, a.to, a.events = e.ID, e.ID, append(a.events, e)
	doc, err := text.Marshal(e)
	a.err = errors.Join(a.err, err)
	a.exec(`INSERT INTO weir_stream_events (run, n1, n2, n3, attempt, doc) VALUES ($1, $2, $3, $4, $5, $6)`,
		a.run, e.ID[0], e.ID[1], e.ID[2], attempt, string(doc))
}

// streamJournal appends the steps that the store has just been given, and any change of status.
func (b *batch) streamJournal(run string, fresh wire.Journal) {
	if len(fresh.Steps) == 0 && (fresh.Run == nil || fresh.Run.Version == 0) {
		return
	}
	b.stream(run, func(a *appender) {
		for _, step := range fresh.Steps {
			step.Flagged, step.Content = nil, nil
			a.add("", wire.StreamEvent{Type: wire.StreamStep, Label: step.Label, Node: step.Node, Step: &step})
		}
		if r := fresh.Run; r != nil && r.Status != a.head.Status {
			if a.head.Status = r.Status; !r.Status.Closed() {
				a.add("", wire.StreamEvent{Type: wire.StreamStatus, Status: r.Status})
			}
		}
	})
}

// appendTo writes to a run's stream, and wakes its readers.
func (s *Store) appendTo(ctx context.Context, run string, fill func(*appender)) error {
	var written appended
	err := s.write(ctx, func(b *batch) { b.stream(run, func(a *appender) { fill(a); written = a.appended }) })
	if err == nil {
		s.watcher.tell(run, written)
	}
	return err
}

// Latest returns the id of the last event of a run's stream so far.
func (s *Store) Latest(ctx context.Context, run string) (wire.StreamID, error) {
	head, err := one[streamHead](ctx, s, `SELECT run, doc FROM weir_streams WHERE run = $1`, run)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return head.Doc.Last, err
}

// writer returns the attempt that may write for a turn or a call, which is empty if none has begun.
func (a *appender) writer(step string) (attempt string) {
	a.scan(`SELECT attempt FROM weir_stream_writers WHERE run = $1 AND step = $2`, []any{a.run, step}, &attempt)
	return attempt
}

func (a *appender) setWriter(step, attempt string) {
	a.exec(`INSERT INTO weir_stream_writers (run, step, attempt) VALUES ($1, $2, $3)
		ON CONFLICT (run, step) DO UPDATE SET attempt = excluded.attempt`, a.run, step, attempt)
}

// BeginTurn makes an attempt the only one that may stream a turn's text, and withdraws the text of the one before.
func (s *Store) BeginTurn(ctx context.Context, run, turn, attempt string) error {
	return s.appendTo(ctx, run, func(a *appender) {
		var doc string
		if earlier := a.writer(turn); earlier != "" && a.scan(`SELECT doc FROM weir_stream_events
			WHERE run = $1 AND attempt = $2 ORDER BY n1 DESC, n2 DESC, n3 DESC LIMIT 1`, []any{run, earlier}, &doc) {
			var last wire.StreamEvent
			if a.err = json.Unmarshal([]byte(doc), &last); last.Type == wire.StreamText {
				a.add(earlier, wire.StreamEvent{Type: wire.StreamWithdraw, Label: last.Label, Node: last.Node, Message: last.Message})
			}
		}
		a.setWriter(turn, attempt)
	})
}

// StreamTurn appends the events of an attempt at a turn, or returns [ErrSuperseded].
func (s *Store) StreamTurn(ctx context.Context, run, turn, attempt string, events []wire.StreamEvent) error {
	return s.appendTo(ctx, run, func(a *appender) {
		if a.writer(turn) != attempt && a.err == nil {
			a.err = ErrSuperseded
		}
		for _, e := range events {
			a.add(attempt, e)
		}
	})
}

// StreamCall appends the event of a call, once however often the call is tried.
func (s *Store) StreamCall(ctx context.Context, run string, e wire.StreamEvent) error {
	return s.appendTo(ctx, run, func(a *appender) {
		if a.writer(e.Call) == "" {
			a.setWriter(e.Call, e.Call)
			a.add("", e)
		}
	})
}

// forgetStream erases a run's events. The head stays, and keeps a late writer out.
func (b *batch) forgetStream(run string) {
	b.exec(`DELETE FROM weir_stream_events WHERE run = $1`, run)
	b.exec(`DELETE FROM weir_stream_writers WHERE run = $1`, run)
}
