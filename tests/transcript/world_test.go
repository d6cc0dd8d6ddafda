// Package transcript tests the record of a run: transcripts, the bytes of requests, and cost.
package transcript

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A world is a store on disk, and a provider that keeps the bytes of each request.
type world struct {
	t      *testing.T
	dir    string
	client *starter.Client
	model  graph.Model

	mu  sync.Mutex
	got [][]byte
}

func newWorld(t *testing.T, provider http.Handler) *world {
	w := &world{t: t, dir: t.TempDir()}
	w.client = must(starter.New(t.Context(), starter.Config{DatabaseURL: filepath.Join(w.dir, "weir.db")}))
	t.Cleanup(func() { _ = w.client.Close() })
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		w.mu.Lock()
		w.got = append(w.got, body)
		w.mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		provider.ServeHTTP(out, r)
	}))
	t.Cleanup(server.Close)
	w.model = graph.Model{Name: "main", BaseURL: server.URL}
	return w
}

func (w *world) env(g graph.Any) activities.Env {
	return activities.Env{Graph: spec.Of(g), Store: store.Of(w.client), Model: &w.model}
}

// settle runs r to its end, with each task on a worker that has nothing in its cache.
func (w *world) settle(g graph.Any, r *inproc.Run) string {
	w.t.Helper()
	r.Checkpoints = true
	r.Observe = func(wire.Task, wire.Result) { r.Deploy(w.env(g)) }
	if err := r.Settle(w.t.Context()); err != nil {
		w.t.Fatal(err)
	}
	return r.Run.ID
}

func (w *world) run(g graph.Any, input string) string {
	return w.settle(g, inproc.Start(w.env(g), json.RawMessage(input)))
}

func (w *world) send(g graph.Any, input string) string {
	message := wire.Staged{Value: json.RawMessage(input), Thread: &wire.Address{Name: "talk"}}
	return w.settle(g, must(inproc.Send(w.t.Context(), w.env(g), message)))
}

func (w *world) transcript(id string, clearance security.Confidentiality) starter.Transcript {
	return must(w.client.Transcript(w.t.Context(), id, clearance))
}

// bodies returns all the requests of some runs that a reader may see.
func (w *world) bodies(clearance security.Confidentiality, ids ...string) (all [][]byte) {
	w.t.Helper()
	for _, id := range ids {
		for _, s := range w.transcript(id, clearance).Steps {
			bodies, err := w.client.RequestBodies(w.t.Context(), id, s.Seq, clearance)
			if err != nil && !errors.Is(err, starter.ErrNotFound) && !errors.Is(err, starter.ErrWithheld) {
				w.t.Fatal(err)
			}
			all = append(all, bodies...)
		}
	}
	return all
}

// seen returns all that a reader gets of a run.
func (w *world) seen(id string, clearance security.Confidentiality) string {
	return string(must(json.Marshal(w.transcript(id, clearance)))) + string(bytes.Join(w.bodies(clearance, id), nil))
}

func wantAll(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, s := range wanted {
		if !strings.Contains(text, s) {
			t.Errorf("%q is not in:\n%.3000s", s, text)
		}
	}
}

func wantNone(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, s := range unwanted {
		if at := strings.Index(text, s); at >= 0 {
			t.Errorf("%q is in: %.300q", s, text[max(0, at-150):])
		}
	}
}

type query struct {
	Text string `json:"text"`
}

func tool(name, result string, options ...graph.ToolOption) *graph.ToolDef {
	return graph.Tool(name, "Does <"+name+"> & more.", func(context.Context, query) (string, error) { return result, nil }, options...)
}

func call(name, arguments string) fakemodel.Reply {
	return fakemodel.Reply{Calls: []fakemodel.Call{{Name: name, Arguments: arguments}}}
}

// script answers each turn with the next reply, in which VAR stands for the latest variable.
func script(replies ...fakemodel.Reply) fakemodel.Model {
	return func(r fakemodel.Request) fakemodel.Reply {
		if len(r.Tools) == 0 {
			return fakemodel.Reply{Content: "an aside"}
		}
		reply := replies[r.Turn()%len(replies)]
		if variables := r.Variables(); len(variables) > 0 && len(reply.Calls) > 0 {
			reply = call(reply.Calls[0].Name, strings.ReplaceAll(reply.Calls[0].Arguments, "VAR", variables[len(variables)-1]))
		}
		return reply
	}
}

var (
	trusted = graph.Returns(security.Trusted, security.Public)
	done    = fakemodel.Reply{Content: "done"}
)

func agent(options ...graph.AgentOption) graph.Option {
	return graph.Agent("helper", "Help the customer.", options...)
}

func build(options ...graph.Option) *graph.Graph[string, string] {
	return must(graph.New[string, string]("desk", append(options, graph.Input(security.Trusted))...))
}
