// Package gateway is all that an outside caller can do with a graph: start a
// run, read it, decide its approvals, cancel it and erase it. It decides whose
// run is whose, what a caller may read, and when a repeated request is the same
// run. Each [Protocol] is a folder below it, which only translates.
//
// A request that is refused gets a [*problem.Problem]. Any other error means
// that Temporal or the store is unavailable.
package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

// backendTimeout bounds work in Temporal and the store that goes on without the caller.
const backendTimeout = 20 * time.Second

// Types that a protocol passes to the gateway, which spare it from importing the store or the client.
type (
	// A Page is a stretch of a list.
	Page = store.Page
	// Busy says what a message does when an earlier one of its thread has not ended.
	Busy = starter.Busy
	// A Resumption says how a stalled run goes on.
	Resumption = starter.Resumption
)

// A Gateway serves one graph to callers whose tokens have been verified.
type Gateway struct {
	Graph *spec.Graph
	// These are set before the first request.
	Limits   Limits
	Verifier *token.Verifier
	Logger   *slog.Logger

	public graph.Any
	client *starter.Client
	store  *store.Store
	rates  rates
}

// New returns the gateway of g.
func New(c *starter.Client, g graph.Any) *Gateway {
	return &Gateway{Graph: spec.Of(g), Logger: slog.Default(), public: g, client: c, store: store.Of(c), rates: rates{limiters: map[string]*rate.Limiter{}}}
}

var errNoRun = problem.New(http.StatusNotFound, "there is no such run")

// find returns a run of this graph.
func (g *Gateway) find(ctx context.Context, id string) (wire.Run, error) {
	run, err := g.store.Run(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && run.Graph != g.Graph.Name {
		err = errNoRun
	}
	return run, err
}

// findOwn returns a run that the caller started. Another caller's run looks like none.
func (g *Gateway) findOwn(ctx context.Context, caller token.Caller, id string) (wire.Run, error) {
	run, err := g.find(ctx, id)
	if err == nil && run.Caller != caller.Subject {
		err = errNoRun
	}
	return run, err
}

// Read waits up to wait while one of the caller's runs has the given status,
// and then returns as much of it as the caller is cleared for.
func (g *Gateway) Read(ctx context.Context, caller token.Caller, id string, wait time.Duration, while wire.Status) (wire.Answer, error) {
	// A server that is stopping ends the wait, and still owes the caller the run's id.
	reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), wait+backendTimeout)
	defer cancel()
	run, err := g.findOwn(reading, caller, id)
	if err == nil && wait > 0 {
		waiting, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		_, _ = g.client.WaitUntil(waiting, id, func(s wire.Status) bool { return s != while }) // However that ends, the store is read next.
		run, err = g.findOwn(reading, caller, id)
	}
	if err != nil {
		return wire.Answer{}, err
	}
	a, err := g.outline(reading, caller, run)
	if a.ID = id; err != nil {
		return a, err
	}
	steps, err := g.store.Steps(reading, run.Key, 0)
	if a.Effects, a.EffectsIncomplete = wire.Effects(g.Graph, run, steps, caller.Clearance); err != nil || run.Output == nil {
		return a, err
	}
	output, err := g.store.Resolve(reading, run.Key, *run.Output)
	if errors.Is(err, store.ErrNotFound) {
		err = problem.New(http.StatusGone, "this run's content has been erased")
	}
	a.Withheld = !security.Cleared(caller.Clearance, output.Taint().Label())
	output = security.Withhold(output, caller.Clearance)
	a.Output, a.Labels = output.JSON(), output.Parts()
	return a, err
}

// outline returns the answer about one of the caller's runs, but for its output and effects.
func (g *Gateway) outline(ctx context.Context, caller token.Caller, run wire.Run) (a wire.Answer, err error) {
	a = wire.Answer{ID: run.ID, Graph: run.Graph, Status: run.Status, Label: run.Label, Started: run.Started, Updated: run.Updated}
	if run.Failure != nil {
		a.Error = run.Failure.Message
	} else if len(run.Stalls) > 0 {
		a.Error = run.Stalls[0].Failure.Message
	}
	if a.Waits, err = g.waits(ctx, caller, run); err != nil {
		return a, err
	}
	if a.Approvals, err = g.pending(ctx, caller, run); err != nil {
		return a, err
	}
	if a.Tags, err = g.store.Tags(ctx, run.Key); err != nil {
		return a, err
	}
	err = g.placeIn(ctx, run, &a)
	return a, err
}

// Cancel asks one of the caller's runs to stop, with any note for the audit log. That it has ended already is no error.
func (g *Gateway) Cancel(ctx context.Context, caller token.Caller, id, note string) error {
	_, err := g.findOwn(ctx, caller, id)
	if err == nil {
		err = g.client.CancelWith(wire.WithSubject(ctx, caller.Subject), id, starter.Cancellation{Note: note})
	}
	if errors.Is(err, starter.ErrState) {
		return nil
	}
	return refusal(err)
}

// Resume continues a stalled run, whoever started it.
func (g *Gateway) Resume(ctx context.Context, caller token.Caller, id string, how Resumption) error {
	if err := require(caller, ResumeScope); err != nil {
		return err
	}
	switch run, err := g.find(ctx, id); {
	case err != nil:
		return err
	case how.Result != nil && !slices.Contains(g.Graph.Security.TrustLabels, caller.Subject):
		// A result takes the label of the tool's own, so any caller could pass off its data as trusted.
		return problem.New(http.StatusForbidden, "only a caller whose labels the graph trusts may give a step's result")
	case how.Result != nil && len(run.Stalls) == 0:
		return problem.New(http.StatusConflict, "no step of this run is stalled; give a result to the graph whose step it is")
	}
	if err := g.client.Resume(wire.WithSubject(ctx, caller.Subject), id, how); err != nil && !errors.Is(err, starter.ErrUnconfirmed) {
		return refusal(err)
	}
	g.Logger.InfoContext(ctx, "resumed a run", "run", id, "client", caller.Subject, "result", how.Result != nil, "failed", how.Failed)
	return nil
}

// refusal makes a problem of an error that is the caller's fault, and returns any other as it is.
func refusal(err error) error {
	if invalid, ok := errors.AsType[*spec.InvalidError](err); ok {
		p := problem.New(http.StatusUnprocessableEntity, invalid.Error())
		for _, field := range invalid.Problems {
			p.Errors = append(p.Errors, problem.Field{Field: field.Field, Detail: field.Detail})
		}
		return p
	}
	switch {
	case errors.Is(err, starter.ErrInvalid):
		return problem.New(http.StatusUnprocessableEntity, err.Error())
	case errors.Is(err, starter.ErrNotFound):
		return errNoRun
	case errors.Is(err, starter.ErrState), errors.Is(err, starter.ErrBusy):
		return problem.New(http.StatusConflict, err.Error())
	}
	return err
}
