package starter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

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
	ID string `json:"id"`
	// Key is the id that Temporal gave its first execution. It can stand for ID
	// anywhere, and tells apart runs that Temporal's own tools gave the same ID.
	Key    string `json:"key,omitempty"`
	Graph  string `json:"graph"`
	Status Status `json:"status"`
	// Label combines every label in the run.
	Label  security.Label  `json:"label"`
	Output json.RawMessage `json:"output"`
	// Forgotten says that its output, or the detail of its error, has been erased.
	Forgotten bool     `json:"forgotten,omitempty"`
	Error     *Failure `json:"error,omitempty"`
	Stalls    []Stall  `json:"stalls,omitempty"`
	// Callees are the runs of other graphs that it waits for.
	Callees []Callee `json:"callees,omitempty"`
	// InFlight lists the turns and calls that are running, in up to ten groups.
	InFlight []InFlight `json:"in_flight,omitempty"`
	// Cancel is set once it has taken up a cancel, which is pending until it has ended.
	Cancel *Cancel `json:"cancel,omitempty"`
	// Delay names a service that it is waiting to come back.
	Delay string `json:"delay,omitempty"`
	// Thread is the key of its thread, if it is a message of one. Queued says that it waits for earlier messages.
	Thread string `json:"thread,omitempty"`
	Queued bool   `json:"queued,omitempty"`
	// Fork is set if it reuses the first steps of another run.
	Fork *Fork `json:"fork,omitempty"`
	// Tags are those that it was started with. A list leaves them out.
	Tags []string `json:"tags,omitempty"`
	// Caller is the HTTP client that started it, if one did.
	Caller  string    `json:"caller,omitempty"`
	Started time.Time `json:"started"`
	Updated time.Time `json:"updated"`
}

// A Callee is a run that another run started. It has the fields Graph, ID and Status.
type Callee = wire.Callee

// InFlight is a group of running steps. It has the fields Node, Tool (empty for a
// model's turn), Compensation, Count, and Since, when the oldest was scheduled.
type InFlight = wire.InFlight

// A Cancel says who cancelled a run. It has the fields By, Verified and Time.
type Cancel = wire.Cancel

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

// Run returns the latest run with the given id, as it is now. A start that was
// refused does not count, if an earlier run has the id.
func (c *Client) Run(ctx context.Context, id string) (Run, error) {
	r, err := c.find(ctx, id)
	if err != nil {
		return Run{}, err
	}
	return c.resolveRun(ctx, r)
}

// SameID lists the other runs that have a run's id, oldest first, as [Client.Runs] does.
func (c *Client) SameID(ctx context.Context, run Run) (others []Run, err error) {
	records, err := c.store().RunsByID(ctx, run.ID)
	for _, r := range records {
		if r.Key != run.Key {
			others = append(others, summarise(r, func(wire.Handle) string { return "" }))
		}
	}
	return others, err
}

// A Filter narrows a list of runs. Its zero value lists all.
type Filter struct {
	Graph  string
	Status Status
	Tag    string
	Page
}

// A Page selects part of a list. A zero Limit means all the rest.
type Page struct{ Offset, Limit int }

// Runs lists runs, newest first, without their outputs and their errors' details.
func (c *Client) Runs(ctx context.Context, f Filter) ([]Run, error) {
	q := store.RunQuery{Graph: f.Graph, Status: f.Status, Page: store.Page(f.Page)}
	if f.Tag != "" {
		q.Tags = []string{f.Tag}
	}
	records, err := c.store().Runs(ctx, q)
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

// While it waits, a caller asks Temporal whether the workflow is still there, less and less often.
const firstComparison, rarestComparison = 5 * time.Second, time.Minute

// WaitUntil returns a run once it has ended, or reached a status that done accepts.
// It reads the store only when the run has changed, so many callers can wait at once.
func (c *Client) WaitUntil(ctx context.Context, id string, done func(Status) bool) (Run, error) {
	r, err := c.find(ctx, id)
	if err != nil {
		return Run{}, err
	}
	changed, stop := c.store().Watch(r.Key)
	defer stop()
	began, comparison := time.Now(), time.After(firstComparison)
	read := time.After(0) // It may have changed before it was watched.
	for !r.Status.Closed() && !done(r.Status) {
		select {
		case <-ctx.Done():
			return Run{}, ctx.Err()
		case <-comparison:
			r, comparison = c.reconcile(ctx, r), time.After(min(max(time.Since(began)/4, firstComparison), rarestComparison))
			continue
		case <-changed:
		case <-read:
		}
		if latest, err := c.store().RunByKey(ctx, r.Key); err == nil {
			r, read = latest, nil
		} else if !errors.Is(err, store.ErrNotFound) { // No worker may have begun it yet.
			read = time.After(time.Second) // An outage passes.
		}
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

// signal sends a signal to a run that must still be open.
func (c *Client) signal(ctx context.Context, id, name string, payload any) error {
	temporal, _, err := c.Temporal()
	if err != nil {
		return err
	}
	return c.unreachable(ctx, id, temporal.SignalWorkflow(ctx, id, "", name, payload))
}

// supply stores a value for the run with this key, and returns the id of its row. A signal
// carries only that id, so the value stays out of Temporal's history.
func (c *Client) supply(ctx context.Context, key string, value json.RawMessage) (string, error) {
	row, err := store.NewRow(&store.Blob{Supplied: value})
	if err != nil {
		return "", err
	}
	return row.ID, c.store().Record(ctx, key, nil, row)
}

func (c *Client) resolveRun(ctx context.Context, r wire.Run) (Run, error) {
	values := c.resolver(ctx, r.Key)
	run := summarise(r, values.text)
	if r.Output != nil {
		run.Output = values.get(*r.Output).JSON()
	}
	tags, err := c.store().Tags(ctx, r.Key)
	run.Tags, run.Forgotten = tags, values.forgotten
	return run, errors.Join(err, values.err)
}

func summarise(r wire.Run, detail func(wire.Handle) string) Run {
	failure := func(f wire.Failure) Failure {
		out := Failure{Kind: string(f.Kind), Message: f.Message}
		if f.Detail != nil {
			out.Detail = detail(*f.Detail)
		}
		return out
	}
	run := Run{ID: r.ID, Key: r.Key, Graph: r.Graph, Status: r.Status, Label: r.Label, Callees: r.Callees, Delay: r.Delay, Caller: r.Caller, Started: r.Started, Updated: r.Updated}
	if run.Cancel = r.Cancel; !r.Status.Closed() {
		run.InFlight = r.InFlight
	}
	if r.Fork != nil {
		run.Fork = &Fork{r.Fork.ID, r.Fork.Step}
	}
	if r.Thread != nil {
		run.Thread, run.Queued = r.Thread.Key, r.Thread.Queued && !r.Status.Closed()
	}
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
