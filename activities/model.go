package activities

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// maxUnusable is how many unusable replies in a row a model may give before it is no longer asked.
const maxUnusable = 4

// timeFor returns how long a model may take over one reply.
func (w *work) timeFor(p spec.Provider) time.Duration {
	m, _ := w.modelFor(p)
	timeout := cmp.Or(m.Timeout, spec.DefaultModelTimeout)
	if w.Engine == 0 { // The first release's activities have no more time than this.
		return min(timeout, spec.DefaultModelTimeout)
	}
	return timeout
}

// ask asks a model once, and gives it no more than the time that is left.
// The model has been sent data labelled t. The request is recorded, unless it is a turn.
func (w *work) ask(ctx context.Context, purpose wire.Purpose, p spec.Provider, request llm.Request, left time.Duration, t security.Taint) (llm.Reply, wire.Result) {
	if reply, r, reused := w.reuseReply(ctx); reused {
		return reply, r
	}
	m, ok := w.modelFor(p)
	if !ok {
		return llm.Reply{}, failure(wire.NotAttempted, "this worker has no model for %s", w.Node)
	}
	traced, endSpan := w.traceRequest(ctx, purpose, m)
	bounded, cancel := context.WithTimeout(traced, left)
	defer cancel()
	reply, err := llm.Complete(bounded, m, request)
	w.fail(ctx.Err())

	var r wire.Result
	if e, failed := errors.AsType[*llm.Error](err); failed {
		r = w.detailed(failure(failureKind(e), "%s: %v", w.Node, e), e.Detail, t.Join(untrusted(security.Hop{Node: w.Node})))
		r.Failure.RetryAfter = e.Wait().Round(time.Millisecond)
	}
	endSpan(w.charge(m, reply), r.Failure)
	if purpose != wire.ForTurn && w.records(r) {
		w.saveAside(ctx, exchanged{purpose, request, reply, t})
	}
	return reply, r
}

func failureKind(e *llm.Error) wire.FailureKind {
	switch {
	case e.Kind == llm.RateLimit:
		return wire.Unavailable
	case e.Retry:
		return wire.Transient
	case e.Kind.Stalls():
		return wire.Stuck
	}
	return wire.Permanent
}

// reject tells the model why its reply is of no use or, after too many such
// replies, fails. A failure in r is the provider's report of that reply.
func (p *prompt) reject(r wire.Result, t transcript, why string) wire.Result {
	if t.rejections()+1 < maxUnusable {
		r.Failure = nil
		p.Messages = append(p.Messages, rejection(why))
	} else {
		said := r.Failure
		r.Failure = failure(wire.Permanent, "the model of %s gave %d unusable replies in a row: use another model, or make its task or its answer simpler", p.Node, maxUnusable).Failure
		if said != nil {
			r.Failure.Detail = said.Detail
		} else {
			r = p.detailed(r, "the last was not accepted: "+why, r.Turned.Context)
		}
	}
	return r
}

func rejection(why string) wire.Message {
	return wire.Message{Role: wire.UserRole, Content: "Your answer was not accepted: " + why + ". Answer again."}
}

// rejections counts the turns before the last that end in a rejected reply, back to one that does not.
func (t transcript) rejections() (n int) {
	for _, turn := range slices.Backward(t[:len(t)-1]) {
		if turn.Earlier || turn.Messages[len(turn.Messages)-1].Role != wire.UserRole {
			break
		}
		n++
	}
	return n
}

func (t transcript) hasMessage(matches func(wire.Message) bool) bool {
	return slices.ContainsFunc(t, func(turn *store.Turn) bool { return slices.ContainsFunc(turn.Messages, matches) })
}

// newWarning returns the first of some warnings that no turn of the transcript has given.
func (t transcript) newWarning(warnings []string) string {
	for _, warning := range warnings {
		if !t.hasMessage(func(m wire.Message) bool { return m.Warning == warning }) {
			return warning
		}
	}
	return ""
}

func (w *work) warn(ctx context.Context, warning string) {
	if warning != "" {
		w.Logger.WarnContext(ctx, warning, "graph", w.Graph.Name, "key", w.RunKey, "node", w.Node)
	}
}
