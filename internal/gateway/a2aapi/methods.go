package a2aapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
)

const (
	// cancelWait is how long a cancel waits for the run to compensate and end.
	cancelWait = 10 * time.Second
	// defaultPage is the specification's.
	defaultPage = 50
)

var (
	errNoID   = invalid("give the id of a task")
	errNoPush = a2a.NewError(a2a.ErrPushNotificationNotSupported, "push notifications are not sent; subscribe to the task")
)

// checkHistory validates a limit that every task meets, since none has a history.
func checkHistory(length *int) error {
	if length != nil && *length < 0 {
		return invalid("historyLength cannot be negative")
	}
	return nil
}

func refused(err error) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) { yield(nil, err) }
}

func (c *call) SendMessage(ctx context.Context, r *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	w, err := c.deliver(ctx, r)
	if err != nil {
		return nil, c.translate(ctx, err)
	}
	for _, err := range w.follow(ctx, a2a.TaskStateInputRequired, a2a.TaskStateAuthRequired) {
		if err != nil {
			return nil, err
		} else if r.Config != nil && r.Config.ReturnImmediately {
			break
		}
	}
	return w.task, nil
}

func (c *call) SendStreamingMessage(ctx context.Context, r *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	w, err := c.deliver(ctx, r)
	if err != nil {
		return refused(c.translate(ctx, err))
	}
	return w.follow(ctx, a2a.TaskStateInputRequired)
}

func (c *call) SubscribeToTask(ctx context.Context, r *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	task, err := c.GetTask(ctx, &a2a.GetTaskRequest{ID: r.ID})
	if err != nil {
		return refused(err)
	} else if task.Status.State.Terminal() {
		return refused(a2a.NewError(a2a.ErrUnsupportedOperation, "the task has ended; get it instead"))
	}
	w, err := c.watchFromNow(ctx, r.ID)
	if err != nil {
		return refused(c.translate(ctx, err))
	}
	return w.follow(ctx)
}

func (c *call) GetTask(ctx context.Context, r *a2a.GetTaskRequest) (*a2a.Task, error) {
	if err := checkHistory(r.HistoryLength); err != nil || r.ID == "" {
		return nil, cmp.Or(err, errNoID)
	}
	run, err := c.gateway.Read(ctx, c.caller, string(r.ID), 0, "")
	return taskOf(run), c.translate(ctx, err)
}

func (c *call) CancelTask(ctx context.Context, r *a2a.CancelTaskRequest) (*a2a.Task, error) {
	if r.ID == "" {
		return nil, errNoID
	}
	var run wire.Answer
	err := c.gateway.Cancel(ctx, c.caller, string(r.ID), "")
	for end := time.Now().Add(cancelWait); err == nil && !run.Status.Closed() && time.Now().Before(end); err = cmp.Or(err, ctx.Err()) {
		run, err = c.gateway.Read(ctx, c.caller, string(r.ID), time.Until(end), run.Status)
	}
	if err == nil && run.Status.Closed() && run.Status != wire.Cancelled {
		err = a2a.NewError(a2a.ErrTaskNotCancelable, "the task has already ended as "+string(run.Status))
	}
	return taskOf(run), c.translate(ctx, err)
}

// statuses gives those that a run can have while its task is in some state.
var statuses = map[a2a.TaskState][]wire.Status{
	a2a.TaskStateCompleted: {wire.Completed}, a2a.TaskStateFailed: {wire.Failed}, a2a.TaskStateCanceled: {wire.Cancelled},
	a2a.TaskStateSubmitted: {wire.Running}, a2a.TaskStateWorking: {wire.Running, wire.Waiting, wire.Stalled},
	a2a.TaskStateInputRequired: {wire.Waiting, wire.Stalled}, a2a.TaskStateAuthRequired: {wire.Waiting, wire.Stalled},
}

func (c *call) ListTasks(ctx context.Context, r *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	filter := gateway.RunFilter{Status: statuses[r.Status], Thread: r.ContextID, ByUpdate: true, After: r.PageToken, Limit: cmp.Or(r.PageSize, defaultPage)}
	if r.StatusTimestampAfter != nil {
		filter.UpdatedSince = *r.StatusTimestampAfter
	}
	var sent struct{ Status string } // The SDK reads a state that it does not know as none.
	if json.Unmarshal(c.params, &sent) == nil && sent.Status != "" && sent.Status != r.Status.String() {
		return nil, invalid("%.40q is no state of a task", sent.Status)
	}
	runs, err := c.gateway.Runs(ctx, c.caller, filter)
	if err = cmp.Or(checkHistory(r.HistoryLength), err); err != nil {
		return nil, c.translate(ctx, err)
	}
	list := &a2a.ListTasksResponse{Tasks: []*a2a.Task{}, PageSize: filter.Limit}
	if r.Status == a2a.TaskStateRejected { // A message that is refused makes no task.
		return list, nil
	}
	list.TotalSize, list.NextPageToken = runs.Total, runs.Next
	for _, run := range runs.Runs {
		task := taskOf(run)
		if r.IncludeArtifacts && run.Status == wire.Completed {
			if whole, err := c.GetTask(ctx, &a2a.GetTaskRequest{ID: task.ID}); err == nil {
				task = whole
			} else if !errors.Is(err, a2a.ErrTaskNotFound) { // Its output may have been erased.
				return nil, err
			}
		}
		if r.Status == a2a.TaskStateUnspecified || r.Status == task.Status.State {
			list.Tasks = append(list.Tasks, task)
		} else {
			list.TotalSize--
		}
	}
	return list, nil
}

func (*call) GetExtendedAgentCard(context.Context, *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "there is only the public card")
}

func (*call) CreateTaskPushConfig(context.Context, *a2a.PushConfig) (*a2a.PushConfig, error) {
	return nil, errNoPush
}

func (*call) GetTaskPushConfig(context.Context, *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return nil, errNoPush
}

func (*call) ListTaskPushConfigs(context.Context, *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return nil, errNoPush
}

func (*call) DeleteTaskPushConfig(context.Context, *a2a.DeleteTaskPushConfigRequest) error {
	return errNoPush
}
