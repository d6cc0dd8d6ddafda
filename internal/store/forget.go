package store

import (
	"context"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/weir/weir/internal/engine/wire"
)

// Closed lists the runs that ended before a time: those with the given workflow
// id, or with an empty one all that still have content.
func (s *Store) Closed(ctx context.Context, id string, before time.Time) ([]wire.Run, error) {
	return docs(list[wire.Run](ctx, s, `SELECT run, doc FROM weir_runs r
		WHERE status IN ('completed', 'failed', 'cancelled') AND updated < $2
		AND (id = $1 OR $1 = '' AND EXISTS (SELECT 1 FROM weir_blobs b WHERE b.run = r.run))
		ORDER BY started`, id, before.UnixMicro()))
}

// Forget erases the content of closed runs. Their journals stay, and hold only
// what history holds, and the arguments that were declared audited.
func (s *Store) Forget(ctx context.Context, runs []wire.Run) error {
	for _, r := range runs {
		err := s.write(ctx, func(b *batch) {
			b.exec(`DELETE FROM weir_blobs WHERE run = $1`, r.Key)
			// A run that never began left its input staged. So may a newer one with the same id.
			b.exec(`DELETE FROM weir_blobs WHERE run = $1 AND NOT EXISTS
				(SELECT 1 FROM weir_runs WHERE id = $2 AND status IN ('running', 'waiting', 'stalled'))`, Staging(r.ID), r.ID)
			b.exec(`UPDATE weir_requests SET digest = '' WHERE id = $1`, r.ID)
		})
		if err != nil {
			return err
		}
	}
	if s.dialect != goose.DialectSQLite3 {
		return nil
	}
	// The erased pages are still in the write-ahead log.
	_, err := s.db.ExecContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`)
	return err
}
