package store

import (
	"context"

	"github.com/weir/weir/internal/engine/wire"
)

// isOpen is spelt as in the index weir_runs_open, or SQLite would not use that.
const isOpen = `status IN ('running', 'waiting', 'stalled', 'lost')`

// Lost is the id of the one stall of a run that Temporal does not have, and the kind of its failure.
const Lost = "lost"

// IsLost reports whether a run was read while it was marked as lost.
func IsLost(r wire.Run) bool { return len(r.Stalls) == 1 && r.Stalls[0].ID == Lost }

// runs runs a query whose columns are a run's status and doc. It shows a lost run as stalled.
func (s *Store) runs(ctx context.Context, query string, args ...any) ([]wire.Run, error) {
	rows, err := list[wire.Run](ctx, s, query, args...)
	for i := range rows {
		if r := &rows[i].Doc; rows[i].Key == Lost {
			r.Status, r.Callees, r.Delay = wire.Stalled, nil, ""
			r.Stalls = []wire.Stall{{ID: Lost, Node: "run", Failure: wire.Failure{
				Kind:    Lost,
				Message: "Temporal does not have this run: its workflow was ended and deleted, or Temporal was restored from an older copy, or this is another namespace",
			}}}
		}
	}
	return docs(rows, err)
}

func firstRun(runs []wire.Run, err error) (wire.Run, error) {
	if err != nil {
		return wire.Run{}, err
	} else if len(runs) == 0 {
		return wire.Run{}, ErrNotFound
	}
	return runs[0], nil
}

// Run returns the run with the given key, or the latest with the given workflow
// id. One that failed before its first step does not displace one that did something.
func (s *Store) Run(ctx context.Context, id string) (wire.Run, error) {
	return firstRun(s.runs(ctx, `SELECT status, doc FROM weir_runs r WHERE id = $1 OR run = $1
		ORDER BY status = 'failed' AND NOT EXISTS (SELECT 1 FROM weir_steps s WHERE s.run = r.run), started DESC LIMIT 1`, id))
}

// RunByKey returns the run with the given key.
func (s *Store) RunByKey(ctx context.Context, key string) (wire.Run, error) {
	return firstRun(s.runs(ctx, `SELECT status, doc FROM weir_runs WHERE run = $1`, key))
}

// RunsByID lists the runs that have had a workflow id, oldest first.
func (s *Store) RunsByID(ctx context.Context, id string) ([]wire.Run, error) {
	return s.runs(ctx, `SELECT status, doc FROM weir_runs WHERE id = $1 ORDER BY started`, id)
}

// CalledBy returns the run that called the run with the given id.
func (s *Store) CalledBy(ctx context.Context, id string) (wire.Run, error) {
	return firstRun(s.runs(ctx, `SELECT status, doc FROM weir_runs WHERE run = (SELECT run FROM weir_callees WHERE id = $1)`, id))
}

// OpenRuns lists up to limit open runs of a graph, in the order of their keys, after the given key.
func (s *Store) OpenRuns(ctx context.Context, graph, after string, limit int) ([]wire.Run, error) {
	return s.runs(ctx, `SELECT status, doc FROM weir_runs WHERE graph = $1 AND run > $2 AND `+isOpen+` ORDER BY run LIMIT $3`, graph, after, limit)
}

// CountOpen returns the number of open runs of each graph that has any, sorted by the graph's name.
func (s *Store) CountOpen(ctx context.Context) ([]Keyed[int], error) {
	return list[int](ctx, s, `SELECT graph, CAST(COUNT(*) AS TEXT) FROM weir_runs WHERE `+isOpen+` GROUP BY graph ORDER BY graph`)
}

// MarkLost shows an open run as stalled, and takes its approvals off the list of
// those pending. It changes no doc, so that [Store.MarkFound] can undo it.
func (s *Store) MarkLost(ctx context.Context, key string) error {
	return s.write(ctx, func(b *batch) {
		if 0 < b.exec(`UPDATE weir_runs SET status = 'lost' WHERE run = $1 AND `+isOpen, key) {
			b.exec(`UPDATE weir_approvals SET status = 'lost' WHERE run = $1 AND status = 'pending'`, key)
		}
	})
}

// MarkFound undoes [Store.MarkLost].
func (s *Store) MarkFound(ctx context.Context, key string) error {
	row, err := one[wire.Run](ctx, s, `SELECT run, doc FROM weir_runs WHERE run = $1`, key)
	if err != nil {
		return err
	}
	return s.write(ctx, func(b *batch) {
		b.exec(`UPDATE weir_runs SET status = $1 WHERE run = $2 AND status = 'lost' AND version = $3`, string(row.Doc.Status), key, row.Doc.Version)
		b.found(key)
	})
}

func (b *batch) found(key string) {
	b.exec(`UPDATE weir_approvals SET status = 'pending' WHERE run = $1 AND status || '' = 'lost'`, key) // The || keeps SQLite on the index by run.
}
