package store

import (
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/internal/engine/spec"
)

// Publish records a graph's declarations and its task queue, for clients that do not have its code.
func (s *Store) Publish(ctx context.Context, g *spec.Graph, queue string) error {
	return s.write(ctx, func(b *batch) {
		b.exec(`INSERT INTO weir_graphs (name, queue, doc) VALUES ($1, $2, $3)
			ON CONFLICT (name) DO UPDATE SET queue = excluded.queue, doc = excluded.doc`, g.Name, queue, b.doc(g))
		for _, tool := range slices.Sorted(maps.Keys(g.Tools)) { // In one order, so that two workers cannot deadlock.
			b.exec(`INSERT INTO weir_tools (graph, name) VALUES ($1, $2) ON CONFLICT DO NOTHING`, g.Name, tool)
		}
	})
}

// ToolsEverPublished returns the names of the tools that any version of a graph has had.
func (s *Store) ToolsEverPublished(ctx context.Context, graph string) ([]string, error) {
	return s.names(ctx, `SELECT name, '{}' FROM weir_tools WHERE graph = $1`, graph)
}

// Graph returns a published graph, which has no code, and its task queue.
func (s *Store) Graph(ctx context.Context, name string) (g *spec.Graph, queue string, err error) {
	row, err := one[*spec.Graph](ctx, s, `SELECT queue, doc FROM weir_graphs WHERE name = $1`, name)
	return row.Doc, row.Key, err
}

// Queue returns the task queue of a published graph.
func (s *Store) Queue(ctx context.Context, name string) (string, error) {
	row, err := one[struct{}](ctx, s, `SELECT queue, '{}' FROM weir_graphs WHERE name = $1`, name)
	return row.Key, err
}

// Graphs returns the names of the published graphs, sorted.
func (s *Store) Graphs(ctx context.Context) ([]string, error) {
	return s.names(ctx, `SELECT name, '{}' FROM weir_graphs ORDER BY name`)
}

func (s *Store) names(ctx context.Context, query string, args ...any) ([]string, error) {
	rows, err := list[struct{}](ctx, s, query, args...)
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = row.Key
	}
	return names, err
}

// Reserve ties a run's id to the digest of the request that starts it, and
// reports whether that is the digest it now has.
func (s *Store) Reserve(ctx context.Context, id, digest string) (same bool, err error) {
	err = s.write(ctx, func(b *batch) {
		same = 0 < b.exec(`INSERT INTO weir_requests (id, digest) VALUES ($1, $2)
			ON CONFLICT (id) DO UPDATE SET id = excluded.id WHERE weir_requests.digest = excluded.digest`, id, digest)
	})
	return same, err
}
