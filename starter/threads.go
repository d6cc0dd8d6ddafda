package starter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

// A Thread is a chain of runs of one graph, for one caller. It has the fields
// Key, Name, Graph, Caller, Messages (a count), Started and Updated.
type Thread = store.Thread

// A Message is one run of a thread, with its input.
type Message struct {
	// Seq counts from 1, in the order in which the messages were accepted.
	Seq int `json:"seq"`
	// Input is null until a worker has begun the run.
	Input json.RawMessage `json:"input"`
	Run   Run             `json:"run"`
}

// Threads lists the threads of a graph or, with an empty name, of all. The last used comes first.
func (c *Client) Threads(ctx context.Context, graph string, page Page) ([]Thread, error) {
	return c.store().Threads(ctx, graph, store.Page(page))
}

// Thread returns the thread with the given name. If several graphs or callers
// have used that name, give the thread's Key instead.
func (c *Client) Thread(ctx context.Context, name string) (Thread, error) {
	found, err := c.store().ThreadsNamed(ctx, name)
	if err != nil {
		return Thread{}, err
	} else if len(found) == 0 {
		return Thread{}, fmt.Errorf("thread %q: %w; weir threads lists them", name, ErrNotFound)
	} else if len(found) == 1 {
		return found[0], nil
	}
	var keys []string
	for _, t := range found[:min(len(found), 10)] {
		if t.Key == name { // No name that a caller chooses can shadow a key.
			return t, nil
		}
		keys = append(keys, fmt.Sprintf("%s (%s)", t.Key, strings.TrimSpace(t.Graph+" "+t.Caller)))
	}
	return Thread{}, fmt.Errorf("%w: %d threads are named %q; give the key of one: %s", ErrState, len(found), name, strings.Join(keys, ", "))
}

// Messages lists a thread's messages in order.
func (c *Client) Messages(ctx context.Context, t Thread, page Page) ([]Message, error) {
	records, err := c.store().Messages(ctx, t.Key, store.Page(page))
	if err != nil {
		return nil, err
	}
	messages := make([]Message, len(records))
	for i, r := range records {
		values := c.resolver(ctx, r.Key)
		run, err := c.resolveRun(ctx, r)
		messages[i] = Message{page.Offset + i + 1, values.get(wire.Handle{Ref: store.InputRow}).JSON(), run}
		if err = errors.Join(err, values.err); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

// ForgetThread erases a thread whose messages have all ended: its name, what its agents
// remember, and what [Client.Forget] erases of each run. It returns the ids of those runs.
func (c *Client) ForgetThread(ctx context.Context, t Thread) ([]string, error) {
	runs, err := c.store().DropThread(ctx, t)
	if errors.Is(err, store.ErrInUse) {
		return nil, fmt.Errorf("%w: %w; cancel it, or let it end, before forgetting the thread", ErrState, err)
	} else if errors.Is(err, store.ErrForkOpen) {
		return nil, fmt.Errorf("%w: %w", ErrState, err)
	} else if err != nil {
		return nil, err
	}
	ids := make([]string, len(runs))
	for i, r := range runs {
		ids[i] = r.ID
	}
	return ids, c.store().Forget(ctx, runs)
}

// dropIdleThreads erases the threads of the given graphs whose runs all ended before t, and returns those runs.
func (c *Client) dropIdleThreads(ctx context.Context, t time.Time, covers func(graph string) bool) (dropped []wire.Run, err error) {
	idle, err := c.store().IdleThreads(ctx, t)
	for _, thread := range idle {
		if !covers(thread.Graph) {
			continue
		}
		if runs, failure := c.store().DropThread(ctx, thread); failure == nil {
			dropped = append(dropped, runs...)
		} else if !errors.Is(failure, store.ErrInUse) && !errors.Is(failure, store.ErrForkOpen) {
			return dropped, failure
		}
	}
	return dropped, err
}

// checkAlone refuses a run that is part of a thread, since later messages hold copies of its content.
func (c *Client) checkAlone(ctx context.Context, runs []wire.Run) error {
	for _, r := range runs {
		if t, err := c.store().ThreadOf(ctx, r.Key); err == nil {
			return fmt.Errorf("%w: %s is a message of the thread %q, which is erased only whole: use weir forget --thread %s", ErrState, r.ID, t.Name, t.Key)
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}
