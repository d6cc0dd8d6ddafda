package a2aapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/text"
)

func invalid(format string, args ...any) error {
	return a2a.NewError(a2a.ErrInvalidParams, fmt.Sprintf(format, args...))
}

// content is what a message holds: its text parts joined, and its data part if it has one.
type content struct {
	text   string
	data   json.RawMessage
	labels []string
}

// read validates a message. Nothing in it that it could be meant to say is passed over.
func (c *call) read(r *a2a.SendMessageRequest) (got content, err error) {
	m, config := r.Message, cmp.Or(r.Config, &a2a.SendMessageConfig{})
	switch {
	case m == nil || m.ID == "" || m.Role != a2a.MessageRoleUser || len(m.Parts) == 0 || slices.Contains(m.Parts, nil):
		return got, invalid("a message needs a messageId, the role ROLE_USER and at least one part")
	case config.PushConfig != nil:
		return got, errNoPush
	}
	var exact struct {
		Metadata map[string]json.RawMessage
		Message  struct {
			Metadata map[string]json.RawMessage
			Parts    []struct{ Data json.RawMessage }
		}
	}
	_ = json.Unmarshal(c.params, &exact) // The SDK has decoded the same.
	var texts []string
	for i, part := range m.Parts {
		switch part.Content.(type) {
		case a2a.Text:
			texts = append(texts, part.Text())
			continue
		case a2a.Data:
			if got.data == nil && i < len(exact.Message.Parts) {
				got.data = exact.Message.Parts[i].Data
				continue
			}
		}
		return got, a2a.NewError(a2a.ErrUnsupportedContentType, "a message may have text and one data part, and no file")
	}
	if got.text = strings.Join(texts, "\n"); got.data != nil && texts != nil {
		var fields map[string]json.RawMessage
		if json.Unmarshal(got.data, &fields) != nil || fields == nil || fields["text"] != nil {
			return got, invalid(`text beside a data part becomes its field "text", so the data must be an object without one`)
		}
		fields["text"], _ = text.Marshal(got.text) // Neither this nor the object can fail.
		got.data, _ = text.Marshal(fields)
	}
	for _, metadata := range []map[string]json.RawMessage{exact.Metadata, exact.Message.Metadata} {
		if labels, sent := metadata[wire.LabelsExtension]; sent {
			got.labels = append(got.labels, string(labels))
		}
	}
	return got, checkHistory(config.HistoryLength)
}

// deliver starts a run with a message, or replies to the one that it names.
func (c *call) deliver(ctx context.Context, r *a2a.SendMessageRequest) (w *watch, err error) {
	got, err := c.read(r)
	if err != nil {
		return nil, err
	}
	m := r.Message
	if m.TaskID != "" {
		return c.reply(ctx, m, got)
	}
	if got.data == nil {
		if got.data, err = c.gateway.Graph.InputOfText(got.text); err != nil {
			return nil, a2a.NewError(a2a.ErrUnsupportedContentType, "this agent takes no text; send one data part, which fits the schema in its card")
		}
	}
	// A repeat must be given the same context, or it would be another request.
	thread := cmp.Or(m.ContextID, "a2a-"+wire.Digest(m.ID)[:24])
	id, err := c.gateway.Start(ctx, c.caller, gateway.Request{Input: got.data, Key: wire.Digest("a2a", thread, m.ID), Labels: got.labels, Thread: thread})
	return &watch{call: c, id: id}, err
}

// reply answers a run's question, or decides the approval that the message names.
func (c *call) reply(ctx context.Context, m *a2a.Message, got content) (*watch, error) {
	w, err := c.watchFromNow(ctx, m.TaskID)
	if err != nil {
		return nil, err
	}
	run, err := w.read(ctx)
	switch {
	case err != nil:
		return nil, err
	case m.ContextID != "" && m.ContextID != contextOf(run):
		return nil, invalid("the task is not in this context")
	case got.data != nil:
		return nil, a2a.NewError(a2a.ErrUnsupportedContentType, "a reply is text")
	case got.labels != nil:
		return nil, invalid("a reply cannot carry labels, since it is labelled as the graph declares its input; send it without")
	}
	verb, named, _ := strings.Cut(strings.TrimSpace(got.text), " ")
	decides := verb == "approve" || verb == "deny"
	if decides { // A decision that comes late must not be taken for the answer to the next question.
		a, err := c.gateway.Approval(ctx, c.caller, named)
		if _, refused := errors.AsType[*problem.Problem](err); err != nil && !refused {
			return nil, err
		}
		decides = a.Run == run.ID
	}
	var open string
	if question := questionOf(run); decides {
		open = named
	} else if question != nil {
		open = question.ID
	}
	switch first, err := c.gateway.RepliesTo(ctx, c.caller, w.id, m.ID, open); {
	case err != nil || first != open: // It is a repeat, and has had its effect.
		return w, err
	case decides:
		w.replied = open
		_, err = c.gateway.Decide(ctx, c.caller, open, gateway.Decision{Run: w.id, Approve: verb == "approve"})
		return w, err
	case open != "":
		w.replied = open
		return w, c.gateway.Answer(ctx, c.caller, w.id, open, got.text)
	case taskOf(run).Status.State == a2a.TaskStateInputRequired:
		return nil, invalid(`the task waits for a decision; reply "approve ID" or "deny ID", with the id that its status gives`)
	}
	return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "the task has asked you nothing, or has ended; to go on in its context, send a message with only its contextId")
}
