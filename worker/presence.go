package worker

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/starter"
)

// newIdentity returns a worker's name, in Temporal and in the store.
func newIdentity() string {
	host, _ := os.Hostname() // The name is unique without it.
	return fmt.Sprint(os.Getpid(), "@", host, store.HostMark, wire.NewID()[:8])
}

// attend tells the store that this worker hosts the graphs, and maintains their runs, until leave is called.
func (c Config) attend(ctx context.Context, identity string, graphs []graph.Any) (leave func(), err error) {
	s, maintenance := store.Of(c.Client), starter.Maintenance{Graphs: []string{}, Retention: c.Retention, Logger: c.Logger}
	var hosted []*spec.Graph
	for _, g := range graphs {
		hosted, maintenance.Graphs = append(hosted, spec.Of(g)), append(maintenance.Graphs, g.Name())
	}
	if err := s.Host(ctx, identity, hosted); err != nil {
		return nil, fmt.Errorf("write to the store: %w", err)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	background.Go(func() { c.Client.Maintain(ctx, maintenance) })
	background.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(store.HostEvery):
				_ = s.Host(ctx, identity, hosted) // Maintain reports an outage.
			}
		}
	})
	return func() {
		cancel()
		background.Wait()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), store.HostEvery)
		defer cancel()
		_ = s.Unhost(ctx, identity) // The record soon lapses by itself.
	}, nil
}
