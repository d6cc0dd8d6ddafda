package httpapi

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/sse"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security/token"
)

// wantsEvents reports whether a stream is the first thing that a request accepts.
func wantsEvents(r *http.Request) bool {
	return strings.HasPrefix(strings.ToLower(r.Header.Get("Accept")), sse.ContentType)
}

func (a api) events(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	after, err := gateway.ParseEventID(r.Header.Get("Last-Event-ID"))
	if err != nil {
		return err
	}
	return a.stream(r.Context(), w, caller, r.PathValue("id"), after)
}

// stream answers with a run's events.
func (a api) stream(ctx context.Context, w http.ResponseWriter, caller token.Caller, id string, after wire.StreamID) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events, err := a.Events(ctx, caller, id, after)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/"+a.Graph.Name+"/runs/"+id)
	w.Header().Set("Cache-Control", "no-store")
	if after == wire.EndOfStream {
		w.WriteHeader(http.StatusNoContent) // This tells an EventSource not to come back.
		return nil
	}
	err = sendEvents(w, events, cancel)
	if err != nil && ctx.Err() == nil && !errors.Is(err, context.DeadlineExceeded) {
		a.Logger.WarnContext(ctx, "a stream was cut", "graph", a.Graph.Name, "error", err)
	}
	return nil // A reader that has not had the end comes back for the rest.
}

// sendEvents writes server-sent events until they stop. It calls gone if the reader has gone.
func sendEvents(w http.ResponseWriter, events iter.Seq2[gateway.Event, error], gone func()) error {
	send, stop := sse.Open(w, gone)
	defer stop()
	send("retry: 1000")
	for e, err := range events {
		if err != nil {
			return err
		}
		data, _ := text.Marshal(e) // Its parts were decoded from JSON, and it is written on one line.
		send(fmt.Sprintf("id: %s\nevent: %s\ndata: %s", e.ID, e.Type, data))
	}
	return nil
}
