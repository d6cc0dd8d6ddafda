package store

import (
	"context"

	"github.com/weir/weir/internal/engine/wire"
)

// Claim writes a journal and, with it, claims a call's id for one round. It
// reports whether the call may run: it may unless this round was claimed
// before, or an earlier one had its effect after all.
func (s *Store) Claim(ctx context.Context, run string, j *wire.Journal, call string, round int) (won bool, err error) {
	err = s.writeJournal(ctx, run, j, func(b *batch) {
		won = 0 < b.exec(`INSERT INTO weir_claims (run, id, round) VALUES ($1, $2, $3)
			ON CONFLICT (run, id) DO UPDATE SET round = excluded.round, doc = NULL
			WHERE weir_claims.round < excluded.round`, run, call, round)
	})
	return won, err
}

// Claimed returns the result saved for a call: nil if it was claimed and has
// none, and [ErrNotFound] if it was never claimed.
func (s *Store) Claimed(ctx context.Context, run, call string) (*wire.Result, error) {
	row, err := one[*wire.Result](ctx, s, `SELECT run, COALESCE(doc, 'null') FROM weir_claims WHERE run = $1 AND id = $2`, run, call)
	return row.Doc, err
}

// Settle saves a claimed call's result, with the rows that it refers to. One
// with a value is final: no later round can claim the call.
func (s *Store) Settle(ctx context.Context, run, call string, round int, r wire.Result, rows []Row) error {
	const final = 1 << 30
	next := round
	if r.Value != nil {
		next = final
	}
	return s.write(ctx, func(b *batch) {
		b.put(run, rows)
		b.exec(`UPDATE weir_claims SET doc = $1, round = $2 WHERE run = $3 AND id = $4 AND round <= $2`, b.doc(r), next, run, call)
	})
}
