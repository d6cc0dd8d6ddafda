// Package server_test runs threads on a real Temporal server.
package server_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/need"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func TestMain(m *testing.M) {
	if encoded := os.Getenv(workerVariable); encoded != "" {
		playWorker(encoded)
		return
	}
	testenv.Main(m)
}

var quiet = slog.New(slog.DiscardHandler)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for ctx := patient(t); !holds(); time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatal("it did not happen in time")
		}
	}
}

// postgres returns the URL of an empty database.
func postgres(t *testing.T) string {
	location := must(url.Parse(need.Env(t, "WEIR_TEST_POSTGRES")))
	admin, name := must(sql.Open("pgx", location.String())), "weir_"+wire.NewID()
	must(admin.ExecContext(t.Context(), "CREATE DATABASE "+name))
	t.Cleanup(func() { _, _ = admin.Exec("DROP DATABASE " + name + " WITH (FORCE)"); _ = admin.Close() })
	location.Path = name
	return location.String()
}

// echo answers with each input that it is shown. Told to hold, it makes a call that waits for a person.
var echo fakemodel.Model = func(r fakemodel.Request) fakemodel.Reply {
	var inputs []string
	for _, m := range r.Messages {
		if input, ok := strings.CutPrefix(m.Content, "input:\n"); ok {
			inputs = append(inputs, fakemodel.Unfence(input))
		}
	}
	if r.Messages[len(r.Messages)-1].Role == "user" && inputs[len(inputs)-1] == "hold" {
		return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "hold", Arguments: "{}"}}}
	}
	return fakemodel.Reply{Content: strings.Join(inputs, " ")}
}

func chat(options ...graph.Option) *graph.Graph[string, string] {
	hold := graph.Tool("hold", "Asks.", func(context.Context, struct{}) (string, error) { return "", nil },
		graph.Check(func(context.Context, struct{}) (graph.Verdict, error) { return graph.Ask("Go on?"), nil }))
	return must(graph.New[string, string]("chat", append([]graph.Option{graph.Input(security.Trusted), graph.Agent("echo", "Echo.", graph.Remember(0), hold)}, options...)...))
}

// A world is one worker of [chat], and its client.
type world struct {
	*starter.Client
	t *testing.T
}

func newWorld(t *testing.T, database string) world {
	t.Parallel()
	c := testenv.Client(t, database)
	testenv.Host(t, worker.Config{Client: c, Model: echo.Spec(), Logger: quiet, CheckpointEvery: 2}, chat())
	return world{c, t}
}

func (w world) try(text string, options ...starter.StartOption) (string, error) {
	return w.StartJSON(w.t.Context(), chat(), must(json.Marshal(text)), append(options, starter.InThread("ana"))...)
}

func (w world) send(text string, options ...starter.StartOption) string {
	return must(w.try(text, options...))
}

// hold sends a message, and returns when it waits for a person.
func (w world) hold() string {
	id := w.send("hold")
	must(w.WaitUntil(patient(w.t), id, func(s starter.Status) bool { return s == starter.Waiting }))
	return id
}

func (w world) want(id string, status starter.Status, output string) {
	w.t.Helper()
	run := must(w.Wait(patient(w.t), id))
	equal(w.t, "status", run.Status, status)
	equal(w.t, "output", strings.Trim(string(run.Output), `"`), output)
}
