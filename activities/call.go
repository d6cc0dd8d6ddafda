package activities

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

// An invocation is a call with its arguments loaded.
type invocation struct {
	spec.Invocation
	tool *spec.Tool
	args map[string]security.Value
	// label is the call label: the context combined with the arguments.
	label security.Taint
	// first says that no earlier attempt at this task got as far.
	first bool
	// input is the run's, if the tool names readers.
	input security.Value
}

func (inv *invocation) setFacts(facts map[string]security.Value) {
	inv.Facts = map[string]json.RawMessage{}
	for name, v := range facts {
		if !strings.HasPrefix(name, spec.OwnerFact) || v.Taint().Label().Integrity() == security.Trusted {
			inv.Facts[name] = v.JSON()
		}
	}
}

// quotable returns the label of an error or a check's reason, which may quote any part of what the tool reads.
func (w *work) quotable(ctx context.Context, inv *invocation) security.Label {
	label, marks := inv.Labels(inv.tool)
	for _, m := range slices.Concat(marks, inv.tool.Marks) {
		label = label.Join(m.Label)
	}
	return w.restrictText(ctx, label, inv.tool.Readers, inv.input)
}

// call runs a tool that the gate has let through.
func (w *work) call(ctx context.Context) wire.Result {
	c := w.Call
	inv := &invocation{tool: w.tool(ctx, c.Tool), args: map[string]security.Value{}, label: w.Label}
	inv.ID = c.ID
	for _, name := range sortedKeys(c.Args) {
		inv.args[name] = w.value(ctx, c.Args[name])
		inv.label = inv.label.Join(c.Args[name].Taint())
	}
	facts := map[string]security.Value{}
	for _, name := range sortedKeys(c.Facts) {
		facts[name], inv.label = w.value(ctx, c.Facts[name]), inv.label.Join(c.Facts[name].Taint())
	}
	if inv.setFacts(facts); c.Input != nil {
		inv.input = w.value(ctx, *c.Input)
	}
	plain := inv.tool != nil && c.Supplied == "" && c.Arrived == nil && c.Undo == nil && c.Callee == nil
	if plain && inv.tool.Version == c.Version {
		w.streamCall(ctx)
	}
	if plain && !inv.tool.Fast && inv.tool.Version == c.Version && w.fault == nil {
		return w.claimed(ctx, inv)
	}
	switch w.record(ctx); {
	case w.fault != nil:
		return wire.Result{}
	case c.Arrived != nil:
		return w.receive(ctx, inv)
	case c.Supplied != "":
		return w.useSupplied(ctx, inv)
	case inv.tool == nil && c.Undo == nil:
		return w.removed(ctx)
	case c.Undo != nil:
		return w.undo(ctx, inv)
	case c.Callee != nil || inv.tool.Version == c.Version:
		return w.invoke(ctx, inv)
	}
	// The declaration has changed. The old decision still covers a call that was begun under it.
	if _, err := w.Store.Claimed(ctx, w.RunKey, c.ID); err == nil {
		return w.claimed(ctx, inv)
	} else if !errors.Is(err, store.ErrNotFound) {
		w.fail(err)
	}
	return failure(wire.Stale, "%s has changed", c.Tool)
}

// removed answers for a tool that a deploy took away, perhaps in mid-call.
func (w *work) removed(ctx context.Context) wire.Result {
	if _, err := w.Store.Claimed(ctx, w.RunKey, w.Call.ID); errors.Is(err, store.ErrNotFound) {
		return missingTool(w.Call.Tool)
	}
	return w.earlier(ctx)
}

// claimed writes the journal and the claim, then has the effect.
func (w *work) claimed(ctx context.Context, inv *invocation) wire.Result {
	c := w.Call
	// From here the call is seen through, also if Temporal has given this attempt
	// up. Should the next come to this worker, it waits for the same result.
	ctx = context.WithoutCancel(ctx)
	r, err, _ := w.effects.Do(fmt.Sprint(c.ID, " ", c.Round), func() (any, error) {
		won, err := w.Store.Claim(ctx, w.RunKey, w.Journal, c.ID, c.Round)
		switch {
		case err != nil:
			return wire.Result{}, err
		case !won && !inv.tool.Idempotent:
			if r := w.earlier(ctx); inv.tool.Peer == nil || !mayHaveArrived(r) || w.fault != nil {
				return r, w.fault
			} // An A2A agent can be asked what became of the earlier attempt.
		case !inv.tool.Idempotent && w.Witness != nil:
			w.Witness.Tell(ctx)
		}
		inv.first = won
		r := w.withRequests(w.invoke(ctx, inv))
		switch {
		case w.fault != nil:
		case !inv.tool.Idempotent:
			w.settle(ctx, r)
		case len(w.rows) > 0:
			w.fail(w.Store.Record(ctx, w.RunKey, nil, w.rows...))
		}
		w.rows = nil
		return r, w.fault
	})
	w.fail(err)
	result, _ := r.(wire.Result)
	return result
}

// settle saves the result of an effect that cannot be repeated, however long the store takes.
func (w *work) settle(ctx context.Context, r wire.Result) {
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, 5*time.Second) {
		err := w.Store.Settle(ctx, w.RunKey, w.Call.ID, w.Call.Round, r, w.rows)
		if err == nil {
			return
		}
		w.Logger.WarnContext(ctx, "a tool's result is waiting for the store", "graph", w.Graph.Name, "key", w.RunKey, "tool", w.Call.Tool, "error", err)
		select {
		case <-time.After(wait):
		case <-w.Stopping(ctx):
			w.fail(err)
			return
		}
	}
}

