package spec

import (
	"context"
	"encoding/json"
	"time"

	"github.com/weir/weir/security"
)

// A Remote is somebody else's agent, which has one task for each call. Each error is a [*RemoteError].
type Remote interface {
	// Send asks for a task. An agent may take a repeat for a new request.
	Send(ctx context.Context, m RemoteMessage) (RemoteTask, error)
	// Find returns the id of the task that was sent for a call, or "" if the agent shows none.
	Find(ctx context.Context, call string) (task string, err error)
	Get(ctx context.Context, task string) (RemoteTask, error)
	Cancel(ctx context.Context, task string) (RemoteTask, error)
}

// A RemoteMessage is a call that the gate has let through.
type RemoteMessage struct {
	Call      string
	Arguments json.RawMessage
	Label     security.Label
	// Depth counts the graphs in the chain of calls, up to the one called.
	Depth int
}

// A RemoteTask is how far an agent has come. With neither Output nor Failure, it goes on.
type RemoteTask struct {
	ID string
	// Paused says that it waits for somebody's authorisation.
	Paused bool
	Output json.RawMessage
	// Failure says in Weir's words how it ended, as in "was rejected". Detail is in the agent's.
	Failure, Detail string
	// Label is what the agent says of its answer, if it does. Withheld says that it left a part out.
	Label    *security.Label
	Withheld bool
}

// A RemoteError is a request to an agent that gave no task.
type RemoteError struct {
	// Reason is in Weir's words, as in "cannot be reached". Detail is in the agent's.
	Reason, Detail string
	// Cause is for the worker's log. It holds nothing of a run's data.
	Cause error
	// Temporary says that a later request may succeed, after RetryAfter if that is known.
	Temporary  bool
	RetryAfter time.Duration
	// Untouched says that the agent did not act on it, and Invalid that the message was at fault.
	Untouched, Invalid bool
}

func (e *RemoteError) Error() string { return e.Reason }
