package worker

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/spec"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

// How long the door holds a request for a run that is still running.
const (
	defaultWait = 30 * time.Second
	maxWait     = 60 * time.Second
)

// waitFor reads RFC 7240's "Prefer: wait=N".
func waitFor(r *http.Request, otherwise time.Duration) time.Duration {
	for preference := range strings.SplitSeq(r.Header.Get("Prefer"), ",") {
		if value, ok := strings.CutPrefix(strings.TrimSpace(preference), "wait="); ok {
			if seconds, err := strconv.ParseUint(value, 10, 16); err == nil {
				return min(time.Duration(seconds)*time.Second, maxWait)
			}
		}
	}
	return otherwise
}

// answer waits while the run has the given status, then sends what the caller is cleared for.
func (d *door) answer(w http.ResponseWriter, r *http.Request, id string, wait time.Duration, while starter.Status) {
	if wait > 0 {
		ctx, cancel := context.WithTimeout(r.Context(), wait)
		_, _ = d.Client.WaitUntil(ctx, id, func(s starter.Status) bool { return s != while }) // However that ends, the store is read next.
		cancel()
	}
	// A server that is stopping ends the wait, and still owes the caller the run's id.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), backendTimeout)
	defer cancel()
	caller, _ := token.CallerFrom(ctx)
	s := store.Of(d.Client)
	run, err := s.Run(ctx, id)
	if err == nil && run.Caller != caller.Subject {
		err = store.ErrNotFound
	}
	if err != nil {
		d.refuse(w, r, err)
		return
	}

	a := wire.Answer{ID: id, Graph: run.Graph, Status: run.Status, Label: run.Label}
	if run.Failure != nil {
		a.Error = run.Failure.Message
	} else if len(run.Stalls) > 0 {
		a.Error = run.Stalls[0].Failure.Message
	}
	if run.Output != nil {
		output, err := s.Resolve(ctx, run.Key, *run.Output)
		if errors.Is(err, store.ErrNotFound) {
			problem.Write(w, http.StatusGone, "this run's content has been erased")
			return
		} else if err != nil {
			d.refuse(w, r, err)
			return
		}
		a.Withheld = !security.Cleared(caller.Clearance, output.Taint().Label())
		output = security.Withhold(output, caller.Clearance)
		a.Output, a.Labels = output.JSON(), output.Parts()
	}

	status := http.StatusOK
	if !run.Status.Closed() {
		status = http.StatusAccepted
		w.Header().Set("Location", d.location(id))
	}
	writeJSON(w, status, a)
}

func (d *door) location(id string) string { return "/" + d.graph.Name() + "/runs/" + id }

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // A failed write means that the client has gone.
}

// refuse answers with the status that err calls for.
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
		if !errors.Is(err, context.Canceled) {
			d.Logger.WarnContext(r.Context(), "a request failed", "graph", d.graph.Name(), "error", err)
		}
		w.Header().Set("Retry-After", "1")
		problem.Write(w, http.StatusServiceUnavailable, "Temporal or the store is unavailable; try again, with the same Idempotency-Key")
	}
}
