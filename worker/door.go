package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/spec"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

const (
	// bodyTimeout is how long a request's body may take to arrive.
	bodyTimeout = 10 * time.Second
	maxKey      = 255
	maxLabels   = 64 << 10
)

// A door serves one graph over HTTP.
type door struct {
	Config
	graph graph.Any
}

// Handler returns the HTTP door of the graphs, through which other agents call
// them. It needs Config.Client and Config.Verifier. Each graph G has:
//
//	POST /G/invoke            scope G:invoke
//	GET  /G/runs/{id}         scope G:invoke, the caller's own runs
//	POST /G/runs/{id}/cancel  scope G:invoke, the caller's own runs
//	POST /G/runs/{id}/resume  scope agent:resume
func Handler(config Config, graphs ...graph.Any) (http.Handler, error) {
	if config.Client == nil || config.Verifier == nil {
		return nil, errors.New("a door needs worker.Config.Client and Verifier")
	}
	mux := http.NewServeMux()
	for _, g := range graphs {
		d, name := &door{config, g}, g.Name()
		route := func(method, path, scope string, serve http.HandlerFunc) {
			mux.Handle(method+" /"+name+path, config.Verifier.Require(name, scope, serve))
		}
		route("POST", "/invoke", name+":invoke", d.invoke)
		route("GET", "/runs/{id}", name+":invoke", d.get)
		route("POST", "/runs/{id}/cancel", name+":invoke", d.cancel)
		route("POST", "/runs/{id}/resume", "agent:resume", d.resume)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		problem.Write(w, http.StatusNotFound, "there is no such route; a graph is started with POST /{graph}/invoke")
	})
	return mux, nil
}

func (d *door) invoke(w http.ResponseWriter, r *http.Request) {
	caller, _ := token.CallerFrom(r.Context())
	peer, key := &wire.Peer{Subject: caller.Subject}, r.Header.Get("Idempotency-Key")
	labels := r.Header.Get(wire.LabelsHeader)
	if labels != "" {
		var err error
		if peer.Labels, err = parseLabels(labels); err != nil {
			problem.Write(w, http.StatusBadRequest, "the "+wire.LabelsHeader+" header is not valid: "+err.Error())
			return
		}
	}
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

	id := d.graph.Name() + "-" + wire.NewID()
	if key != "" {
		id = d.graph.Name() + "-" + digest(caller.Subject, key)[:24]
		same, err := store.Of(d.Client).Reserve(r.Context(), id, digest(id, labels, string(input)))
		if err != nil {
			d.refuse(w, r, err)
			return
		}
		if !same {
			problem.Write(w, http.StatusConflict, "this Idempotency-Key was used with another request, or its run has been forgotten; use a new key")
			return
		}
	}
	_, err = d.Client.StartJSON(r.Context(), d.graph, input, starter.ID(id), func(s *wire.Start) { s.Peer = peer })
	if err != nil && !errors.Is(err, starter.ErrExists) {
		d.refuse(w, r, err)
		return
	}
	d.answer(w, r, id, waitFor(r, defaultWait), starter.Running)
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:])
}

func parseLabels(header string) (*wire.Labels, error) {
	if len(header) > maxLabels {
		return nil, errors.New("it is too long")
	}
	var labels wire.Labels
	var present struct{ Context json.RawMessage }
	if err := errors.Join(json.Unmarshal([]byte(header), &labels), json.Unmarshal([]byte(header), &present)); err != nil {
		return nil, err
	}
	if present.Context == nil || labels.Depth < 0 || labels.Depth > spec.MaxCallDepth {
		return nil, fmt.Errorf("it needs a context label, and a depth of at most %d", spec.MaxCallDepth)
	}
	return &labels, nil
}

// readBody reads a request's body within the limits of size and time, or answers with the reason.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, bool) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // A writer without deadlines has its server's.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, spec.MaxInput))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		problem.Write(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("a body may be %d MiB", spec.MaxInput>>20))
	} else if err != nil {
		problem.Write(w, http.StatusRequestTimeout, fmt.Sprintf("the body did not arrive within %s", bodyTimeout))
	} else {
		_ = control.SetReadDeadline(time.Time{})
	}
	return body, err == nil
}

func (d *door) get(w http.ResponseWriter, r *http.Request) {
	while := starter.Running
	if status := r.URL.Query().Get("while"); status != "" {
		while = starter.Status(status)
	}
	if id, ok := d.find(w, r, true); ok {
		d.answer(w, r, id, waitFor(r, 0), while)
	}
}

func (d *door) cancel(w http.ResponseWriter, r *http.Request) {
	id, ok := d.find(w, r, true)
	if !ok {
		return
	}
	// Cancelling a run that has ended is no error: the answer says how it ended.
	if err := d.Client.Cancel(r.Context(), id); err != nil && !errors.Is(err, starter.ErrState) {
		d.refuse(w, r, err)
		return
	}
	d.answer(w, r, id, 0, "")
}

func (d *door) resume(w http.ResponseWriter, r *http.Request) {
	id, ok := d.find(w, r, false)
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
			problem.Write(w, http.StatusUnprocessableEntity, "the body may have only result, failed and stall: "+err.Error())
			return
		}
	}
	if err := d.Client.Resume(r.Context(), id, how); err != nil && !errors.Is(err, starter.ErrUnconfirmed) {
		d.refuse(w, r, err)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

// find returns the id of the run in the path, or answers 404. Another caller's
// run looks like none at all.
func (d *door) find(w http.ResponseWriter, r *http.Request, own bool) (string, bool) {
	caller, _ := token.CallerFrom(r.Context())
	run, err := store.Of(d.Client).Run(r.Context(), r.PathValue("id"))
	if err == nil && (run.Graph != d.graph.Name() || own && run.Caller != caller.Subject) {
		err = store.ErrNotFound
	}
	if err != nil {
		d.refuse(w, r, err)
	}
	return run.ID, err == nil
}

func (d *door) refuse(w http.ResponseWriter, r *http.Request, err error) {
	if invalid, ok := errors.AsType[*spec.InvalidError](err); ok {
		var fields []problem.Field
		for _, p := range invalid.Problems {
			fields = append(fields, problem.Field{Field: p.Field, Detail: p.Detail})
		}
		problem.Write(w, http.StatusUnprocessableEntity, invalid.Error(), fields...)
		return
	}
	switch {
	case errors.Is(err, starter.ErrInvalid):
		problem.Write(w, http.StatusUnprocessableEntity, err.Error())
	case errors.Is(err, store.ErrNotFound), errors.Is(err, starter.ErrNotFound):
		problem.Write(w, http.StatusNotFound, "there is no such run")
	case errors.Is(err, starter.ErrState):
		problem.Write(w, http.StatusConflict, err.Error())
	default:
		if d.Logger != nil && !errors.Is(err, context.Canceled) {
			d.Logger.WarnContext(r.Context(), "a request failed", "graph", d.graph.Name(), "error", err)
		}
		w.Header().Set("Retry-After", "1")
		problem.Write(w, http.StatusServiceUnavailable, "Temporal or the store is unavailable; try again, with the same Idempotency-Key")
	}
}
