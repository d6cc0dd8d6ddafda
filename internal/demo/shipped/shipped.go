// Package shipped lists the agents that come with the weir command, and builds them by name.
package shipped

import (
	"fmt"
	"strings"

	"github.com/weir/weir/agents/booking"
	"github.com/weir/weir/agents/errand"
	"github.com/weir/weir/agents/search"
	"github.com/weir/weir/agents/travel"
	"github.com/weir/weir/agents/triage"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/demo/offline"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
)

// Clients are the identities that the shipped agents, and whoever resumes their runs, need.
var Clients = []authserver.Client{
	{ID: "booking-agent", Scopes: []string{"search:invoke", "pricing:read", "reservations:write"}},
	{ID: "search-agent", Scopes: []string{"hotels:read", "flights:read"}},
	{ID: "travel-assistant", Scopes: []string{"hotels:read", "pricing:read", "reservations:write"}},
	{ID: "recovery-worker", Scopes: []string{"agent:resume"}},
}

// Names returns the names that [Graph] knows.
func Names() []string {
	return []string{"booking", "search", "triage", "triage-raw", "triage-dry-run", "hotel-errand", "travel"}
}

// ClientOf returns the client that a graph signs in as, or "" if it needs no identity.
func ClientOf(graph string) string {
	return map[string]string{"booking": "booking-agent", "search": "search-agent", "travel": "travel-assistant"}[graph]
}

// OfflineModel returns the model that stands in for the shipped agents', inside
// this process. It is nil if the environment names a real one.
func OfflineModel() *graph.Model {
	if _, configured := llm.FromEnv(); configured {
		return nil
	}
	m := offline.Model.Spec()
	m.Name = "offline"
	return m
}

// Config connects a graph to the world. The zero Config gives a graph that can
// be checked and drawn, but whose tools fail.
type Config struct {
	// SupplierURL is where booking, search and travel find the supplier.
	SupplierURL string
	// Tokens are those of the graph's own client: see [ClientOf].
	Tokens *token.Source
	// RepoDir is the folder that triage works in, and where hotel-errand keeps its mail: see [Repo].
	RepoDir string
	// SignedApprovals accepts only decisions that carry a grant.
	SignedApprovals bool
}

// Graph builds the shipped graph of that name.
func Graph(name string, c Config) (graph.Any, error) {
	g, err := build(name, c)
	if err == nil && Yields(name) {
		spec.Of(g).FileDigest = Mark
	}
	return g, err
}

func build(name string, c Config) (graph.Any, error) {
	var options []graph.Option
	if c.SignedApprovals {
		options = append(options, graph.SignedApprovals())
	}
	switch name {
	case "booking":
		return booking.New(c.SupplierURL, c.Tokens, options...)
	case "search":
		return search.New(c.SupplierURL, c.Tokens, options...)
	case "travel":
		return travel.New(c.SupplierURL, c.Tokens, options...)
	case "hotel-errand":
		return errand.New(name, c.RepoDir, options...)
	case "triage":
		return triage.New(name, c.RepoDir, options...)
	case "triage-raw":
		return triage.New(name, c.RepoDir, append(options, graph.AutoHide(false))...)
	case "triage-dry-run":
		return triage.New(name, c.RepoDir, append(options, graph.AutoHide(false), graph.OnViolation(security.DryRun))...)
	}
	return nil, fmt.Errorf("no shipped graph is called %q; there are %s", name, strings.Join(Names(), ", "))
}
