package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/engine/wire"
)

// ErrForkOpen says that a run cannot be erased yet, since a fork of it has not ended.
var ErrForkOpen = errors.New("a fork holds copies of its content, and has not ended")

// LinkFork notes that a run is a fork of another. The fork calls it before it reads
// any content, so whoever has erased the original finds every fork that has a copy.
func (s *Store) LinkFork(ctx context.Context, run, original string) error {
	return s.write(ctx, func(b *batch) {
		b.exec(`INSERT INTO weir_forks (run, original) VALUES ($1, $2) ON CONFLICT DO NOTHING`, run, original)
	})
}

// Forks lists the closed forks of some runs, and those of their forks. If one is open, it also returns [ErrForkOpen].
func (s *Store) Forks(ctx context.Context, runs ...wire.Run) (closed []wire.Run, open error) {
	for _, r := range runs {
		forks, err := s.runs(ctx, `WITH RECURSIVE forks (run) AS (SELECT run FROM weir_forks WHERE original = $1
				UNION SELECT f.run FROM weir_forks f JOIN forks ON f.original = forks.run)
			SELECT status, doc FROM weir_runs WHERE run IN (SELECT run FROM forks) ORDER BY started`, r.Key)
		if err != nil {
			return nil, err
		}
		for _, fork := range forks {
			if fork.Status.Closed() {
				closed = append(closed, fork)
			} else {
				open = fmt.Errorf("%s: %w: cancel %s, or let it end", r.ID, ErrForkOpen, fork.ID)
			}
		}
	}
	return closed, open
}

// WithoutWrites returns a view of the store in which every write succeeds and changes nothing.
// It lasts as long as s, and is not to be closed.
func (s *Store) WithoutWrites() *Store {
	return &Store{db: s.db, dialect: s.dialect, dropsWrites: true}
}
