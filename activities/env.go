package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security/token"
)

// An Activity performs one task of a run.
type Activity func(context.Context, wire.Task) (wire.Result, error)

// Env is all that a graph's activities use. Only Graph and Store are required.
type Env struct {
	Graph *spec.Graph
	Store *store.Store
	// Model serves the agents that have none of their own.
	Model *spec.Model
	// Tokens and Peers, which gives each graph's base URL, are for calling other graphs.
	Tokens *token.Source
	Peers  map[string]string
	// Verifier checks the grants of signed approvals.
	Verifier *token.Verifier
	// StandInSigner says whom a grant names, for a run in memory, which has no Verifier.
	StandInSigner func(grant string) token.Caller
	// Signalled returns, inside an activity, when the run's history first recorded
	// some text, or the present time if it never did.
	Signalled func(ctx context.Context, text string) (time.Time, error)
	// SearchAttributes says that the cluster knows Weir's.
	SearchAttributes bool
	// CheckpointEvery is the number of tasks between checkpoints. Zero means the default.
	CheckpointEvery int
	// Stopping returns, inside an activity, a channel that is closed when the worker is told to stop.
	Stopping func(context.Context) <-chan struct{}
	// Replay makes every run a replay of this one, in which no model is asked.
	Replay *record.Run
	// Witness lets a call notice that the store has lost its claim.
	Witness wire.Witness
	// PeerWaits has room for as many tasks as may sit waiting for another graph. Nil means any number.
	PeerWaits chan struct{}
	Logger    *slog.Logger
}

// modelFor returns the model that serves p, and false if there is none.
func (e Env) modelFor(p spec.Provider) (spec.Model, bool) {
	own := p.Model
	switch {
	case own != nil && (own.BaseURL != "" || own.APIKey != ""):
		return *own, true
	case e.Model == nil || own == nil && p.Own: // No other provider stands in for one that a deploy removed.
		return spec.Model{}, false
	case own == nil:
		return *e.Model, true
	}
	m := *own
	m.BaseURL, m.APIKey, m.AzureAPIVersion, m.HTTPClient = e.Model.BaseURL, e.Model.APIKey, e.Model.AzureAPIVersion, e.Model.HTTPClient
	m.API, m.Timeout, m.ExtraBody = cmp.Or(m.API, e.Model.API), cmp.Or(m.Timeout, e.Model.Timeout), cmp.Or(m.ExtraBody, e.Model.ExtraBody)
	m.ShownBytes = cmp.Or(m.ShownBytes, e.Model.ShownBytes)
	if m.Name == "" || m.Name == e.Model.Name {
		m.Price = cmp.Or(m.Price, e.Model.Price)
	}
	if m.Name == "" { // It is the worker's own model.
		m.Name, m.ReasoningEffort, m.TextOnly = e.Model.Name, cmp.Or(m.ReasoningEffort, e.Model.ReasoningEffort), m.TextOnly || e.Model.TextOnly
	}
	return m, true
}

// Check says what the graph needs and e lacks.
func (e Env) Check() error {
	var errs []error
	if e.Graph.Node(e.Graph.Nodes[0].Name) == nil {
		return errors.New("it was read from the store, and has no code to run")
	}
	agents := e.Graph.Agents()
	for _, name := range sortedKeys(agents) {
		for _, provider := range []spec.Provider{agents[name].Model, agents[name].Quarantined()} {
			m, ok := e.modelFor(provider)
			err := llm.Check(m)
			if !ok {
				err = errors.New("set OPENAI_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL for another provider")
			} else if err == nil && m.Price == nil && e.Graph.Limits.Cost > 0 {
				err = errors.New("the graph has a limit on cost, so the model needs a price: give it one, or set WEIR_MODEL_PRICE for the worker's own")
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("the agent %q has no model that it can use: %w", name, err))
				break
			}
		}
	}
	for _, name := range sortedKeys(e.Graph.Tools) {
		if peer := e.Graph.Tools[name].Peer; peer != nil && !peer.A2A && (e.Tokens == nil || peer.URL == "" && e.Peers[peer.Graph] == "") {
			errs = append(errs, fmt.Errorf("it calls the graph %s, so its worker needs credentials and that graph's URL", peer.Graph))
		}
	}
	if e.Graph.NeedsGrants() && e.Verifier == nil {
		errs = append(errs, errors.New("it has signed approvals or names approvers, so its worker needs the auth service's URL to verify them"))
	}
	return errors.Join(errs...)
}
