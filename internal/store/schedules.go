package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/weir/weir/internal/engine/wire"
)

// A Schedule starts runs of a graph at set times.
type Schedule struct {
	// Name is the id of the schedule in Temporal, and starts the id of each of its runs.
	Name  string `json:"name"`
	Graph string `json:"graph"`
	// Cron is a line of cron, such as "0 9 * * MON-FRI", read in TimeZone or else in UTC.
	Cron     string `json:"cron,omitempty"`
	TimeZone string `json:"time_zone,omitempty"`
	// Every is the time between two runs, instead of Cron.
	Every time.Duration `json:"every_nanoseconds,omitempty"`
}

type scheduled struct {
	Schedule
	Input json.RawMessage `json:"input"`
}

// AddSchedule stores a schedule with the input of its runs, and reports whether its name was free.
func (s *Store) AddSchedule(ctx context.Context, schedule Schedule, input json.RawMessage) (added bool, err error) {
	err = s.write(ctx, func(b *batch) {
		added = 0 < b.exec(`INSERT INTO weir_schedules (name, graph, holder, doc) VALUES ($1, $2, '', $3) ON CONFLICT DO NOTHING`,
			schedule.Name, schedule.Graph, b.doc(scheduled{schedule, input}))
	})
	return added, err
}

// Schedules lists the schedules by name.
func (s *Store) Schedules(ctx context.Context) ([]Schedule, error) {
	return docs(list[Schedule](ctx, s, `SELECT name, doc FROM weir_schedules ORDER BY name`))
}

// DropSchedule erases a schedule and its input.
func (s *Store) DropSchedule(ctx context.Context, name string) error {
	err := s.write(ctx, func(b *batch) { b.exec(`DELETE FROM weir_schedules WHERE name = $1`, name) })
	if err != nil || s.dialect != goose.DialectSQLite3 {
		return err
	}
	return s.emptyLog(ctx)
}

// Tick returns the input for a run that a schedule of its graph has started, and
// whether it may go on: it may not while the schedule's last run is open.
func (s *Store) Tick(ctx context.Context, name string, r wire.Run) (input json.RawMessage, free bool, err error) {
	row, err := one[scheduled](ctx, s, `SELECT name, doc FROM weir_schedules WHERE name = $1 AND graph = $2`, name, r.Graph)
	if err != nil {
		return nil, false, err
	}
	err = s.write(ctx, func(b *batch) {
		var holder string
		// The update locks the row, so that the next statement sees the run of whoever had it before.
		b.scan(`UPDATE weir_schedules SET holder = holder WHERE name = $1 RETURNING holder`, []any{name}, &holder)
		if free = holder == r.Key || !b.scan(`SELECT run FROM weir_runs WHERE run = $1 AND `+isOpen, []any{holder}, &holder); free {
			b.exec(`UPDATE weir_schedules SET holder = $1 WHERE name = $2`, r.Key, name)
			b.journal(r.Key, &wire.Journal{Run: &r})
		}
	})
	return row.Doc.Input, free, err
}
