package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

// A Thread is one of a caller's threads. Each caller has names of its own, so
// nothing that it does shows whether another has used the same one.
type Thread struct {
	Name  string `json:"name"`
	Graph string `json:"graph"`
	// Count is how many messages it has, and Messages are those that were asked for.
	Count    int       `json:"count"`
	Messages []Message `json:"messages,omitempty"`
	Started  time.Time `json:"started"`
	Updated  time.Time `json:"updated"`
}

// A Message is one run of a thread.
type Message struct {
	Seq int `json:"seq"`
	// Input has null for each part above the caller's clearance. It is absent until a worker has begun the run.
	Input json.RawMessage `json:"input,omitempty"`
	Run   wire.Answer     `json:"run"`
}

func threadOf(t store.Thread) Thread {
	return Thread{Name: t.Name, Graph: t.Graph, Count: t.Messages, Started: t.Started, Updated: t.Updated}
}

// Threads lists the caller's threads, the last used first.
func (g *Gateway) Threads(ctx context.Context, caller token.Caller, page store.Page) ([]Thread, error) {
	stored, err := g.store.ThreadsOf(ctx, g.Graph.Name, caller.Subject, page)
	threads := make([]Thread, len(stored))
	for i, t := range stored {
		threads[i] = threadOf(t)
	}
	return threads, err
}

// Thread returns one of the caller's threads with a page of its messages, as far as the caller is cleared for them.
func (g *Gateway) Thread(ctx context.Context, caller token.Caller, name string, page store.Page) (Thread, error) {
	stored, err := g.store.Thread(ctx, g.Graph.Name, caller.Subject, name)
	if errors.Is(err, store.ErrNotFound) {
		return Thread{}, problem.New(http.StatusNotFound, "there is no such thread")
	} else if err != nil {
		return Thread{}, err
	}
	t := threadOf(stored)
	runs, err := g.store.Messages(ctx, stored.Key, page)
	if err != nil {
		return Thread{}, err
	}
	for i, run := range runs {
		m := Message{Seq: page.Offset + i + 1}
		if input, err := g.store.Resolve(ctx, run.Key, wire.Handle{Ref: store.InputRow}); err == nil {
			m.Input = security.Withhold(input, caller.Clearance).JSON()
		} else if !errors.Is(err, store.ErrNotFound) {
			return Thread{}, err
		}
		if m.Run, err = g.Read(ctx, caller, run.Key, 0, ""); err != nil {
			return Thread{}, err
		}
		m.Run.ID = run.ID
		t.Messages = append(t.Messages, m)
	}
	return t, nil
}

// placeIn adds to the answer about a message which thread it is in.
func (g *Gateway) placeIn(ctx context.Context, run wire.Run, a *wire.Answer) error {
	if run.Thread == nil {
		return nil
	}
	t, err := g.store.ThreadOf(ctx, run.Key)
	if errors.Is(err, store.ErrNotFound) { // It has been forgotten.
		return nil
	}
	a.Thread, a.Queued = t.Name, run.Thread.Queued && !run.Status.Closed()
	return err
}
