package activities

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// mayHaveArrived reports whether an attempt left it open that an A2A agent has a task for the call.
func mayHaveArrived(r wire.Result) bool {
	return r.Failure != nil && !r.Unsent && (r.Failure.Kind == wire.Unknown || r.Failure.Kind == wire.Unavailable)
}

// startTask has an A2A agent begin a task. An agent need not recognise a repeat,
// so every attempt but the first looks for the task before it sends anything.
func (w *work) startTask(ctx context.Context, inv *invocation, args json.RawMessage) wire.Result {
	name, agent := inv.tool.Name, inv.tool.Peer.Remote
	if w.Call.Depth >= spec.MaxCallDepth {
		return failure(wire.Limit, "%s was not called: agents may call each other only %d deep", name, spec.MaxCallDepth)
	}
	bounded, cancel := context.WithTimeout(ctx, inv.tool.Timeout)
	defer cancel()
	if !inv.first || w.Call.Round > 0 {
		switch id, err := agent.Find(bounded, inv.ID); {
		case id != "":
			return w.taskResult(ctx, inv, spec.RemoteTask{ID: id})
		case inv.first || inv.tool.Idempotent: // Nothing was sent, or a person or the author allows a repeat.
		case err != nil:
			return w.remoteFailure(ctx, inv, err)
		default:
			return failure(wire.Unknown, "%s shows no task for a message that may have reached it, so whether it had its effect is unknown", name)
		}
	}
	task, err := agent.Send(bounded, spec.RemoteMessage{Call: inv.ID, Arguments: args, Label: inv.label.Label(), Depth: w.Call.Depth + 1})
	if err != nil {
		return w.remoteFailure(ctx, inv, err)
	}
	return w.taskResult(ctx, inv, task)
}

// awaitTask cancels an A2A agent's task, or looks at it once.
func (w *work) awaitTask(ctx context.Context, inv *invocation) wire.Result {
	id, ask := w.value(ctx, wire.Handle{Ref: w.Call.Callee.Task}).String(), inv.tool.Peer.Remote.Get
	if w.fault != nil {
		return wire.Result{}
	} else if w.Call.Cancel {
		ask = inv.tool.Peer.Remote.Cancel
	}
	bounded, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	task, err := ask(bounded, id)
	if w.fail(ctx.Err()); err != nil {
		return w.remoteFailure(ctx, inv, err)
	}
	r := w.taskResult(ctx, inv, task)
	if r.Callee != nil && *r.Callee == *w.Call.Callee && !w.Call.Cancel && w.PeerWaits != nil {
		w.fail(wire.ErrCalleeOpen) // Temporal does the waiting.
	}
	return r
}

func (w *work) taskResult(ctx context.Context, inv *invocation, task spec.RemoteTask) wire.Result {
	if task.Label != nil {
		inv.ReportLabel(*task.Label)
	}
	switch {
	case task.Failure != "":
		return w.detailed(failure(wire.Permanent, "the task of %s %s", inv.tool.Name, task.Failure), task.Detail, w.agentsWords(ctx, inv))
	case task.Output != nil && task.Withheld:
		return failure(wire.Unknown, "the answer of %s is above the clearance of the credentials with which it is called", inv.tool.Name)
	case task.Output != nil:
		return w.result(ctx, inv, task.Output)
	}
	callee := wire.Callee{Status: wire.Running}
	if task.Paused {
		callee.Status = wire.Waiting
	}
	if known := w.Call.Callee; known != nil {
		callee.Task = known.Task
	} else {
		callee.Task = w.save(&store.Blob{Value: new(security.Text(task.ID, w.agentsWords(ctx, inv)))})
	}
	return wire.Result{Callee: &callee}
}

// agentsWords returns the taint of all that an A2A agent says but its answer.
func (w *work) agentsWords(ctx context.Context, inv *invocation) security.Taint {
	at := security.Hop{Node: w.Node, Tool: inv.tool.Name}
	return security.Source(w.quotable(ctx, inv), at).Join(untrusted(at)).Join(inv.label.Through(at))
}

// remoteFailure sorts the error of a request to an A2A agent.
func (w *work) remoteFailure(ctx context.Context, inv *invocation, err error) wire.Result {
	e, _ := errors.AsType[*spec.RemoteError](err)
	if e.Cause != nil && w.fault == nil { // A wrong address or an untrusted certificate shows nowhere else.
		w.Logger.WarnContext(ctx, "an A2A agent "+e.Reason, "graph", w.Graph.Name, "tool", inv.tool.Name, "error", e.Cause)
	}
	r := failure(wire.Unknown, "%s %s", inv.tool.Name, e.Reason)
	switch f := r.Failure; {
	case e.Temporary:
		f.Kind, f.RetryAfter = wire.Unavailable, e.RetryAfter
		if e.Untouched {
			return w.unsent(inv, r)
		}
		return r
	case w.Call.Callee != nil:
		f.Kind = wire.Stuck
	case !e.Untouched || !inv.first:
		f.Message += ", so whether it had its effect is unknown"
	case e.Invalid:
		f.Kind = wire.Permanent
	default:
		f.Kind = wire.NotAttempted
	}
	return w.detailed(r, e.Detail, w.agentsWords(ctx, inv))
}
