package store

import (
	"context"
	"errors"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/weir/weir/internal/engine/wire"
)

// Closed lists the runs that ended before a time: those with the given workflow
// id, or with an empty one all that still have content and are in no thread.
func (s *Store) Closed(ctx context.Context, id string, before time.Time) ([]wire.Run, error) {
	return docs(list[wire.Run](ctx, s, `SELECT run, doc FROM weir_runs r
		WHERE status IN ('completed', 'failed', 'cancelled') AND updated < $2
		AND (id = $1 OR $1 = '' AND (EXISTS (SELECT 1 FROM weir_blobs b WHERE b.run = r.run)
			OR EXISTS (SELECT 1 FROM weir_stream_events e WHERE e.run = r.run))
			AND NOT EXISTS (SELECT 1 FROM weir_messages m WHERE m.run = r.run))
		ORDER BY started`, id, before.UnixMicro()))
}

// Forget erases the content of closed runs, and of their forks. Their journals stay, and hold only
// what history holds, and the arguments that were declared audited.
func (s *Store) Forget(ctx context.Context, runs []wire.Run) error {
	if err := s.erase(ctx, runs); err != nil {
		return err
	}
	// A fork that begins from here on finds nothing to copy.
	forks, err := s.Forks(ctx, runs...)
	if err = errors.Join(err, s.erase(ctx, forks)); s.dialect != goose.DialectSQLite3 {
		return err
	}
	return errors.Join(err, s.emptyLog(ctx))
}

func (s *Store) erase(ctx context.Context, runs []wire.Run) error {
	for _, r := range runs {
		err := s.write(ctx, func(b *batch) {
			b.exec(`DELETE FROM weir_blobs WHERE run = $1`, r.Key)
			b.exec(`DELETE FROM weir_tags WHERE run = $1`, r.Key)
			b.forgetStream(r.Key)
			// A run that never began left its input staged. So may a newer one with the same id.
			b.exec(`DELETE FROM weir_blobs WHERE run = $1 AND NOT EXISTS
				(SELECT 1 FROM weir_runs WHERE id = $2 AND `+isOpen+`)`, Staging(r.ID), r.ID)
			b.exec(`UPDATE weir_requests SET digest = '' WHERE id = $1`, r.ID)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ForgetRequests erases the digests of requests that started no run.
func (s *Store) ForgetRequests(ctx context.Context) error {
	return s.write(ctx, func(b *batch) {
		b.exec(`DELETE FROM weir_requests WHERE NOT EXISTS (SELECT 1 FROM weir_runs r WHERE r.id = weir_requests.id)
			AND NOT EXISTS (SELECT 1 FROM weir_blobs b WHERE b.run = 'staged ' || weir_requests.id)`)
	})
}

// ErrStillInLog says that erased content can still be read from SQLite's files.
var ErrStillInLog = errors.New("the content has left the store's tables, but not yet SQLite's files, since another program is reading them; when that has finished, forget again")

// logPatience is how long emptyLog tries.
var logPatience = 10 * time.Second

// emptyLog overwrites the erased pages, and empties SQLite's write-ahead log, which
// still holds them. Each attempt is short, since it keeps writers waiting.
func (s *Store) emptyLog(ctx context.Context) (err error) {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() {
		_, restored := conn.ExecContext(context.WithoutCancel(ctx), `PRAGMA `+busyTimeout)
		err = errors.Join(err, restored, conn.Close())
	}()
	if _, err := conn.ExecContext(ctx, `PRAGMA busy_timeout(200)`); err != nil {
		return err
	}
	for end := time.Now().Add(logPatience); ; time.Sleep(200 * time.Millisecond) {
		var busy, pages, moved int
		if err := conn.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &pages, &moved); err != nil || busy == 0 {
			return err
		} else if time.Now().After(end) {
			return ErrStillInLog
		}
	}
}
