package starter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// Status is the state of a run. Its method Closed reports whether the run has ended.
type Status = wire.Status

// The states of a run.
const (
	Running   = wire.Running
	Waiting   = wire.Waiting // For an approval, here or in a graph that it called.
	Stalled   = wire.Stalled // For a person to resume it, or a graph that it called.
	Completed = wire.Completed
	Failed    = wire.Failed
	Cancelled = wire.Cancelled
)

// A Run is one run of a graph.
type Run struct {
	ID     string `json:"id"`
	Graph  string `json:"graph"`
	Status Status `json:"status"`
	// Label combines every label in the run.
	Label  security.Label  `json:"label"`
	Output json.RawMessage `json:"output"`
	// Forgotten says that the output has been erased.
	Forgotten bool     `json:"forgotten,omitempty"`
	Error     *Failure `json:"error,omitempty"`
	Stalls    []Stall  `json:"stalls,omitempty"`
	// Callees are the runs of other graphs that it waits for.
	Callees []Callee `json:"callees,omitempty"`
	// Delay names a service that it is waiting to come back.
	Delay string `json:"delay,omitempty"`
	// Caller is the HTTP client that started it, if one did.
	Caller  string    `json:"caller,omitempty"`
	Started time.Time `json:"started"`
	Updated time.Time `json:"updated"`
}

// A Callee is a run that another run started. It has the fields Graph, ID and Status.
type Callee = wire.Callee

// A Failure is why a run failed or a step stalled.
type Failure struct {
	// Kind is, among others, invalid, refused, limit, outcome_unknown or not_attempted.
	Kind string `json:"kind"`
	// Message is in Weir's own words.
	Message string `json:"message"`
	// Detail is the text of a tool or a provider. It may be untrusted, and as confidential as the run.
	Detail string `json:"detail,omitempty"`
}

// A Stall is a step that waits for [Client.Resume].
type Stall struct {
	ID   string `json:"id"`
	Node string `json:"node"`
	Tool string `json:"tool,omitempty"`
	// Call is the idempotency key that the tool was given.
	Call string `json:"call,omitempty"`
	// Reason says what happened.
	Reason Failure `json:"reason"`
}

// Run returns the latest run with the given id, as it is now.
func (c *Client) Run(ctx context.Context, id string) (Run, error) {
	r, err := c.find(ctx, id)
	if err != nil {
		return Run{}, err
	}
	return c.resolveRun(ctx, r)
}

// A Filter narrows a list of runs. Its zero value lists all.
type Filter struct {
	Graph  string
	Status Status
	Page
}

// A Page selects part of a list. A zero Limit means all the rest.
type Page struct{ Offset, Limit int }

// Runs lists runs, newest first, without their outputs and their errors' details.
func (c *Client) Runs(ctx context.Context, f Filter) ([]Run, error) {
	records, err := c.store().Runs(ctx, f.Graph, f.Status, store.Page(f.Page))
	runs := make([]Run, len(records))
	for i, r := range records {
		runs[i] = summarise(r, func(wire.Handle) string { return "" })
	}
	return runs, err
}

// Wait returns a run once it has ended.
func (c *Client) Wait(ctx context.Context, id string) (Run, error) {
	return c.WaitUntil(ctx, id, Status.Closed)
}

// WaitUntil returns a run once it has ended, or reached a status that done accepts.
func (c *Client) WaitUntil(ctx context.Context, id string, done func(Status) bool) (Run, error) {
	r, err := c.find(ctx, id)
	if err != nil {
		return Run{}, err
	}
	asked := time.Now()
	err = poll(ctx, func() (bool, error) {
		if r.Status.Closed() || done(r.Status) {
			return true, nil
		}
		// An error means an outage, or that no worker has begun the run. Both pass, so keep waiting.
		if latest, err := c.store().RunByKey(ctx, r.Key); err == nil {
			r = latest
		}
		if time.Since(asked) > 5*time.Second {
			r, asked = c.reconcile(ctx, r), time.Now()
		}
		return r.Status.Closed() || done(r.Status), nil
	})
	if err != nil {
		return Run{}, err
	}
	return c.resolveRun(ctx, r)
}

