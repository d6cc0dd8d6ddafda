package worker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.temporal.io/sdk/client"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/spec"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

const (
	// backendTimeout bounds work in Temporal and the store that goes on without the caller.
	backendTimeout = 20 * time.Second
	healthTimeout  = 3 * time.Second
	resumeScope    = "agent:resume"
)

// A door serves one graph over HTTP.
type door struct {
	Config
	graph graph.Any
}

// Handler returns the HTTP door of the graphs, through which other agents call
// them. It needs Config.Client and, for any graph, Config.Verifier. Each graph G has:
//
//	POST /G/invoke            scope G:invoke
//	GET  /G/runs/{id}         scope G:invoke, the caller's own runs
//	POST /G/runs/{id}/cancel  scope G:invoke, the caller's own runs
//	POST /G/runs/{id}/resume  scope agent:resume
//
// Two routes need no token: GET /openapi.json describes the door, and
// GET /healthz says whether the store and Temporal answer.
func Handler(config Config, graphs ...graph.Any) (http.Handler, error) {
	if config.Client == nil || config.Verifier == nil && len(graphs) > 0 {
		return nil, errors.New("a door needs worker.Config.Client and Verifier")
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	description, err := describe(graphs)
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
	for i, g := range graphs {
		d, name := &door{config, g}, g.Name()
		if slices.ContainsFunc(graphs[:i], func(other graph.Any) bool { return other.Name() == name }) {
			return nil, fmt.Errorf("two graphs are called %s", name)
		}
		route := func(method, path, scope string, serve http.HandlerFunc) {
			handle(method, "/"+name+path, config.Verifier.Require(name, scope, serve))
		}
		route("POST", "/invoke", name+":invoke", d.invoke)
		route("GET", "/runs/{id}", name+":invoke", d.get)
		route("POST", "/runs/{id}/cancel", name+":invoke", d.cancel)
		route("POST", "/runs/{id}/resume", resumeScope, d.resume)
	}
	handle("GET", "/healthz", http.HandlerFunc(config.health))
	handle("GET", "/openapi.json", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, description) }))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		problem.Write(w, http.StatusNotFound, "there is no such route; GET /openapi.json lists them")
	})
	return mux, nil
}

func (c Config) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	part, err := "the store", store.Of(c.Client).Ping(ctx)
	if err == nil {
		var temporal client.Client
		part = "Temporal"
		if temporal, _, err = c.Client.Temporal(); err == nil {
			_, err = temporal.CheckHealth(ctx, &client.CheckHealthRequest{})
		}
	}
	if err != nil { // The cause names internal addresses, and this caller is unknown.
		c.Logger.WarnContext(ctx, part+" does not answer", "error", err)
		problem.Write(w, http.StatusServiceUnavailable, part+" does not answer")
		return
	}
	writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
}

func (d *door) invoke(w http.ResponseWriter, r *http.Request) {
	caller, _ := token.CallerFrom(r.Context())
	key := r.Header.Get("Idempotency-Key")
	if len(key) > maxKey {
		problem.Write(w, http.StatusBadRequest, fmt.Sprintf("an Idempotency-Key may be %d bytes", maxKey))
		return
	}
	body, ok := readBody(w, r)
	if !ok {
		return
	}
	input, _, err := spec.Of(d.graph).Accept(body)
	if err != nil {
		d.refuse(w, r, err)
		return
	}
	labels, err := readLabels(r, input)
	if err != nil {
		problem.Write(w, http.StatusBadRequest, fmt.Sprintf("the %s header is not valid: %.300s", wire.LabelsHeader, err))
		return
	}

	// A caller that hangs up must not leave a run half started.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), backendTimeout)
	defer cancel()
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(r.Header))
	id := d.graph.Name() + "-" + wire.NewID()
	if key != "" {
		id = d.graph.Name() + "-" + digest(caller.Subject, key)[:24]
		same, err := store.Of(d.Client).Reserve(ctx, id, digest(id, r.Header.Get(wire.LabelsHeader), string(input)))
		if err != nil {
			d.refuse(w, r, err)
			return
		}
		if !same {
			problem.Write(w, http.StatusConflict, "this Idempotency-Key was used with another request, or its run has been forgotten; use a new key")
			return
		}
	}
	peer := &wire.Peer{Subject: caller.Subject, Labels: labels}
	if _, err = d.Client.StartJSON(ctx, d.graph, input, starter.ID(id), func(s *wire.Start) { s.Peer = peer }); err == nil || errors.Is(err, starter.ErrExists) {
		err = d.listed(ctx, id)
	}
	if err != nil {
		d.refuse(w, r, err)
		return
	}
	d.answer(w, r, id, waitFor(r, defaultWait), starter.Running)
}

