package activities

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// maxBases bounds the rows of earlier messages that are read to spell a thread's next request.
const maxBases = 200

// requests are those that one task has sent to models.
type requests struct {
	usage []wire.Usage
	// last is the row of the latest.
	last string
}

// charge counts what one reply has used, and returns that.
func (w *work) charge(m spec.Model, reply llm.Reply) wire.Usage {
	u := wire.Usage{Model: m.Name, Input: max(reply.InputTokens, 0), Output: max(reply.OutputTokens, 0)}
	u.Cached, u.Reasoning = min(max(reply.CachedTokens, 0), u.Input), min(max(reply.ReasoningTokens, 0), u.Output)
	if p := m.Price; p != nil {
		u.Priced = true
		u.Cost = (float64(u.Input-u.Cached)*p.Input + float64(u.Cached)*cmp.Or(p.CachedInput, p.Input) + float64(u.Output)*p.Output) / 1e6
	}
	if u.Input+u.Output > 0 {
		w.asked.usage = wire.AddUsage(w.asked.usage, u)
	}
	return u
}

// withRequests adds to a task's result all that it has asked of models.
func (w *work) withRequests(r wire.Result) wire.Result {
	for _, u := range w.asked.usage {
		r.Tokens.Input, r.Tokens.Output = r.Tokens.Input+u.Input, r.Tokens.Output+u.Output
	}
	if w.Engine > 0 {
		r.Usage, r.Request = append(r.Usage, w.asked.usage...), cmp.Or(w.asked.last, r.Request)
	}
	w.asked = requests{}
	return r
}

// An exchanged request is one that has been answered, or has failed.
type exchanged struct {
	purpose wire.Purpose
	request llm.Request
	reply   llm.Reply
	// label is that of both.
	label security.Taint
}

// records reports whether a request that ended as r is kept for the record. One that met a rate limit is sent again without end.
func (w *work) records(r wire.Result) bool {
	return w.Engine > 0 && (r.Failure == nil || r.Failure.Kind != wire.Unavailable && r.Failure.Kind != wire.NotAttempted)
}

// saveAside records a request that is no turn of a conversation.
func (w *work) saveAside(ctx context.Context, e exchanged) {
	turn := store.Turn{Messages: slices.Clone(e.request.Messages[1:])}
	shown := len(turn.Messages)
	if e.reply.Message.Role != "" {
		turn.Messages = append(turn.Messages, e.reply.Message)
	}
	w.saveRequest(ctx, e, turn, shown, nil)
}

// saveRequest stores a turn, of whose messages so many were shown, with its request. It returns the row.
func (w *work) saveRequest(ctx context.Context, e exchanged, turn store.Turn, shown int, past transcript) string {
	if w.Engine == 0 {
		return w.save(&store.Blob{Turn: &turn})
	}
	r := &store.Request{Purpose: e.purpose, Model: e.reply.Model, Took: e.reply.Took, Context: e.label, Before: w.asked.last, Shown: shown, Flaw: e.reply.Flaw}
	if e.reply.Answer != e.reply.Message.Content {
		r.Answer = e.reply.Answer
	}
	instructions, tools := e.request.Messages[0].Content, make([]string, len(e.request.Tools))
	for i, tool := range e.request.Tools {
		tools[i] = tool.Name
	}
	if earlier := past.lastInstructed(); earlier.Instructions != instructions || !slices.Equal(earlier.Tools, tools) {
		r.Instructions, r.Tools = instructions, tools
	}
	if e.reply.Body != nil {
		var versions [][]text.Edit
		r.Base, versions = w.base(ctx, turn.Previous, past)
		r.Edits = text.Diff(text.Patch(versions), string(e.reply.Body))
	}
	turn.Request = r
	w.asked.last = w.save(&store.Blob{Turn: &turn})
	return w.asked.last
}

// lastInstructed returns the latest request that has its instructions with it, or an empty one.
func (t transcript) lastInstructed() *store.Request {
	for _, turn := range slices.Backward(t) {
		if turn.Request != nil && turn.Request.Instructions != "" {
			return turn.Request
		}
	}
	return &store.Request{}
}

// base returns the request that a new one has most in common with, and its versions:
// that of the previous turn or, in a thread, the agent's last in the previous message.
func (w *work) base(ctx context.Context, previous string, past transcript) (store.RowRef, [][]text.Edit) {
	at := store.RowRef{Run: w.RunKey, ID: previous}
	if previous == "" && len(past) > 0 {
		at = past[len(past)-1].CopiedFrom
	}
	versions := store.Versions(at, func(ref store.RowRef) *store.Turn {
		blob, err := w.cachedBlob(ctx, ref.Run, ref.ID)
		if !errors.Is(err, store.ErrNotFound) { // Without a base, the request is stored whole.
			w.fail(err)
		}
		return blob.Turn
	})
	if versions == nil || previous == "" && len(versions) >= maxBases {
		return store.RowRef{}, nil
	}
	return at, versions
}
