package devstack

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/demo/shipped"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/worker"
)

// A graphsAPI is the HTTP API of graphs, of which some may be dropped while it is served.
type graphsAPI struct {
	config  worker.Config
	graphs  []graph.Any
	handler atomic.Pointer[http.Handler]
}

func (a *graphsAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	(*a.handler.Load()).ServeHTTP(w, r)
}

// set serves these graphs from now on.
func (a *graphsAPI) set(graphs []graph.Any) error {
	handler, err := API(a.config, graphs...)
	if err == nil {
		a.graphs = graphs
		a.handler.Store(&handler)
	}
	return err
}

// yieldNames drops a shipped graph once another process has published a graph
// of its name, since the two would share a task queue. Stops has each graph's worker.
func (s *Stack) yieldNames(ctx context.Context, api *graphsAPI, stops map[string]func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var watching sync.WaitGroup
	s.onClose(func() error { cancel(); watching.Wait(); return nil })
	watching.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
			for i, g := range api.graphs {
				if !shipped.Is(g) {
					continue
				}
				// After an error, the next round tries again.
				if replaced, _ := shipped.Replaced(ctx, store.Of(s.Client), g.Name()); replaced && api.set(slices.Delete(slices.Clone(api.graphs), i, i+1)) == nil {
					stops[g.Name()]()
					break
				}
			}
		}
	})
}
