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
	// Rough checkpoints at every chance, finishes parallel tasks last first, and
	// loses results in each way that Temporal can, so that every task is repeated.
	Rough bool

	// playing is the scenario, whose tools and model must be told of a repeat.
	playing *Run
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
		m.repeatTasks()
	}
	m.run.Observe = m.observe
	return m.run.Run.ID
}

func (m *Memory) observe(task wire.Task, result wire.Result) {
	task.Begin = nil // A client would have put the input in the store.
	data, err := json.Marshal([]any{task, result})
	if err != nil {
		m.T.Fatal(err)
	}
	m.history = append(m.history, data...)
}

// repeatTasks loses most results. What a lost attempt did is then struck from
// the scenario's notes if it is safe to repeat. Any other effect stays, and so
// fails the scenario if it happens again.
func (m *Memory) repeatTasks() {
	r, attempts := m.playing, 0
	var ran, seen, refs int
	m.run.Deliver = func(wire.Task) inproc.Delivery {
		ran, seen, refs = len(r.ran.text), len(r.model.seen), len(r.model.refs)
		attempts++
		cycle := []inproc.Delivery{inproc.Arrives, inproc.Retried, inproc.Arrives, inproc.Moved, inproc.Arrives, inproc.Dropped, inproc.Moved}
		return cycle[attempts%len(cycle)]
	}
	m.run.Lost = func(task wire.Task, result wire.Result) {
		if m.observe(task, result); m.run.Repeatable(task) {
			r.ran.text, r.model.seen, r.model.refs = r.ran.text[:ran], r.model.seen[:seen], r.model.refs[:refs]
		}
	}
}

// Signal drops a payload that does not decode, as the workflow does.
func (m *Memory) Signal(name string, payload json.RawMessage) {
	var d wire.Decision
	var a wire.Arrival
	switch {
	case name == wire.ApprovalSignal && json.Unmarshal(payload, &d) == nil:
		m.run.Decide(d)
	case name == wire.AnswerSignal && json.Unmarshal(payload, &a) == nil:
		m.run.Answer(a)
	case name == wire.EventSignal && json.Unmarshal(payload, &a) == nil:
		m.run.Event(a)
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
