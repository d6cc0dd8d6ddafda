package starter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/text"
)

// A StartOption changes how a run is started.
type StartOption func(*wire.Start)

// ID gives a run its id, in printable ASCII, instead of a random one. Starting the same id again fails with [ErrExists].
func ID(id string) StartOption { return func(s *wire.Start) { s.ID = id } }

// TaskQueue starts a run on the given queue, instead of the one where the graph was last hosted.
func TaskQueue(name string) StartOption { return func(s *wire.Start) { s.Queue = name } }

// StartedBy names who starts a run, for [graph.NotStarter]: the subject of a token that you have verified.
func StartedBy(subject string) StartOption { return func(s *wire.Start) { s.Starter = subject } }

// A Handle is a run whose result is an Out.
type Handle[Out any] struct {
	// ID is the run's id, which is also its workflow id.
	ID     string
	client *Client
}

// Start validates the input and starts a run of g. The input goes to the store,
// so Temporal's history holds only a reference to it.
func Start[In, Out any](ctx context.Context, c *Client, g *graph.Graph[In, Out], input In, options ...StartOption) (*Handle[Out], error) {
	data, err := json.Marshal(input)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	id, err := c.StartJSON(ctx, g, data, options...)
	if err != nil {
		return nil, err
	}
	return &Handle[Out]{id, c}, nil
}

// Result waits for the run to end, through approvals and stalls, and returns its
// output. If the run failed or was cancelled, the error is a [*RunError].
func (h *Handle[Out]) Result(ctx context.Context) (out Out, err error) {
	run, err := h.client.Wait(ctx, h.ID)
	if err != nil {
		return out, err
	}
	if run.Status != Completed {
		return out, &RunError{run}
	}
	return out, text.UnmarshalExact(run.Output, &out)
}

// RunError is a run that ended without a result.
type RunError struct{ Run Run }

func (e *RunError) Error() string {
	if e.Run.Error == nil {
		return fmt.Sprintf("run %s was %s", e.Run.ID, e.Run.Status)
	}
	return fmt.Sprintf("run %s %s: %s", e.Run.ID, e.Run.Status, e.Run.Error.Message)
}

// StartJSON is [Start] for input that is already JSON. It returns the run's id.
func (c *Client) StartJSON(ctx context.Context, g graph.Any, input json.RawMessage, options ...StartOption) (string, error) {
	input, _, err := spec.Of(g).Accept(input)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	temporal, _, err := c.Temporal()
	if err != nil {
		return "", err
	}
	queue, err := c.store().Queue(ctx, g.Name())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return "", err
	}
	start := wire.Start{Queue: cmp.Or(queue, g.Name())}
	for _, o := range options {
		o(&start)
	}
	id := cmp.Or(start.ID, g.Name()+"-"+wire.NewID())
	if err := wire.CheckID(id); err != nil {
		return "", fmt.Errorf("%w: a run's id %w", ErrInvalid, err)
	}
	if start.Tags, err = wire.CleanTags(start.Tags); err != nil {
		return "", fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	exists := fmt.Errorf("%w: %s", ErrExists, id)
	// The store remembers a run for longer than Temporal does.
	if run, err := c.store().Run(ctx, id); err == nil {
		return "", cmp.Or(c.resend(ctx, run, start), exists)
	} else if !errors.Is(err, store.ErrNotFound) {
		return "", err
	}
	thread, err := c.address(ctx, g.Name(), start)
	if err != nil {
		return "", err
	}

	// While Temporal is down, no input is stored.
	if _, err := temporal.CheckHealth(ctx, &client.CheckHealthRequest{}); down(err) {
		return "", fmt.Errorf("start %s: %w", id, err)
	}
	blob := &store.Blob{Input: &wire.Staged{Value: input, Peer: start.Peer, Starter: start.Starter, Thread: thread, Tags: start.Tags}, FileDigest: start.FileDigest}
	if thread != nil {
		blob.Input, blob.Message = nil, blob.Input
	} else if start.Fork != nil {
		blob.Input, blob.Fork = nil, start.Fork
	}
	row, err := store.NewRow(blob)
	if err == nil {
		err = c.store().Stage(ctx, id, row)
	}
	if err != nil {
		return "", err
	}
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	now := time.Now().UTC()
	started, err := temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: id, TaskQueue: start.Queue,
		WorkflowIDReusePolicy:                    enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
		EnableEagerStart:                         true, // A worker in this process gets the run at once.
	}, g.Name(), wire.Envelope{Ref: row.ID, Trace: trace["traceparent"]})
	if _, taken := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); taken {
		return "", errors.Join(exists, c.store().Unstage(ctx, id, row.ID))
	} else if err != nil {
		marking, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		return "", errors.Join(fmt.Errorf("start %s: %w", id, err), c.store().StartFailed(marking, id, row.ID))
	}

	// Store the run now, so that it is listed before a worker begins it. The worker writes it again.
	run := &wire.Run{ID: id, Key: started.GetRunID(), Graph: g.Name(), Status: wire.Running, Started: now, Updated: now, Fork: start.Fork}
	if start.Peer != nil {
		run.Caller = start.Peer.Subject
	}
	_ = c.store().Tag(ctx, run.Key, start.Tags)
	if thread != nil {
		return id, c.send(ctx, *run, *thread)
	}
	_ = c.store().Record(ctx, run.Key, &wire.Journal{Run: run})
	return id, nil
}

// down reports whether an error means that Temporal does not answer, and not that it refuses the question.
func down(err error) bool {
	_, unavailable := errors.AsType[*serviceerror.Unavailable](err)
	_, late := errors.AsType[*serviceerror.DeadlineExceeded](err)
	return unavailable || late
}

// Graph returns the declarations of a graph that some worker has hosted, for a
// program that does not have its code. It can be started, but not hosted.
func (c *Client) Graph(ctx context.Context, name string) (graph.Any, error) {
	published, _, err := c.store().Graph(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("graph %q: %w", name, ErrNotFound)
	} else if err != nil {
		return nil, err
	}
	g := new(graph.Graph[json.RawMessage, json.RawMessage])
	spec.Put(g, published)
	return g, nil
}
