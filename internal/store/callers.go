package store

import (
	"context"

	"github.com/weir/weir/internal/engine/wire"
)

// fillCallers copies the caller from doc to column in the rows that an earlier
// version wrote. A migration could not: old workers go on writing during a deploy.
func (s *Store) fillCallers(ctx context.Context) error {
	for {
		rows, err := list[wire.Run](ctx, s, `SELECT run, doc FROM weir_runs WHERE caller IS NULL ORDER BY graph, started, run LIMIT 500`)
		if err != nil || len(rows) == 0 {
			return err
		}
		err = s.write(ctx, func(b *batch) {
			for _, row := range rows {
				b.exec(`UPDATE weir_runs SET caller = $1 WHERE run = $2 AND caller IS NULL`, row.Doc.Caller, row.Key)
			}
		})
		if err != nil {
			return err
		}
	}
}
