package stack

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/serve"
	"github.com/weir/weir/internal/shipped"
	"github.com/weir/weir/internal/telemetry"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/worker"
)

// A tenant is a graph with what only its own worker gets.
type tenant struct {
	graph  graph.Any
	tokens *token.Source
	model  *graph.Model
}

// shippedTenants builds the shipped agents, on the offline model if none is configured.
func (s *Stack) shippedTenants(repo string) (tenants []tenant, err error) {
	standIn := shipped.OfflineModel()
	s.OfflineModel = standIn != nil
	for _, name := range shipped.Names() {
		t := tenant{model: standIn}
		if client := shipped.ClientOf(name); client != "" {
			if t.tokens, err = signIn(s.config.Folder, s.Auth, client); err != nil {
				return nil, err
			}
		}
		t.graph, err = shipped.Graph(name, shipped.Config{SupplierURL: s.Supplier, Tokens: t.tokens, RepoDir: repo, SignedApprovals: s.config.SignedApprovals})
		if err != nil {
			return nil, err
		}
		s.onClose(t.graph.Close)
		tenants = append(tenants, t)
	}
	return tenants, nil
}

// Door returns the graphs' HTTP door, with the process's metrics beside it.
func Door(config worker.Config, graphs ...graph.Any) (http.Handler, error) {
	handler, err := worker.Handler(config, graphs...)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/", handler)
	mux.Handle("GET /metrics", telemetry.Metrics())
	return mux, nil
}

// host serves the door of the tenants and the configured graphs, and starts their workers.
func (s *Stack) host(ctx context.Context, door *serve.Server, tenants []tenant) (err error) {
	for _, g := range s.config.Graphs {
		t := tenant{graph: g}
		if peersOf(g) != nil {
			if t.tokens, err = signIn(s.config.Folder, s.Auth, clientOf(g)); err != nil {
				return err
			}
		}
		// First, so that one that cannot be hosted fails before any kept run has moved.
		tenants = slices.Insert(tenants, 0, t)
	}
	config := worker.Config{Client: s.Client, Verifier: s.verifier, Peers: map[string]string{}, InboxURL: s.Console, Logger: s.config.Logger}
	if config.Notify, err = worker.WebhookFromEnv(); err != nil {
		return ConfigError{err}
	}
	var graphs []graph.Any
	for _, t := range tenants {
		graphs, config.Peers[t.graph.Name()] = append(graphs, t.graph), door.URL
	}
	if door.URL != s.Agents { // The rest are at the door of the stack that was joined.
		for _, g := range graphs {
			for _, peer := range peersOf(g) {
				if config.Peers[peer] == "" {
					config.Peers[peer] = s.Agents
				}
			}
		}
	}
	handler, err := Door(config, graphs...)
	if err != nil {
		return err
	}
	s.serve(door, handler)

	var stops []func()
	s.onClose(func() error {
		var draining sync.WaitGroup
		for _, stop := range stops {
			draining.Go(stop)
		}
		draining.Wait()
		return nil
	})
	for _, t := range tenants {
		config.Tokens, config.Model = t.tokens, t.model
		stop, err := worker.Start(ctx, config, t.graph)
		if err != nil {
			return err
		}
		stops = append(stops, stop)
	}
	return nil
}
