package store

import (
	"cmp"
	"context"
	"time"

	"github.com/weir/weir/internal/engine/wire"
)

// Record writes a run's journal, and any rows with it. Records that are there already, or older than
// those that are, change nothing.
func (s *Store) Record(ctx context.Context, run string, j *wire.Journal, rows ...Row) error {
	return s.writeJournal(ctx, run, j, func(b *batch) { b.put(run, rows) })
}

type onNewKey struct{}

// OnNew returns a context under which each write of a journal ends by reporting
// those of its records that the store did not have before.
func OnNew(ctx context.Context, report func(*wire.Journal)) context.Context {
	return context.WithValue(ctx, onNewKey{}, report)
}

// writeJournal writes j, if there is one, in the same transaction as the rest.
func (s *Store) writeJournal(ctx context.Context, run string, j *wire.Journal, rest func(*batch)) error {
	var fresh wire.Journal
	err := s.write(ctx, func(b *batch) {
		if j != nil {
			fresh = b.journal(run, j)
		}
		rest(b)
		b.streamJournal(run, fresh)
	})
	if fresh.Run != nil || len(fresh.Steps) > 0 {
		s.watcher.wake(run)
	}
	if report, ok := ctx.Value(onNewKey{}).(func(*wire.Journal)); ok && err == nil {
		report(&fresh)
	}
	return err
}

func (b *batch) journal(run string, j *wire.Journal) (fresh wire.Journal) {
	if r := j.Run; r != nil && 0 < b.exec(`INSERT INTO weir_runs (run, id, graph, status, version, started, updated, caller, doc) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (run) DO UPDATE SET status = excluded.status, version = excluded.version, updated = excluded.updated, caller = excluded.caller, doc = excluded.doc
		WHERE weir_runs.version < excluded.version`,
		run, r.ID, r.Graph, string(r.Status), r.Version, r.Started.UnixMicro(), r.Updated.UnixMicro(), r.Caller, b.doc(r)) {
		fresh.Run = r
		if r.Status != wire.Running { // A run that is running has no approval pending.
			b.found(run) // The write has cleared any mark that the run was lost.
		}
		for _, callee := range r.Callees {
			if callee.ID != "" { // Another agent's task has none.
				b.exec(`INSERT INTO weir_callees (id, run) VALUES ($1, $2) ON CONFLICT DO NOTHING`, callee.ID, run)
			}
		}
	}
	for _, step := range j.Steps {
		values := step.Values
		step.Values = wire.Values{}
		if 0 < b.exec(`INSERT INTO weir_steps (run, seq, doc) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, run, step.Seq, b.doc(step)) {
			fresh.Steps = append(fresh.Steps, step)
			b.putValues(run, step.Seq, values)
		}
	}
	for _, a := range j.Audit {
		if 0 < b.exec(`INSERT INTO weir_audit (run, seq, at, doc) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, run, a.Seq, a.Time.UnixMicro(), b.doc(a)) {
			fresh.Audit = append(fresh.Audit, a)
		}
	}
	for _, a := range j.Approvals {
		var decided int64
		if a.Status != wire.Pending {
			decided = cmp.Or(a.Decided, a.Asked).UnixMicro()
		}
		if 0 < b.exec(`INSERT INTO weir_approvals (id, run, status, version, asked, decided, doc) VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (id) DO UPDATE SET status = excluded.status, version = excluded.version, decided = excluded.decided, doc = excluded.doc
			WHERE weir_approvals.version < excluded.version`,
			a.ID, run, string(a.Status), a.Version, a.Asked.UnixMicro(), decided, b.doc(a)) {
			fresh.Approvals = append(fresh.Approvals, a)
		}
	}
	return fresh
}

// Steps returns a run's steps after the given one, in order. Some may be missing
// for a moment, since journals are written in parallel.
func (s *Store) Steps(ctx context.Context, run string, after int) ([]wire.Step, error) {
	return docs(list[wire.Step](ctx, s, `SELECT run, doc FROM weir_steps WHERE run = $1 AND seq > $2 ORDER BY seq`, run, after))
}

// Setbacks returns a run's steps that failed or were refused, in order.
func (s *Store) Setbacks(ctx context.Context, run string) ([]wire.Step, error) {
	return docs(list[wire.Step](ctx, s, `SELECT run, doc FROM weir_steps WHERE run = $1
		AND (doc LIKE '%"event":"failed"%' OR doc LIKE '%"event":"refused"%') ORDER BY seq`, run))
}

// Audit returns the audit records made since a time: one run's in order, or
// with an empty key all runs' by time.
func (s *Store) Audit(ctx context.Context, run string, since time.Time) ([]Keyed[wire.Audit], error) {
	if run != "" {
		return list[wire.Audit](ctx, s, `SELECT run, doc FROM weir_audit WHERE run = $1 AND at >= $2 ORDER BY seq`, run, since.UnixMicro())
	}
	return list[wire.Audit](ctx, s, `SELECT run, doc FROM weir_audit WHERE at >= $1 ORDER BY at, run, seq`, since.UnixMicro())
}

// Approval returns an approval, pending or not.
func (s *Store) Approval(ctx context.Context, id string) (Keyed[wire.Approval], error) {
	return one[wire.Approval](ctx, s, `SELECT run, doc FROM weir_approvals WHERE id = $1`, id)
}
