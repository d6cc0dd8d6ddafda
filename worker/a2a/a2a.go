// Package a2a serves graphs to other agents over A2A 1.0.
//
// Put [Protocol] in worker.Config.Protocols. Each graph G then has a card at
// /G/.well-known/agent-card.json, and takes JSON-RPC at /G/a2a, with the tokens,
// scopes, clearance and limits of the plain HTTP API. See docs/a2a.md.
package a2a

import (
	"github.com/weir/weir/internal/gateway/a2aapi"
	"github.com/weir/weir/worker"
)

// Config holds the addresses that a card gives to its readers.
type Config struct {
	// URL is where callers reach worker.Handler. Empty means the host that the card was asked for at.
	URL string
	// TokenURL is where callers get tokens. Empty means the auth service, as the worker reaches it.
	TokenURL string
}

// Protocol returns A2A, for worker.Config.Protocols.
func Protocol(config Config) worker.Protocol { return a2aapi.Config(config).Routes }
