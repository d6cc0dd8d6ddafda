package flow

import (
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
)

// Memory is the [World] that needs no server.
type Memory struct {
	T testing.TB
	// Rough checkpoints at every chance, and finishes parallel tasks last first.
	Rough bool

	env     activities.Env
	run     *inproc.Run
	history []byte
}

// Host opens a store.
func (m *Memory) Host(g graph.Any, model *graph.Model, logger *slog.Logger) *store.Store {
	s, err := store.Open(m.T.Context(), store.Memory)
	if err != nil {
		m.T.Fatal(err)
	}
	m.T.Cleanup(func() { _ = s.Close() })
	m.env = activities.Env{Graph: spec.Of(g), Store: s, Model: model, Logger: logger}
	return s
}

// Restart drops all that the activities hold.
func (m *Memory) Restart() { m.run.Deploy(m.env) }

// Start returns a run that has not yet taken a step.
func (m *Memory) Start(input json.RawMessage) string {
	m.run = inproc.Start(m.env, input)
	if m.Rough {
		m.run.Checkpoints, m.run.Pick = true, func(n int) int { return n - 1 }
	}
	m.run.Observe = func(task wire.Task, result wire.Result) {
		task.Begin = nil // A client would have put the input in the store.
		data, err := json.Marshal([]any{task, result})
		if err != nil {
			m.T.Fatal(err)
		}
		m.history = append(m.history, data...)
	}
	return m.run.Run.ID
}

// Signal drops a payload that does not decode, as the workflow does.
func (m *Memory) Signal(payload json.RawMessage) {
	var d wire.Decision
	if json.Unmarshal(payload, &d) == nil {
		m.run.Decide(d)
	}
}

// Await lets a minute of the run's time pass if it must.
func (m *Memory) Await(done func() bool) bool {
	for range 2 {
		if err := m.run.Settle(m.T.Context()); err != nil {
			m.T.Fatal(err)
		}
		if done() {
			return true
		}
		m.run.Sleep(time.Minute)
	}
	return false
}

// History returns every task and result.
func (m *Memory) History() string { return string(m.history) }