// earlier returns the result of a call that an earlier attempt claimed.
func (w *work) earlier(ctx context.Context) wire.Result {
	saved, err := w.Store.Claimed(ctx, w.RunKey, w.Call.ID)
	if w.fail(err); saved != nil {
		return *saved
	}
	return failure(wire.Unknown, "%s was interrupted and is not safe to repeat, so whether it had its effect is unknown", w.Call.Tool)
}

func (w *work) invoke(ctx context.Context, inv *invocation) wire.Result {
	tool := inv.tool
	args, problem := fit(tool, inv.args)
	remote := tool.Peer != nil && tool.Peer.A2A
	switch callee := w.Call.Callee; {
	case remote && tool.Peer.Remote == nil:
		return failure(wire.NotAttempted, "%s was not attempted, since the graph was loaded offline", tool.Name)
	case remote && callee != nil && callee.Task != "":
		return w.awaitTask(ctx, inv)
	case tool.Peer != nil && !remote && callee != nil && callee.Task == "":
		return w.awaitPeer(ctx, inv)
	case problem != "" || w.Call.Callee != nil || tool.Wait != nil || tool.Agent != nil:
		return failure(wire.NotAttempted, "%s was not attempted, since the call no longer fits it: %s", tool.Name, problem)
	case remote:
		return w.startTask(ctx, inv, args)
	case tool.Peer != nil:
		return w.startPeer(ctx, inv, args)
	case tool.Name == spec.QuarantineTool:
		return w.quarantine(ctx, inv)
	}
	data, err := guarded(inv.Context(ctx), tool.Timeout, func(ctx context.Context) (json.RawMessage, error) { return tool.Run(ctx, args) })
	if w.fail(ctx.Err()); err != nil {
		return w.toolError(ctx, inv, tool.Name, err)
	}
	return w.result(ctx, inv, data)
}

func (w *work) undo(ctx context.Context, inv *invocation) wire.Result {
	what := "the compensation of " + w.Call.Tool
	if inv.tool == nil || inv.tool.Compensate == nil {
		return missingTool(what)
	}
	args, result := security.Object(spreadOthers(inv.tool, inv.args), security.Taint{}), w.value(ctx, *w.Call.Undo)
	if w.fault != nil {
		return wire.Result{}
	}
	inv.label = result.Taint() // It includes the call label.
	_, err := guarded(inv.Context(context.WithoutCancel(ctx)), inv.tool.Timeout, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, inv.tool.Compensate(ctx, args.JSON(), result.JSON())
	})
	if err != nil {
		return w.toolError(ctx, inv, what, err)
	}
	return wire.Result{}
}

// useSupplied makes the result that a person supplied the call's own.
func (w *work) useSupplied(ctx context.Context, inv *invocation) wire.Result {
	if inv.tool == nil { // Nothing says what its results are, so they are the worst.
		inv.tool = &spec.Tool{Name: w.Call.Tool, Source: security.NewLabel(security.Untrusted, security.UserIdentity)}
	}
	data := w.supplied(ctx, w.Call.Supplied)
	if data == nil {
		return failure(wire.Unknown, "the result given for %s is not in the store; give it with weir resume --result", inv.tool.Name)
	}
	if inv.tool.Output != nil {
		if _, err := inv.tool.Output.Fit(data); err != nil {
			return failure(wire.Unknown, "the result given for %s does not fit it: %s", inv.tool.Name, spec.Redact(err))
		}
	}
	return w.result(ctx, inv, data)
}

// supplied returns what a person or a caller stored for a signal, or nil if there is no such row.
func (w *work) supplied(ctx context.Context, id string) json.RawMessage {
	blob, _, err := w.Store.Get(ctx, w.RunKey, id)
	if err == nil {
		return blob.Supplied
	}
	if !errors.Is(err, store.ErrNotFound) {
		w.fail(err)
	}
	return nil
}

// toolError sorts a tool's error, and keeps its text as a labelled value.
func (w *work) toolError(ctx context.Context, inv *invocation, what string, err error) wire.Result {
	if refused, ok := errors.AsType[*spec.NotAttemptedError](err); ok {
		return failure(wire.NotAttempted, "%s was not attempted, since %s", what, refused.Reason)
	}
	repeatable := inv.tool.Idempotent || w.Call.Undo != nil
	r := failure(wire.Transient, "%s failed", what)
	if _, ok := errors.AsType[*spec.UnknownOutcomeError](err); ok && !repeatable {
		r = failure(wire.Unknown, "%s did not finish and is not safe to repeat, so whether it had its effect is unknown", what)
	} else if errors.Is(err, token.ErrUnavailable) && repeatable {
		return authDown()
	} else if _, ok := errors.AsType[*spec.PermanentError](err); ok {
		r.Failure.Kind = wire.Permanent
	}

	source := w.quotable(ctx, inv)
	integrity, text := security.Untrusted, err.Error()
	if vouched, ok := errors.AsType[*spec.VouchedError](err); ok {
		integrity, text = security.Trusted, vouched.Error() // Not what was wrapped around it.
	}
	at := security.Hop{Node: w.Node, Tool: inv.tool.Name}
	return w.detailed(r, text, security.Source(source.Secrecy().Join(security.NewLabel(integrity, security.Public)), at).Join(inv.label.Through(at)))
}
