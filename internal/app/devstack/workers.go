package devstack

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/app/serve"
	"github.com/weir/weir/internal/app/telemetry"
	"github.com/weir/weir/internal/demo/shipped"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/worker"
)

// A hostedGraph is a graph with what only its own worker gets.
type hostedGraph struct {
	graph  graph.Any
	tokens *token.Source
	model  *graph.Model
}

// shippedGraphs builds the shipped agents, on the offline model if none is configured.
// It leaves out those whose names a user's graphs have taken.
func (s *Stack) shippedGraphs(ctx context.Context, repo string) (hosted []hostedGraph, err error) {
	standIn := shipped.OfflineModel()
	s.OfflineModel = standIn != nil
	for _, name := range shipped.Names() {
		replaced, err := shipped.Replaced(ctx, store.Of(s.Client), name)
		if err != nil {
			return nil, err
		} else if replaced || slices.ContainsFunc(s.config.Graphs, func(g graph.Any) bool { return g.Name() == name }) {
			continue
		}
		t := hostedGraph{model: standIn}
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
		hosted, s.Shipped = append(hosted, t), append(s.Shipped, name)
	}
	return hosted, nil
}

// API returns the graphs' HTTP API, with the process's metrics beside it.
func API(config worker.Config, graphs ...graph.Any) (http.Handler, error) {
	config.Protocols = protocols
	handler, err := worker.Handler(config, graphs...)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/", handler)
	mux.Handle("GET /metrics", telemetry.Metrics())
	return mux, nil
}

// host serves the HTTP API of the hosted and the configured graphs, and starts their workers.
func (s *Stack) host(ctx context.Context, api *serve.Server, hosted []hostedGraph) (err error) {
	for _, g := range s.config.Graphs {
		t := hostedGraph{graph: g}
		if peersOf(g) != nil {
			if t.tokens, err = signIn(s.config.Folder, s.Auth, clientOf(g)); err != nil {
				return err
			}
		}
		// The user's graphs go first, so that a faulty one fails before any stored run goes on.
		hosted = slices.Insert(hosted, 0, t)
	}
	config := worker.Config{Client: s.Client, Verifier: s.verifier, Peers: map[string]string{}, InboxURL: s.Console, Limits: s.config.Limits, Logger: s.config.Logger}
	if err := ReadWebhook(&config); err != nil {
		return ConfigError{err}
	}
	var graphs []graph.Any
	for _, t := range hosted {
		graphs, config.Peers[t.graph.Name()] = append(graphs, t.graph), api.URL
	}
	if api.URL != s.Agents { // This process joined a stack, which serves the graphs that are not hosted here.
		for _, g := range graphs {
			for _, peer := range peersOf(g) {
				if config.Peers[peer] == "" {
					config.Peers[peer] = s.Agents
				}
			}
		}
	}
	handler := &graphsAPI{config: config}
	if err := handler.set(graphs); err != nil {
		return err
	}
	s.serve(api, handler)

	stops := map[string]func(){}
	s.onClose(func() error {
		var draining sync.WaitGroup
		for _, stop := range stops {
			draining.Go(stop)
		}
		draining.Wait()
		return nil
	})
	for _, t := range hosted {
		config.Tokens, config.Model = t.tokens, t.model
		stop, err := worker.Start(ctx, config, t.graph)
		if err != nil {
			return err
		}
		stops[t.graph.Name()] = stop
	}
	s.yieldNames(ctx, handler, stops)
	return nil
}
