// Package httpapi is the plain HTTP API over the gateway.
package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/security/token"
)

// An api serves one graph.
type api struct{ *gateway.Gateway }

func (a api) routes() []gateway.Route {
	route := func(method, path, scope string, serve gateway.Endpoint) gateway.Route {
		return gateway.Route{Method: method, Path: path, Scope: scope, Serve: serve}
	}
	invoke := a.InvokeScope()
	return []gateway.Route{
		route("POST", "/invoke", invoke, a.invoke),
		route("POST", "/threads/{thread}/messages", invoke, a.invoke),
		route("GET", "/threads/{thread}", invoke, a.thread),
		route("GET", "/threads", invoke, a.threads),
		route("GET", "/runs", invoke, a.runs),
		route("GET", "/runs/{id}", invoke, a.get),
		route("GET", "/runs/{id}/stream", invoke, a.events),
		route("POST", "/runs/{id}/cancel", invoke, a.cancel),
		route("POST", "/runs/{id}/answer", invoke, a.answerQuestion),
		route("POST", "/runs/{id}/confirm", invoke, a.confirm),
		route("POST", "/runs/{id}/event/{name}", a.EventScope(), a.sendEvent),
		route("POST", "/runs/{id}/resume", gateway.ResumeScope, a.resume),
		route("POST", "/forget", a.ForgetScope(), a.forget),
		route("GET", "/approvals", token.ScopeDecide, a.approvals),
		route("GET", "/approvals/{approval}", token.ScopeDecide, a.approval),
		route("POST", "/approvals/{approval}/decision", token.ScopeDecide, a.decide),
	}
}

// New returns each gateway's routes, in plain HTTP and in the given protocols, with /openapi.json, and health at /healthz.
func New(gateways []*gateway.Gateway, protocols []gateway.Protocol, health http.HandlerFunc) (http.Handler, error) {
	mux, allowed := http.NewServeMux(), map[string][]string{}
	handle := func(method, path string, handler http.Handler) {
		mux.Handle(strings.TrimSpace(method+" "+path), handler)
		allowed[path] = append(allowed[path], method)
	}
	var graphs []described
	for _, g := range gateways {
		var others []gateway.Route
		for _, protocol := range protocols {
			routes, err := protocol(g)
			if err != nil {
				return nil, fmt.Errorf("graph %s: %w", g.Graph.Name, err)
			}
			others = append(others, routes...)
		}
		for _, route := range slices.Concat(api{g}.routes(), others) {
			path := "/" + g.Graph.Name + route.Path
			if slices.Contains(allowed[path], route.Method) {
				return nil, fmt.Errorf("two protocols serve %s %s; name each protocol once", route.Method, path)
			}
			handle(route.Method, path, g.Handler(route))
		}
		graphs = append(graphs, described{g.Graph, others})
	}
	description, err := describe(graphs)
	if err != nil {
		return nil, err
	}
	handle("GET", "/healthz", health)
	handle("GET", "/openapi.json", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { WriteJSON(w, http.StatusOK, description) }))
	for path, methods := range allowed {
		if !slices.Contains(methods, "") {
			mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Allow", strings.Join(methods, ", "))
				problem.Write(w, http.StatusMethodNotAllowed, "this route takes "+strings.Join(methods, " or "))
			})
		}
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		problem.Write(w, http.StatusNotFound, "there is no such route; GET /openapi.json lists them")
	})
	return mux, nil
}

func (a api) invoke(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return errQuery
	}
	// Other parameters are passed over, but a run that had lost its tag would never be erased by it.
	for name := range query {
		if name != "tag" && strings.HasPrefix(strings.ToLower(name), "tag") {
			return problem.New(http.StatusBadRequest, fmt.Sprintf("there is no parameter %.40q; give tags as tag=a&tag=b", name))
		}
	}
	var after wire.StreamID
	if wantsEvents(r) {
		if after, err = gateway.ParseEventID(r.Header.Get("Last-Event-ID")); err != nil {
			return err
		}
	}
	ctx := r.Context()
	id, err := a.Start(ctx, caller, gateway.Request{
		Input: gateway.Body(r), Key: r.Header.Get("Idempotency-Key"), Labels: r.Header.Values(wire.LabelsHeader),
		Thread: r.PathValue("thread"), Busy: gateway.Busy(query.Get("when_busy")), Tags: query["tag"],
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
	if err := a.Cancel(r.Context(), caller, r.PathValue("id"), r.URL.Query().Get("note")); err != nil {
		return err
	}
	return a.answer(r.Context(), w, caller, r.PathValue("id"), 0, "")
}

func (a api) resume(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	var how gateway.Resumption
	if body := gateway.Body(r); len(body) > 0 {
		if err := spec.DecodeStrictly(body, &how); err != nil {
			return problem.New(http.StatusUnprocessableEntity, fmt.Sprintf("the body is an object with only result, failed, stall and note: %.300s", err))
		}
	}
	if err := a.Resume(r.Context(), caller, r.PathValue("id"), how); err != nil {
		return err
	}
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
