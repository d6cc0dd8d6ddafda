package store

import (
	"context"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/wire"
)

// A Page is a stretch of a list. A zero Limit means all the rest.
type Page struct{ Offset, Limit int }

func (p Page) limit() int64 {
	if p.Limit <= 0 {
		return math.MaxInt32
	}
	return int64(p.Limit)
}

// A RunQuery selects runs. Its zero value selects all.
type RunQuery struct {
	Graph  string
	Status wire.Status
	// A run also has one of Statuses, if there are any, and all of Tags.
	Statuses []wire.Status
	Tags     []string
	// Caller is the HTTP client that started it, and Thread the key of its thread.
	Caller       *string
	Thread       string
	UpdatedSince time.Time
	// ByUpdate orders the list by each run's last change. AfterUpdated is then the time that After had in it.
	ByUpdate     bool
	AfterUpdated time.Time
	// Uncalled leaves out the runs that other runs have called.
	Uncalled bool
	// After is the key of the run that the list goes on from.
	After string
	Page
}

func (q RunQuery) where() (c clauses) {
	c.sql = `FROM weir_runs r WHERE TRUE`
	c.add(q.Graph != "", `graph = ?`, q.Graph)
	c.add(q.Status == wire.Stalled, `status IN ('stalled', 'lost') AND `+isOpen)
	c.add(q.Status != "" && q.Status != wire.Stalled, `status = ?`, string(q.Status))
	c.add(q.Uncalled, `NOT EXISTS (SELECT 1 FROM weir_callees c WHERE c.id = r.id)`)
	if q.Caller != nil {
		c.add(true, `caller = ?`, *q.Caller)
	}
	if len(q.Statuses) > 0 {
		c.write(` AND REPLACE(status, 'lost', 'stalled') IN (''`)
		for _, status := range q.Statuses {
			c.write(`, ?`, string(status))
		}
		c.write(`)`)
	}
	for _, tag := range q.Tags {
		c.add(true, `run IN (SELECT run FROM weir_tags WHERE tag = ?)`, tag)
	}
	c.add(q.Thread != "", `run IN (SELECT run FROM weir_messages WHERE thread = ?)`, q.Thread)
	c.add(!q.UpdatedSince.IsZero(), `updated >= ?`, q.UpdatedSince.UnixMicro())
	c.add(q.After != "" && q.ByUpdate, `(updated, run) < (?, ?)`, q.AfterUpdated.UnixMicro(), q.After)
	c.add(q.After != "" && !q.ByUpdate, `(started, run) < (SELECT started, run FROM weir_runs WHERE run = ?)`, q.After)
	return c
}

// Runs lists runs, newest first.
func (s *Store) Runs(ctx context.Context, q RunQuery) ([]wire.Run, error) {
	if q.Caller != nil {
		if err := s.fillCallers(ctx); err != nil {
			return nil, err
		}
	}
	c, order := q.where(), `started DESC, run DESC`
	if q.ByUpdate {
		order = `updated DESC, run DESC`
	}
	c.page(order, q.Page)
	return s.runs(ctx, `SELECT status, doc `+c.sql, c.args...)
}

// CountRuns counts the runs on all pages of a query.
func (s *Store) CountRuns(ctx context.Context, q RunQuery) (int, error) {
	return s.count(ctx, q.where())
}

// An ApprovalQuery selects approvals. Its zero value selects all that are pending.
type ApprovalQuery struct {
	Graph string
	// Run is the key of their run.
	Run string
	// Decided selects those that are no longer pending instead.
	Decided bool
	// After is the id of the approval that the list goes on from. It need not be in the list any more.
	After string
	Page
}

func (q ApprovalQuery) where() (c clauses) {
	c.sql = `FROM weir_approvals a WHERE TRUE`
	c.add(q.Run != "", `run = ?`, q.Run)
	c.add(q.Graph != "", `EXISTS (SELECT 1 FROM weir_runs r WHERE r.run = a.run AND r.graph = ?)`, q.Graph)
	if q.Decided {
		c.add(true, `status NOT IN ('pending', 'lost')`)
		c.add(q.After != "", `(decided, id) < (SELECT decided, id FROM weir_approvals WHERE id = ?)`, q.After)
		return c
	}
	c.add(q.Run == "", `status = 'pending'`)
	c.add(q.Run != "", `status || '' = 'pending'`) // The || keeps SQLite on the index by run.
	c.add(q.After != "", `(asked, id) > (SELECT asked, id FROM weir_approvals WHERE id = ?)`, q.After)
	return c
}

var decodeApproval = memoized[wire.Approval]()

// Approvals lists pending approvals, oldest first, or decided ones, the latest decision first.
func (s *Store) Approvals(ctx context.Context, q ApprovalQuery) ([]Keyed[wire.Approval], error) {
	c, order := q.where(), `asked, id`
	if q.Decided {
		order = `decided DESC, id DESC`
	}
	c.page(order, q.Page)
	return listWith(ctx, s, decodeApproval, `SELECT run, doc `+c.sql, c.args...)
}

// CountApprovals counts the approvals on all pages of a query.
func (s *Store) CountApprovals(ctx context.Context, q ApprovalQuery) (int, error) {
	return s.count(ctx, q.where())
}

// Pending lists pending approvals, oldest first: one run's, or with an empty key all.
func (s *Store) Pending(ctx context.Context, run string, page Page) ([]Keyed[wire.Approval], error) {
	return s.Approvals(ctx, ApprovalQuery{Run: run, Page: page})
}

func (s *Store) count(ctx context.Context, c clauses) (int, error) {
	row, err := one[int](ctx, s, `SELECT '', CAST(COUNT(*) AS TEXT) `+c.sql, c.args...)
	return row.Doc, err
}

// clauses are a part of a statement, with its arguments.
type clauses struct {
	sql  string
	args []any
}

// write appends sql, in which each ? stands for the next of args.
func (c *clauses) write(sql string, args ...any) {
	for _, arg := range args {
		c.args = append(c.args, arg)
		sql = strings.Replace(sql, "?", "$"+strconv.Itoa(len(c.args)), 1)
	}
	c.sql += sql
}

// add appends a condition, if it applies.
func (c *clauses) add(applies bool, condition string, args ...any) {
	if applies {
		c.write(` AND `+condition, args...)
	}
}

func (c *clauses) page(order string, p Page) {
	c.write(` ORDER BY `+order+` LIMIT ? OFFSET ?`, p.limit(), p.Offset)
}
