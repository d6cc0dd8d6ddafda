package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/text"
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
	caller, _ := token.CallerFrom(r.Context())
	s := store.Of(d.Client)
	run, err := s.Run(r.Context(), id)
	if errors.Is(err, store.ErrNotFound) { // A concurrent request with the same key is starting it.
		run, err = wire.Run{Graph: d.graph.Name(), Status: wire.Running, Caller: caller.Subject}, nil
	}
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
		output, err := s.Resolve(r.Context(), run.Key, *run.Output)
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

	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if !run.Status.Closed() {
		w.Header().Set("Location", "/"+run.Graph+"/runs/"+id)
		w.WriteHeader(http.StatusAccepted)
	}
	_ = json.NewEncoder(w).Encode(a) // A failed write means that the client has gone.
}

func decodeStrictly(data []byte, into *starter.Resumption) error {
	if err := text.CheckJSON(data); err != nil {
		return err
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	return dec.Decode(into)
}
