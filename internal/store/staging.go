package store

import (
	"context"
	"strings"
	"time"
)

// startTime is longer than any start takes, between storing a run's input and storing the run.
const startTime = 10 * time.Minute

// Staging returns the key that holds input for the workflow id until its run has a key.
func Staging(id string) string { return "staged " + id }

// Stage stores the input with which a run is about to be started.
func (s *Store) Stage(ctx context.Context, id string, row Row) error {
	return s.write(ctx, func(b *batch) {
		b.exec(`INSERT INTO weir_blobs (run, id, doc, staged) VALUES ($1, $2, $3, $4)`, Staging(id), row.ID, string(row.Doc), time.Now().UnixMicro())
	})
}

// Adopt moves staged input to the run that was started with it.
func (s *Store) Adopt(ctx context.Context, id, ref, run string) error {
	return s.write(ctx, func(b *batch) {
		b.exec(`UPDATE weir_blobs SET run = $1, staged = 0 WHERE run = $2 AND id = $3`, run, Staging(id), ref)
	})
}

// Unstage erases staged input with which no run was started.
func (s *Store) Unstage(ctx context.Context, id, ref string) error {
	return s.write(ctx, func(b *batch) { b.exec(`DELETE FROM weir_blobs WHERE run = $1 AND id = $2`, Staging(id), ref) })
}

// StartFailed makes staged input a [Stray] at once. It does not erase it, since Temporal may have taken the start.
func (s *Store) StartFailed(ctx context.Context, id, ref string) error {
	return s.write(ctx, func(b *batch) {
		b.exec(`UPDATE weir_blobs SET staged = 0 WHERE run = $1 AND id = $2`, Staging(id), ref)
	})
}

// A Stray is input whose start failed or was cut short, and for which the store has no open run.
type Stray struct{ ID, Ref string }

// Strays lists them all.
func (s *Store) Strays(ctx context.Context) ([]Stray, error) {
	// Other keys are hexadecimal, so in any collation the first condition reads only the end of the index.
	rows, err := list[string](ctx, s, `SELECT run, '"' || id || '"' FROM weir_blobs b WHERE run >= 'staged' AND run LIKE 'staged %' AND staged < $1
		AND NOT EXISTS (SELECT 1 FROM weir_runs r WHERE r.id = substr(b.run, 8) AND r.`+isOpen+`)`, time.Now().Add(-startTime).UnixMicro())
	strays := make([]Stray, len(rows))
	for i, row := range rows {
		strays[i] = Stray{strings.TrimPrefix(row.Key, Staging("")), row.Doc}
	}
	return strays, err
}
