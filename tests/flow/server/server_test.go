// Package server plays the flow-control scenarios on a real Temporal server.
package server

import (
	"encoding/json"
	"errors"
	"flag"
	"log/slog"
	"os"
	"reflect"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/tests/flow"
	"github.com/weir/weir/worker"
)

const (
	patience = 3 * time.Minute
	// atOnce is above the number of cores, since a scenario mostly waits.
	atOnce = 8
)

var all = flag.Bool("all", false, "play every scenario on the server, and not only the core ones")

func TestMain(m *testing.M) {
	if os.Getenv(workerVariable) != "" {
		serveUntilKilled(os.Getenv(workerVariable), os.Args[1], os.Args[2], os.Args[3])
	}
	testenv.Main(m)
}

// TestScenarios plays each scenario in memory, on the server, and on it with a
// checkpoint after every step, and wants the same outcome each time.
func TestScenarios(t *testing.T) {
	var playing sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for _, table := range flow.Tables() {
		for _, s := range table.Scenarios {
			if !s.Core && !*all {
				continue
			}
			slots <- struct{}{}
			playing.Go(func() {
				defer func() { <-slots }()
				t.Run(table.Name+"/"+s.Name, func(t *testing.T) { playEverywhere(t, s) })
			})
		}
	}
	playing.Wait()
}

func playEverywhere(t *testing.T, s flow.Scenario) {
	want := s.Play(t, &flow.Memory{T: t})
	for _, every := range []int{0, 1} {
		w := &temporal{t: t, config: worker.Config{CheckpointEvery: every}}
		if got := s.Play(t, w); !reflect.DeepEqual(got, want) {
			t.Errorf("with CheckpointEvery %d:\n%q\nin memory:\n%q", every, got, want)
		}
		if runs := len(testenv.Histories(t, w.client, w.id)); len(want.Steps) > 0 && (runs > 1) != (every == 1) {
			t.Errorf("with CheckpointEvery %d, there were %d checkpoints", every, runs-1)
		}
		w.stop()
	}
}

// temporal is the [flow.World] of a real server and a real worker.
type temporal struct {
	t      *testing.T
	config worker.Config
	client client.Client
	graph  graph.Any
	stop   func()
	id     string
}

func (w *temporal) Host(g graph.Any, model *graph.Model, logger *slog.Logger) *store.Store {
	w.client, _ = testenv.Temporal(w.t)
	w.config.Client, w.config.Model, w.config.Logger, w.config.TaskQueue = testenv.Client(w.t, store.Memory), model, logger, wire.NewID()
	w.graph, w.stop = g, testenv.Host(w.t, w.config, g)
	return store.Of(w.config.Client)
}

func (w *temporal) Restart() {
	w.stop()
	w.stop = testenv.Host(w.t, w.config, w.graph)
}

func (w *temporal) Start(input json.RawMessage) string {
	w.id = wire.NewID()
	_, err := w.config.Client.StartJSON(w.t.Context(), w.graph, input, starter.ID(w.id))
	if errors.Is(err, starter.ErrInvalid) { // The run must refuse it too, when it comes from Temporal's own tools.
		_, err = w.client.ExecuteWorkflow(w.t.Context(), client.StartWorkflowOptions{ID: w.id, TaskQueue: w.config.TaskQueue}, w.graph.Name(), input)
	}
	must(w.t, err)
	return w.id
}

func (w *temporal) Signal(name string, payload json.RawMessage) {
	must(w.t, w.client.SignalWorkflow(w.t.Context(), w.id, "", name, payload))
}

func (w *temporal) Await(done func() bool) bool {
	for end := time.Now().Add(patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
	}
	return true
}

func (w *temporal) History() string {
	if run, err := store.Of(w.config.Client).Run(w.t.Context(), w.id); err == nil && run.Status.Closed() {
		_ = w.client.GetWorkflow(w.t.Context(), w.id, "").Get(w.t.Context(), nil) // Its last event holds its result or its failure.
	}
	return testenv.HistoryText(w.t, w.client, w.id)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
