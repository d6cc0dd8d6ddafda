package weirtest

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// A Result is a run as it stands. Its methods that go on with the run update
// it, and all its methods return it, so that they can be chained.
type Result[Out any] struct {
	// Status is completed, failed, cancelled, waiting or stalled.
	Status string
	// Label combines every label in the run.
	Label security.Label
	// Output is the zero Out unless the run has completed.
	Output Out
	// Error says why the run failed or is stalled.
	Error string
	// Calls are the calls that ran, oldest first, and Pending those that wait for a person.
	Calls, Pending []ToolCall
	// Audit holds the audit log's decisions about calls.
	Audit []Record
	// Requests are the bodies of all that was sent to a model, oldest first.
	Requests []string

	t       testing.TB
	graph   *spec.Graph
	store   *store.Store
	run     *inproc.Run
	starter string
	audited bool
	ran     map[string]bool // By call id, so that retries count once.
	// decisions is the audit log, also of a graph that keeps none.
	decisions []Record
	// fault is the first mistake in the test's own model.
	fault error
}

// A ToolCall is one call of a tool.
type ToolCall struct {
	Node, Tool string
	// Arguments is a JSON object, with variables and bound arguments filled in.
	Arguments json.RawMessage
	// Label combines the labels of the arguments and of what decided on the call.
	Label security.Label
	// Violations are what a pending call waits on. For one that ran, see the audit log.
	Violations []security.Violation
	// Approvers says who must approve a pending call, as in "two people with the role finance". Empty means anyone.
	Approvers string
}

// A Record is one decision about one call.
type Record struct {
	Node, Tool string
	// Context is the label of what decided on the call, and Label adds its arguments'.
	Context, Label security.Label
	Violations     []security.Violation
	// Outcome is allowed, waived, permitted, blocked, approved, denied, expired, dry_run, withdrawn or invalid.
	Outcome string
}

// Approve approves the oldest pending call of a tool, as whoever may, and goes on with the run.
func (r *Result[Out]) Approve(tool string) *Result[Out] {
	r.t.Helper()
	return r.decide(tool, true, "")
}

// Deny denies the oldest pending call of a tool, and goes on with the run.
func (r *Result[Out]) Deny(tool string) *Result[Out] {
	r.t.Helper()
	return r.decide(tool, false, "")
}

// DenyBecause is [Result.Deny] with a reason for the agent.
func (r *Result[Out]) DenyBecause(tool, reason string) *Result[Out] {
	r.t.Helper()
	return r.decide(tool, false, reason)
}

// DenyAll goes on with the run, and denies every call that asks.
func (r *Result[Out]) DenyAll() *Result[Out] {
	r.t.Helper()
	for len(r.Pending) > 0 {
		r.Deny(r.Pending[0].Tool)
	}
	return r
}

// Sleep moves the run's clock on, so that approvals expire and waits end. It takes no time.
func (r *Result[Out]) Sleep(d time.Duration) *Result[Out] {
	r.t.Helper()
	r.must(r.run.Pass(r.t.Context(), d))
	return r.settle()
}

// Cancel cancels the run, which then compensates the calls that it made.
func (r *Result[Out]) Cancel() *Result[Out] {
	r.t.Helper()
	r.run.Cancel()
	return r.settle()
}

func (r *Result[Out]) observe(task wire.Task, result wire.Result) {
	if result.Begun != nil {
		result.Begun.Starter = r.starter
	}
	c := task.Call
	if c == nil || c.Undo != nil || r.ran[c.ID] || result.Failure != nil && result.Failure.Kind == wire.NotAttempted {
		return
	}
	if r.ran == nil {
		r.ran = map[string]bool{}
	}
	r.ran[c.ID] = true
	r.Calls = append(r.Calls, ToolCall{Node: task.Node, Tool: c.Tool, Arguments: r.arguments(c.Args), Label: task.Label.Label().Join(task.ArgumentLabel())})
}

// settle advances the run as far as it goes, and reads it.
func (r *Result[Out]) settle() *Result[Out] {
	r.t.Helper()
	r.must(r.run.Settle(r.t.Context()))
	run := r.run.Run
	r.Status, r.Label, r.Error, r.Pending, r.decisions = string(run.Status), run.Label, "", nil, nil
	if run.Output != nil {
		if err := text.UnmarshalExact(r.value(*run.Output).JSON(), &r.Output); err != nil {
			r.t.Fatalf("weirtest: the output of %s is not a %T: check its graph.Output, and that an agent has graph.Answer: %v", r.graph.Name, r.Output, err)
		}
	}
	if run.Failure != nil {
		r.Error = r.describe(*run.Failure)
	} else if len(run.Stalls) > 0 {
		r.Error = r.describe(run.Stalls[0].Failure)
	}
	for _, a := range r.run.Approvals() {
		call := ToolCall{Node: a.Node, Tool: a.Tool, Arguments: r.arguments(a.Arguments), Label: a.Label, Approvers: a.Who()}
		for _, v := range a.Violations {
			call.Violations = append(call.Violations, v.Violation)
		}
		r.Pending = append(r.Pending, call)
	}
	rows, err := r.store.Audit(r.t.Context(), run.Key, time.Time{})
	r.must(err)
	for _, row := range rows {
		a := row.Doc
		if a.Outcome.OfGate() {
			r.decisions = append(r.decisions, Record{a.Node, a.Tool, a.Context, a.Label, a.Violations, string(a.Outcome)})
		}
	}
	if r.audited {
		r.Audit = r.decisions
	}
	if r.fault != nil {
		r.t.Fatalf("weirtest: %v\n%s", r.fault, r)
	}
	return r
}

func (r *Result[Out]) describe(f wire.Failure) string {
	if f.Detail == nil {
		return f.Message
	}
	return f.Message + ": " + r.value(*f.Detail).String()
}

func (r *Result[Out]) arguments(handles map[string]wire.Handle) json.RawMessage {
	values := map[string]security.Value{}
	for name, h := range handles {
		values[name] = r.value(h)
	}
	return security.Object(values, security.Taint{}).JSON()
}

func (r *Result[Out]) value(h wire.Handle) security.Value {
	v, err := r.store.Resolve(r.t.Context(), r.run.Run.Key, h)
	r.must(err)
	return v
}

func (r *Result[Out]) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("weirtest: %v", err)
	}
}
