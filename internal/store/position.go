package store

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/engine/wire"
)

// Stamp returns the version and time of a run's record, which are zero if it has none.
func (s *Store) Stamp(ctx context.Context, run string) (wire.Stamp, error) {
	r, err := s.RunByKey(ctx, run)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return wire.Stamp{Version: r.Version, Time: r.Updated}, err
}

// Rejoin readies a run's journal to be continued by a history that disagrees with
// it. It withdraws the pending approvals, and returns where the journal ends.
func (s *Store) Rejoin(ctx context.Context, run string) (p wire.Position, err error) {
	pending, err := docs(s.Pending(ctx, run, Page{}))
	if err != nil {
		return p, err
	}
	for i := range pending {
		pending[i].Status, pending[i].Decided = wire.Withdrawn, time.Now().UTC()
		pending[i].Version++
	}
	if err := s.Record(ctx, run, &wire.Journal{Approvals: pending}); err != nil {
		return p, err
	}
	err = s.db.QueryRowContext(ctx, `SELECT
		(SELECT COALESCE(MAX(version), 0) FROM weir_runs WHERE run = $1),
		(SELECT COALESCE(MAX(seq), 0) FROM weir_steps WHERE run = $1),
		(SELECT COALESCE(MAX(seq), 0) FROM weir_audit WHERE run = $1)`, run).Scan(&p.Version, &p.Steps, &p.Audits)
	return p, err
}
