package store

import (
	"context"
	"time"

	"github.com/weir/weir/internal/engine/spec"
)

const (
	// HostMark is in the Temporal identity of each worker that calls [Store.Host].
	HostMark = "@weir-"
	// HostEvery is how often a worker calls [Store.Host].
	HostEvery = 5 * time.Second
	// hostTimeout is how long a worker that was killed still counts as running.
	hostTimeout = 4 * HostEvery
)

// Host records that a worker is running these graphs now.
func (s *Store) Host(ctx context.Context, worker string, graphs []*spec.Graph) error {
	return s.write(ctx, func(b *batch) {
		for _, g := range graphs {
			b.exec(`INSERT INTO weir_hosts (graph, worker, source, seen) VALUES ($1, $2, $3, $4)
				ON CONFLICT (graph, worker) DO UPDATE SET seen = excluded.seen`, g.Name, worker, g.FileDigest, time.Now().UnixMicro())
		}
	})
}

// Unhost records that a worker has stopped or, with an empty name, that all have.
// It also drops the records of workers that were killed long ago.
func (s *Store) Unhost(ctx context.Context, worker string) error {
	return s.write(ctx, func(b *batch) {
		b.exec(`DELETE FROM weir_hosts WHERE $1 IN ('', worker) OR seen < $2`, worker, time.Now().Add(-time.Hour).UnixMicro())
	})
}

// Hosts returns the name of each worker that is running a graph, with the graph's FileDigest there.
func (s *Store) Hosts(ctx context.Context, graph string) ([]Keyed[string], error) {
	return list[string](ctx, s, `SELECT worker, '"' || source || '"' FROM weir_hosts WHERE graph = $1 AND seen > $2 ORDER BY worker`,
		graph, time.Now().Add(-hostTimeout).UnixMicro())
}
