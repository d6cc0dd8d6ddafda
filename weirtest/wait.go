package weirtest

import (
	"encoding/json"
	"slices"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

// Questions returns what the run's agents have asked their user and still wait for, oldest first.
func (r *Result[Out]) Questions() (questions []string) {
	r.t.Helper()
	for _, w := range r.run.Run.Waits {
		if w.Question != nil {
			questions = append(questions, r.value(*w.Question).String())
		}
	}
	return questions
}

// Answer answers the oldest open question, and goes on with the run.
func (r *Result[Out]) Answer(answer string) *Result[Out] {
	r.t.Helper()
	i := slices.IndexFunc(r.run.Run.Waits, func(w wire.Wait) bool { return w.For == spec.ForAnswer })
	if i < 0 {
		r.t.Fatalf("no question waits for an answer\n%s", r)
	}
	value, err := json.Marshal(answer)
	r.must(err)
	r.run.Answer(wire.Arrival{ID: r.run.Run.Waits[i].ID, Value: value})
	return r.settle()
}

// Event sends the run an event whose value is JSON, and goes on with it.
func (r *Result[Out]) Event(name, value string) *Result[Out] {
	r.t.Helper()
	data, err := r.graph.AcceptEvent(name, json.RawMessage(value))
	r.must(err)
	r.run.Event(wire.Arrival{Name: name, Value: data})
	return r.settle()
}
