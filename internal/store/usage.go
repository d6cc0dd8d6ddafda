package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/weir/weir/internal/engine/wire"
)

// EachChargedStep visits the steps that used tokens, in the runs of a graph or, with an
// empty name, of all, that have started since a time. The visitor must not use the store.
func (s *Store) EachChargedStep(ctx context.Context, graph string, since time.Time, visit func(wire.Step)) error {
	rows, err := s.db.QueryContext(ctx, `SELECT s.doc FROM weir_runs r JOIN weir_steps s ON s.run = r.run
		WHERE $1 IN ('', r.graph) AND r.started >= $2 AND s.doc LIKE '%"tokens":%'`, asText([]any{graph, since.UnixMicro()})...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var doc []byte
		var step wire.Step
		if err := rows.Scan(&doc); err != nil {
			return err
		} else if err := json.Unmarshal(doc, &step); err != nil {
			return err
		}
		visit(step)
	}
	return rows.Err()
}
