package inproc

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
)

// A Delivery is what becomes of the result of a task that has run to its end, a local one included.
type Delivery int

// The deliveries. In all but the first, the result is lost.
const (
	Arrives Delivery = iota // The run gets it.
	Retried                 // The same worker gets the task again.
	Moved                   // A new worker, with an empty cache, gets the task again.
	Dropped                 // The run is told that the task was lost, and starts it anew.
)

// Repeatable reports whether a second attempt at a task may run the user's code or ask a model again.
func (r *Run) Repeatable(task wire.Task) bool {
	if task.Call == nil || task.Call.Undo != nil {
		return true
	}
	tool := r.env.Graph.Tools[task.Call.Tool]
	return tool == nil || tool.Idempotent
}

// deliver attempts a task until its result arrives, or returns nil if it is dropped.
func (r *Run) deliver(ctx context.Context, s *started) (*wire.Result, error) {
	if s.direct != nil {
		result, err := r.do(ctx, *s.direct)
		return &result, err
	}
	for {
		var task wire.Task
		if err := decode(s.task, &task); err != nil {
			return nil, err
		}
		delivery, see := Arrives, r.Observe
		if r.Deliver != nil {
			delivery = r.Deliver(task)
		}
		returned, err := r.do(ctx, task)
		if err != nil {
			return nil, err
		}
		var result wire.Result
		if err := decode(encode(returned), &result); err != nil {
			return nil, err
		}
		if delivery != Arrives {
			see = r.Lost
		}
		if see != nil {
			see(task, result)
		}
		switch delivery {
		case Arrives:
			return &result, nil
		case Dropped:
			return nil, nil
		case Moved:
			r.Deploy(r.env)
		case Retried:
		}
	}
}

// encoded is a task or a result on its way, or the reason that it has no JSON.
type encoded struct {
	data []byte
	err  error
}

func encode[T wire.Task | wire.Result](v T) encoded {
	data, err := json.Marshal(v)
	return encoded{data, err}
}

func decode[T wire.Task | wire.Result](e encoded, into *T) error {
	if e.err == nil {
		e.err = text.Unmarshal(e.data, into)
	}
	if e.err != nil {
		return fmt.Errorf("a %T does not survive its JSON: %w", into, e.err)
	}
	return nil
}
