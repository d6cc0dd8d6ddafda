package a2aapi

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
)

// A watch follows one task for one request.
type watch struct {
	*call
	id string
	// past is where the run's stream was when the request came.
	past wire.StreamID
	// replied is the question or approval that the request has dealt with, which a worker may be yet to take.
	replied string
	// task is as it was last read.
	task *a2a.Task
}

func (c *call) watchFromNow(ctx context.Context, id a2a.TaskID) (*watch, error) {
	if id == "" {
		return nil, errNoID
	}
	past, err := c.gateway.Latest(ctx, c.caller, string(id))
	return &watch{call: c, id: string(id), past: past}, err
}

func (w *watch) read(ctx context.Context) (wire.Answer, error) {
	run, err := w.gateway.Read(ctx, w.caller, w.id, 0, "")
	run.Waits = slices.DeleteFunc(run.Waits, func(open wire.OpenWait) bool { return open.ID == w.replied })
	for i, a := range run.Approvals {
		run.Approvals[i].Yours = a.Yours && a.ID != w.replied // A second person may have to agree.
	}
	return run, err
}

// follow yields the task and then its changes, until it ends or is in one of the given states.
func (w *watch) follow(ctx context.Context, until ...a2a.TaskState) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		err := w.relay(ctx, func(e a2a.Event) bool {
			state := w.task.Status.State
			return yield(e, nil) && !state.Terminal() && !slices.Contains(until, state)
		})
		// A token that expires, or a server that stops, only cuts the stream.
		if err != nil && (w.task == nil || ctx.Err() == nil && !errors.Is(err, context.DeadlineExceeded)) {
			yield(nil, w.translate(ctx, err))
		}
	}
}

// relay sends events for as long as send returns true. The run's stream holds its
// text, and says when to read the run again for its questions and approvals.
func (w *watch) relay(ctx context.Context, send func(a2a.Event) bool) error {
	run, err := w.read(ctx)
	if err != nil {
		return err
	}
	if w.task = taskOf(run); !send(w.task) {
		return nil
	}
	events, err := w.gateway.Events(ctx, w.caller, w.id, wire.StreamID{})
	if err != nil {
		return err
	}
	d := drafts{replies: map[string]*draft{}}
	for e, err := range events {
		if err != nil {
			return err
		}
		if at, _ := wire.ParseStreamID(e.ID); slices.Compare(at[:], w.past[:]) <= 0 { // The gateway wrote it.
			d.note(e)
			continue
		}
		switch {
		case e.Type == wire.StreamText || e.Type == wire.StreamWithdraw:
			if update := d.update(w.task, e); update != nil && !send(update) {
				return nil
			}
		case e.Type == wire.StreamEnd:
			end := taskOf(*e.Run)
			if last := d.finish(end); last == nil || send(last) {
				w.task = end
				send(statusOf(end))
			}
			return nil
		case e.Type == wire.StreamStatus || run.Status != wire.Running || run.Queued:
			if e.Status == wire.Running { // So every stream tells this, however far the run has come since.
				run = wire.Answer{ID: run.ID, Thread: run.Thread, Status: e.Status, Label: run.Label}
			} else if run, err = w.read(ctx); err != nil {
				return err
			}
			if now := taskOf(run); !run.Status.Closed() && !sameStatus(now.Status, w.task.Status) {
				if w.task = now; !send(statusOf(now)) {
					return nil
				}
			}
		}
	}
	return nil
}

func statusOf(task *a2a.Task) *a2a.TaskStatusUpdateEvent {
	return &a2a.TaskStatusUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Status: task.Status, Metadata: task.Metadata}
}

func sameStatus(a, b a2a.TaskStatus) bool {
	return a.State == b.State && (a.Message == b.Message || a.Message != nil && b.Message != nil && a.Message.ID == b.Message.ID)
}

// drafts streams agents' replies into the task's one artifact. Each reply replaces the
// one before, and the output replaces the last, so a client that applies the updates ends with the task's own.
type drafts struct {
	replies map[string]*draft
	// shown names the reply that the client's artifact holds.
	shown string
}

type draft struct {
	text   strings.Builder
	labels wire.Labelled
}

// note keeps a piece of a reply.
func (d *drafts) note(e gateway.Event) {
	if e.Type != wire.StreamText {
		return
	}
	if d.replies[e.Message] == nil {
		d.replies[e.Message] = new(draft)
	}
	reply := d.replies[e.Message]
	reply.text.WriteString(e.Text)
	reply.labels = wire.Labelled{Label: reply.labels.Label.Join(e.Label), Withheld: reply.labels.Withheld || e.Withheld}
}

// update returns what a piece of a reply, or its withdrawal, does to the artifact. That may be nil.
func (d *drafts) update(task *a2a.Task, e gateway.Event) *a2a.TaskArtifactUpdateEvent {
	update := &a2a.TaskArtifactUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Artifact: blank()}
	switch d.note(e); {
	case e.Type == wire.StreamText:
		reply, piece := d.replies[e.Message], e.Text
		if update.Append = d.shown == e.Message; !update.Append {
			d.shown, piece = e.Message, reply.text.String()
		}
		update.Artifact = artifactOf(a2a.NewTextPart(piece), reply.labels)
	case d.shown != e.Message:
		return nil
	}
	return update
}

// finish returns the update that leaves the artifact as the ended task has it, or nil if there never was one.
func (d *drafts) finish(task *a2a.Task) *a2a.TaskArtifactUpdateEvent {
	update := &a2a.TaskArtifactUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Artifact: blank(), LastChunk: true}
	if len(task.Artifacts) > 0 {
		update.Artifact = task.Artifacts[0]
	} else if d.shown == "" {
		return nil
	}
	return update
}

// blank takes a draft back, since A2A cannot remove an artifact.
func blank() *a2a.Artifact { return artifactOf(a2a.NewTextPart(""), wire.Labelled{}) }