// find returns a run's record. It also asks Temporal, since a run that was started
// with Temporal's own tools is not in the store until a worker begins it.
func (c *Client) find(ctx context.Context, id string) (wire.Run, error) {
	r, err := c.store().Run(ctx, id)
	if !errors.Is(err, store.ErrNotFound) {
		return c.reconcile(ctx, r), err
	}
	if c.config.Temporal != nil {
		if d, err := c.config.Temporal.DescribeWorkflowExecution(ctx, id, ""); err == nil {
			info := d.GetWorkflowExecutionInfo()
			if _, _, err := c.store().Graph(ctx, info.GetType().GetName()); err == nil {
				started := info.GetStartTime().AsTime()
				return c.reconcile(ctx, wire.Run{ID: id, Key: info.GetFirstRunId(), Graph: info.GetType().GetName(), Status: Running, Started: started, Updated: started}), nil
			}
		}
	}
	return r, fmt.Errorf("run %q: %w; weir runs lists them", id, ErrNotFound)
}

// reconcile closes the record of a run whose workflow was ended from outside,
// and so could not do that itself. When in doubt it changes nothing.
func (c *Client) reconcile(ctx context.Context, r wire.Run) wire.Run {
	if r.ID == "" || r.Status.Closed() || c.config.Temporal == nil {
		return r
	}
	bounded, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	d, err := c.config.Temporal.DescribeWorkflowExecution(bounded, r.ID, "")
	info := d.GetWorkflowExecutionInfo()
	status := info.GetStatus()
	if err != nil || info.GetFirstRunId() != r.Key || status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING || status == enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW {
		return r
	}
	if latest, err := c.store().RunByKey(ctx, r.Key); err == nil {
		r = latest
	} else if !errors.Is(err, store.ErrNotFound) {
		return r
	}
	pending, err := c.store().Pending(ctx, r.Key, store.Page{})
	if err != nil || r.Status.Closed() {
		return r
	}
	const last = 1 << 30 // Above any version that a late activity could still write.
	r.Status, r.Stalls, r.Callees, r.Delay, r.Version, r.Updated = Failed, nil, nil, "", last, time.Now().UTC()
	r.Failure = &wire.Failure{Kind: wire.Permanent, Message: "its workflow ended in Temporal as " + strings.ToLower(status.String()) + ", and nothing was compensated; see its history there"}
	journal := &wire.Journal{Run: &r}
	for _, a := range pending {
		a.Doc.Status, a.Doc.Version = wire.Withdrawn, last
		journal.Approvals = append(journal.Approvals, a.Doc)
	}
	_ = c.store().Record(ctx, r.Key, journal) // The next reader tries again.
	return r
}

// signal sends a signal to a run that must still be open.
func (c *Client) signal(ctx context.Context, id, name string, payload any) error {
	temporal, _, err := c.Temporal()
	if err != nil {
		return err
	}
	return ended(id, temporal.SignalWorkflow(ctx, id, "", name, payload))
}

func ended(id string, err error) error {
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return fmt.Errorf("%w: %s has ended", ErrState, id)
	}
	return err
}

func (c *Client) resolveRun(ctx context.Context, r wire.Run) (Run, error) {
	values := c.resolver(ctx, r.Key)
	run := summarise(r, values.text)
	if r.Output != nil {
		values.forgotten = false
		run.Output = values.get(*r.Output).JSON()
		run.Forgotten = values.forgotten
	}
	return run, values.err
}

func summarise(r wire.Run, detail func(wire.Handle) string) Run {
	failure := func(f wire.Failure) Failure {
		out := Failure{Kind: string(f.Kind), Message: f.Message}
		if f.Detail != nil {
			out.Detail = detail(*f.Detail)
		}
		return out
	}
	run := Run{ID: r.ID, Graph: r.Graph, Status: r.Status, Label: r.Label, Callees: r.Callees, Delay: r.Delay, Caller: r.Caller, Started: r.Started, Updated: r.Updated}
	if r.Failure != nil {
		run.Error = new(failure(*r.Failure))
	}
	for _, s := range r.Stalls {
		run.Stalls = append(run.Stalls, Stall{s.ID, s.Node, s.Tool, s.Call, failure(s.Failure)})
	}
	return run
}

// A resolver reads one run's values, and remembers the first error.
type resolver struct {
	read      func(wire.Handle) (security.Value, error)
	forgotten bool
	err       error
}

func (c *Client) resolver(ctx context.Context, key string) *resolver {
	return &resolver{read: func(h wire.Handle) (security.Value, error) { return c.store().Resolve(ctx, key, h) }}
}

// get returns null for a value that has been erased.
func (r *resolver) get(h wire.Handle) security.Value {
	v, err := r.read(h)
	if errors.Is(err, store.ErrNotFound) {
		r.forgotten = true
	} else if r.err == nil {
		r.err = err
	}
	return v
}

func (r *resolver) text(h wire.Handle) string {
	if v := r.get(h); !v.IsNull() {
		return v.String()
	}
	return ""
}
