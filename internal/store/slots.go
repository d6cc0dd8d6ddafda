package store

import (
	"context"
	"time"

	"github.com/pressly/goose/v3"
)

// slotTime is how long a start that has left no run counts as an open run.
const slotTime = time.Minute

// Admit reports whether a caller may start the run with this id, and if so counts
// it. It may if fewer than limit of the runs that were admitted for it are open,
// and it may always repeat a start. The count is exact across processes.
func (s *Store) Admit(ctx context.Context, graph, caller, id string, limit int) (admitted bool, err error) {
	if runs, err := s.RunsByID(ctx, id); err != nil || len(runs) > 0 {
		return err == nil, err
	}
	now := time.Now()
	err = s.write(ctx, func(b *batch) {
		if s.dialect == goose.DialectPostgres { // SQLite has one writer at a time.
			b.exec(`SELECT pg_advisory_xact_lock(hashtext($1), hashtext($2))`, graph, caller)
		}
		b.exec(`DELETE FROM weir_slots WHERE graph = $1 AND caller = $2
			AND NOT EXISTS (SELECT 1 FROM weir_runs r WHERE r.id = weir_slots.id AND r.`+isOpen+`)
			AND (at < $3 OR EXISTS (SELECT 1 FROM weir_runs r WHERE r.id = weir_slots.id))`, graph, caller, now.Add(-slotTime).UnixMicro())
		admitted = 0 < b.exec(`INSERT INTO weir_slots (graph, caller, id, at) SELECT $1, $2, $3, CAST($4 AS BIGINT)
			WHERE (SELECT COUNT(*) FROM weir_slots WHERE graph = $1 AND caller = $2 AND id <> $3) < $5
			ON CONFLICT (graph, caller, id) DO UPDATE SET at = excluded.at`, graph, caller, id, now.UnixMicro(), limit)
	})
	return admitted, err
}
