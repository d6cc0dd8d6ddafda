package activities

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// This file feeds an original's replies and results to today's graph. In a fork
// they keep their labels. In a replay, which only asks what the gate would say and
// can have no effect, they are labelled as today's graph would label them.

// raisedRow names the row with the labels that a tool's code gave to the result of a call.
func raisedRow(call string) string { return "raised " + call }

// unrecorded stops a replay where it leaves its original's way.
func unrecorded() *wire.Failure {
	return failure(wire.NotAttempted, "the stored run has no such step").Failure
}

// showAsRecorded puts in the prompt what the original's model was shown, word for
// word, since its reply refers to that. It returns the turns before, and the request that is reused, if any.
func (p *prompt) showAsRecorded(ctx context.Context, past transcript) (transcript, *record.Request) {
	if p.Original == "" {
		return past, nil
	}
	if first := p.original(ctx).ends[p.Original].Turn(); first != nil && first.Turn.Recalled != nil {
		p.Recalled = first.Turn.Recalled // A fork is in no thread, but remembers what its original did.
		past = p.recalled(ctx, p.Recalled)
		for _, turn := range past {
			p.reader.Context = p.reader.Context.Join(turn.Context)
		}
	}
	was := p.reused(ctx).Turn()
	if was == nil {
		return past, nil
	}
	if p.Messages = slices.Clone(was.Turn.Messages[:was.Turn.Request.Shown]); p.Replay != nil {
		p.Variables = p.relabel(was.Turn.Variables)
	} else {
		p.Variables, p.reader.Context = was.Turn.Variables, p.reader.Context.Join(was.Context)
	}
	return past, was
}

// recordedRequest returns what a fork's own record needs of a request that it does not send.
func recordedRequest(was *record.Request) llm.Request {
	for was.Instructions == "" && was.Previous != nil {
		was = was.Previous
	}
	request := llm.Request{Messages: []wire.Message{{Role: wire.SystemRole, Content: was.Instructions}}}
	for _, name := range was.Tools {
		request.Tools = append(request.Tools, llm.Function{Name: name})
	}
	return request
}

// relabel returns the original's variables with the labels of what the prompt hides
// today. What it hides and the original's model read raises the context instead.
func (p *prompt) relabel(recorded map[string]store.Variable) map[string]store.Variable {
	now, left := map[string]store.Variable{}, slices.Collect(maps.Values(p.Variables))
	for _, sameLabel := range []bool{true, false} {
		for id, was := range recorded {
			i := slices.IndexFunc(left, func(v store.Variable) bool {
				return bytes.Equal(v.Value.JSON(), was.Value.JSON()) && (!sameLabel || v.Value.Taint().Label() == was.Value.Taint().Label())
			})
			if _, found := now[id]; !found && i >= 0 {
				now[id] = left[i]
				left = slices.Delete(left, i, i+1)
			}
		}
	}
	inside := make([]bool, len(left))
	for id, was := range recorded {
		if _, found := now[id]; found {
			continue
		}
		var parts security.Taint // Today only these parts of it are hidden, if any.
		for i, part := range left {
			if bytes.Contains(was.Value.JSON(), part.Value.JSON()) {
				parts, inside[i] = parts.Join(part.Value.Taint()), true
			}
		}
		now[id] = store.Variable{Value: security.NewValue(was.Value.JSON(), parts), Typed: was.Typed}
	}
	for i, read := range left {
		if !inside[i] {
			p.reader.Context = p.reader.Context.Join(read.Value.Taint())
		}
	}
	return now
}

