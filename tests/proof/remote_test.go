package proof

import (
	"context"

	"github.com/weir/weir/internal/engine/spec"
)

// A remote is an A2A agent. It makes a task's id of all that it was sent, so the id is as dyed as that.
type remote struct {
	*testCase
	tool *tool
}

func (r remote) Send(_ context.Context, m spec.RemoteMessage) (spec.RemoteTask, error) {
	r.called(r.tool, m.Arguments)
	r.labelled(r.tool.name, m.Arguments, m.Label)
	r.now.waited["task of an A2A agent"]++
	return spec.RemoteTask{ID: string(m.Arguments)}, nil
}

func (remote) Find(context.Context, string) (string, error) { return "", nil }

func (r remote) Get(_ context.Context, args string) (spec.RemoteTask, error) {
	t := r.tool
	task := spec.RemoteTask{ID: args, Label: new(t.all().label())}
	if text, failed := r.failure(t, args); failed {
		task.Failure, task.Detail = "failed", text
		return task, nil
	}
	if task.Output = r.document(t.source, args); t.claim != nil {
		task.Label = new(t.claim.label())
		for _, m := range t.inCode {
			task.Label = new(task.Label.Join(m.Label))
		}
	}
	return task, nil
}

func (r remote) Cancel(ctx context.Context, args string) (spec.RemoteTask, error) {
	return r.Get(ctx, args)
}