// listed waits until the store has a run that Temporal has, so that no caller
// is sent to a Location that answers 404. The request that started the run may
// still be at work, or its process may have died.
func (d *door) listed(ctx context.Context, id string) error {
	for {
		if _, err := store.Of(d.Client).Run(ctx, id); !errors.Is(err, store.ErrNotFound) {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:])
}

func (d *door) get(w http.ResponseWriter, r *http.Request) {
	while := cmp.Or(starter.Status(r.URL.Query().Get("while")), starter.Running)
	if !slices.Contains([]starter.Status{starter.Running, starter.Waiting, starter.Stalled}, while) {
		problem.Write(w, http.StatusBadRequest, "while is running, waiting or stalled")
		return
	}
	if run, ok := d.find(w, r, true); ok {
		d.answer(w, r, run.ID, waitFor(r, 0), while)
	}
}

func (d *door) cancel(w http.ResponseWriter, r *http.Request) {
	run, ok := d.find(w, r, true)
	if !ok {
		return
	}
	// Cancelling a run that has ended is no error: the answer says how it ended.
	if err := d.Client.Cancel(r.Context(), run.ID); err != nil && !errors.Is(err, starter.ErrState) {
		d.refuse(w, r, err)
		return
	}
	d.answer(w, r, run.ID, 0, "")
}

func (d *door) resume(w http.ResponseWriter, r *http.Request) {
	run, ok := d.find(w, r, false)
	if !ok {
		return
	}
	body, ok := readBody(w, r)
	if !ok {
		return
	}
	var how starter.Resumption
	if len(body) > 0 {
		if err := decodeStrictly(body, &how); err != nil {
			problem.Write(w, http.StatusUnprocessableEntity, fmt.Sprintf("the body is an object with only result, failed and stall: %.300s", err))
			return
		}
	}
	// A result takes the label of the tool's own, so it would let any caller pass off its data as trusted.
	caller, _ := token.CallerFrom(r.Context())
	if how.Result != nil && !slices.Contains(spec.Of(d.graph).Security.TrustLabels, caller.Subject) {
		problem.Write(w, http.StatusForbidden, "only a caller whose labels the graph trusts may give a step's result")
		return
	}
	if how.Result != nil && len(run.Stalls) == 0 {
		problem.Write(w, http.StatusConflict, "no step of this run is stalled; give a result at the door of the graph whose step it is")
		return
	}
	if err := d.Client.Resume(r.Context(), run.ID, how); err != nil && !errors.Is(err, starter.ErrUnconfirmed) {
		d.refuse(w, r, err)
		return
	}
	d.Logger.InfoContext(r.Context(), "resumed a run", "run", run.ID, "client", caller.Subject, "result", how.Result != nil, "failed", how.Failed)
	w.WriteHeader(http.StatusAccepted)
}

// find returns the run in the path, or answers 404. Another caller's run looks
// like none at all.
func (d *door) find(w http.ResponseWriter, r *http.Request, own bool) (run wire.Run, ok bool) {
	caller, _ := token.CallerFrom(r.Context())
	err := store.ErrNotFound
	if id := r.PathValue("id"); text.Visible(id) == id { // PostgreSQL would fail on a NUL, or on broken UTF-8.
		run, err = store.Of(d.Client).Run(r.Context(), id)
	}
	if err == nil && (run.Graph != d.graph.Name() || own && run.Caller != caller.Subject) {
		err = store.ErrNotFound
	}
	if err != nil {
		d.refuse(w, r, err)
	}
	return run, err == nil
}