// reuseReply returns what the original's model answered, if this request is one that it was sent.
func (w *work) reuseReply(ctx context.Context) (_ llm.Reply, r wire.Result, reused bool) {
	step := w.reused(ctx)
	if step == nil {
		return llm.Reply{}, wire.Result{Failure: unrecorded()}, w.Replay != nil || w.fault != nil
	}
	if n := len(step.Requests); n > 0 && step.Requests[n-1].Reply != nil && step.Requests[n-1].Purpose != wire.ForSummary {
		was := step.Requests[n-1]
		return llm.Reply{Message: *was.Reply, Answer: was.Answer, Flaw: was.Flaw, Model: was.Model}, wire.Result{Reused: true}, true
	}
	f := w.reuseFailure(cmp.Or(step.Failure, unrecorded()), security.Taint{})
	if f.Kind != wire.Limit && f.Kind != wire.NotAttempted {
		f.Kind = wire.Permanent // The original tried no more.
	}
	return llm.Reply{}, wire.Result{Failure: f, Reused: true}, true
}

func (w *work) reuseFailure(was *wire.Failure, t security.Taint) *wire.Failure {
	f := *was
	if f.Kind == wire.Refused { // An approver's words are trusted, whatever they are about.
		t = security.Source(t.Label().Secrecy(), security.Hop{Node: w.Node})
	}
	if f.Detail != nil {
		f.Detail = new(w.keep(f.Detail.Value.Raise(t)))
	}
	return &f
}

// checkOf returns a tool's check or, for a call that a fork reuses or a graph that
// has no code, one that answers as it did in the original.
func (w *work) checkOf(ctx context.Context, tool *spec.Tool) spec.Check {
	step := w.reused(ctx)
	if tool.Check.Run != nil && (step == nil || w.Replay != nil) {
		return *tool.Check
	}
	answer := security.CheckAbstain
	if step != nil && step.Check != security.NoCheck {
		answer = step.Check
	}
	return spec.Check{Run: func(context.Context, json.RawMessage) (spec.Verdict, error) { return spec.Verdict{Answer: answer}, nil }}
}

// reuseCall adds to a prepared call how it ended in the original, or else whether it could
// repeat an effect. It fails if the original's result is the answer to other arguments.
func (w *work) reuseCall(ctx context.Context, inv *invocation, prepared *wire.Prepared) *wire.Failure {
	if w.Original == "" || inv.tool.Name == spec.InspectTool { // All that it does is done by the next turn.
		return nil
	}
	step := w.reused(ctx)
	switch {
	case step == nil && w.Replay != nil:
		prepared.Reuse = &wire.Reuse{Failure: unrecorded(), Cleared: prepared.Agent, Judged: true}
		return nil
	case step == nil:
		prepared.Repeats = w.repeats(ctx, inv.tool)
		prepared.Permitting = prepared.Permitting && !prepared.Repeats
		return nil
	case w.Replay == nil && step.Args != nil && !maps.EqualFunc(step.Args, inv.args, sameJSON):
		return failure(wire.NotAttempted, "%s was not attempted, since today's graph gives it other arguments than the original did at step %d: fork there, or earlier",
			inv.tool.Name, step.Seq).Failure
	}
	o, label := w.original(ctx), inv.label.Through(security.Hop{Node: w.Node, Tool: inv.tool.Name})
	reuse := &wire.Reuse{Rules: step.Rules, Cleared: step.Cleared, Undone: step.Result != nil && o.undone[step.Tool], Judged: w.Replay != nil}
	prepared.Reuse, prepared.Permitting = reuse, prepared.Permitting && reuse.Judged
	if step.Failure != nil || step.Result == nil {
		reuse.Failure = w.reuseFailure(cmp.Or(step.Failure, unrecorded()), label)
	}
	if step.Result == nil {
		return nil
	}
	raised := o.Row(raisedRow(step.Call))
	if w.Replay == nil {
		if reuse.Value = new(w.keep(step.Result.Raise(label))); raised != nil {
			w.saveAs(raisedRow(w.Prepare.Call), raised)
		}
		return nil
	}
	call := &invocation{tool: inv.tool, args: inv.args, label: inv.label, input: inv.input}
	if raised != nil {
		call.Raise(*raised.Raised)
	}
	reuse.Value = w.result(ctx, call, step.Result.JSON()).Value
	return nil
}
