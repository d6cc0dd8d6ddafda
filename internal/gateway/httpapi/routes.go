// Package httpapi is the plain HTTP API over the gateway.
package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

const resumeScope = "agent:resume"

// An api serves one graph.
type api struct {
	*gateway.Gateway
	logger *slog.Logger
}

// New returns the routes of each gateway, /openapi.json, and health at /healthz.
func New(gateways []*gateway.Gateway, verifier *token.Verifier, health http.HandlerFunc, logger *slog.Logger) (http.Handler, error) {
	description, err := describe(gateways)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	handle := func(method, path string, handler http.Handler) {
		mux.Handle(method+" "+path, handler)
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", method)
			problem.Write(w, http.StatusMethodNotAllowed, "this route takes "+method)
		})
	}
	for _, g := range gateways {
		a, name := api{g, logger}, g.Graph.Name
		route := func(method, path, scope string, serve endpoint) {
			handle(method, "/"+name+path, verifier.Require(name, scope, a.handler(serve)))
		}
		route("POST", "/invoke", name+":invoke", a.invoke)
		route("POST", "/threads/{thread}/messages", name+":invoke", a.invoke)
		route("GET", "/threads/{thread}", name+":invoke", a.thread)
		route("GET", "/threads", name+":invoke", a.threads)
		route("GET", "/runs/{id}", name+":invoke", a.get)
		route("GET", "/runs/{id}/stream", name+":invoke", a.events)
		route("POST", "/runs/{id}/cancel", name+":invoke", a.cancel)
		route("POST", "/runs/{id}/answer", name+":invoke", a.answerQuestion)
		route("POST", "/runs/{id}/event/{name}", name+":event", a.sendEvent)
		route("POST", "/runs/{id}/resume", resumeScope, a.resume)
	}
	handle("GET", "/healthz", health)
	handle("GET", "/openapi.json", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { WriteJSON(w, http.StatusOK, description) }))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		problem.Write(w, http.StatusNotFound, "there is no such route; GET /openapi.json lists them")
	})
	return mux, nil
}

func (a api) invoke(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	var after wire.StreamID
	if wantsEvents(r) {
		if after, err = gateway.ParseEventID(r.Header.Get("Last-Event-ID")); err != nil {
			return err
		}
	}
	ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	id, err := a.Start(ctx, caller, gateway.Request{
		Input: body, Key: r.Header.Get("Idempotency-Key"), Labels: r.Header.Values(wire.LabelsHeader),
		Thread: r.PathValue("thread"), Busy: starter.Busy(r.URL.Query().Get("when_busy")),
	})
	if err != nil {
		return err
	}
	if wantsEvents(r) {
		return a.stream(ctx, w, caller, id, after)
	}
	return a.answer(ctx, w, caller, id, waitFor(r, defaultWait), wire.Running)
}

func (a api) get(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	while := cmp.Or(wire.Status(r.URL.Query().Get("while")), wire.Running)
	if !slices.Contains([]wire.Status{wire.Running, wire.Waiting, wire.Stalled}, while) {
		return problem.New(http.StatusBadRequest, "while is running, waiting or stalled")
	}
	return a.answer(r.Context(), w, caller, r.PathValue("id"), waitFor(r, 0), while)
}

func (a api) cancel(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	if err := a.CancelWith(r.Context(), caller, r.PathValue("id"), r.URL.Query().Get("note")); err != nil {
		return err
	}
	return a.answer(r.Context(), w, caller, r.PathValue("id"), 0, "")
}

func (a api) resume(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	var how starter.Resumption
	if len(body) > 0 {
		if err := spec.DecodeStrictly(body, &how); err != nil {
			return problem.New(http.StatusUnprocessableEntity, fmt.Sprintf("the body is an object with only result, failed, stall and note: %.300s", err))
		}
	}
	if err := a.Resume(r.Context(), caller, r.PathValue("id"), how); err != nil {
		return err
	}
	a.logger.InfoContext(r.Context(), "resumed a run", "run", r.PathValue("id"), "client", caller.Subject, "result", how.Result != nil, "failed", how.Failed)
	w.WriteHeader(http.StatusAccepted)
	return nil
}

// answer sends a run: with 200 if it has ended, and otherwise with 202 and where to read it.
func (a api) answer(ctx context.Context, w http.ResponseWriter, caller token.Caller, id string, wait time.Duration, while wire.Status) error {
	run, err := a.Read(ctx, caller, id, wait, while)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if !run.Status.Closed() {
		status = http.StatusAccepted
		w.Header().Set("Location", "/"+run.Graph+"/runs/"+id)
	}
	WriteJSON(w, status, run)
	return nil
}
