package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

// check runs a tool's check, and puts its answer in prepared. The verdict says who is to
// be asked. If the auth service is down, there is no answer.
func (w *work) check(ctx context.Context, inv *invocation, args json.RawMessage, prepared *wire.Prepared) (_ spec.Verdict, down bool) {
	tool, label, check := inv.tool, inv.label, w.checkOf(ctx, inv.tool)
	if tool.ReadsCalls {
		label = label.Join(w.earlierCalls(ctx, inv, args, prepared))
	}
	verdict, err := guarded(inv.Context(ctx), judgementTimeout, func(ctx context.Context) (spec.Verdict, error) { return check.Run(ctx, args) })
	w.fail(ctx.Err()) // A worker that is stopping has not heard the check's answer.
	if invalid := (spec.Approvers{}).Join(verdict.Approvers).Check(); invalid != nil {
		verdict.Approvers, err = nil, invalid // The role may be made of data, which must stay out of history.
	}
	at := security.Hop{Node: w.Node, Tool: tool.Name}
	reason := security.Text(verdict.Reason, label.Join(security.Source(w.quotable(ctx, inv), at)))
	switch prepared.Check = verdict.Answer; {
	case errors.Is(err, token.ErrUnavailable):
		return spec.Verdict{}, true
	case err != nil:
		prepared.Check, reason = security.CheckDeny, security.Text("the check failed: "+err.Error(), reason.Taint().Join(untrusted(at)))
	case !slices.Contains([]security.Verdict{security.CheckAllow, security.CheckAsk, security.CheckAbstain}, verdict.Answer):
		prepared.Check = security.CheckDeny
	}
	if prepared.Check != security.CheckAllow && reason.String() != "" {
		prepared.Reason = new(w.keep(reason))
	}
	// A person's yes answers the question that was put to them, and no other.
	if earlier := w.Prepare.Earlier; earlier != nil && prepared.Check == security.CheckAsk {
		asked := ""
		if earlier.Reason != nil {
			asked = w.value(ctx, *earlier.Reason).String()
		}
		prepared.Changed = prepared.Changed || earlier.Check != security.CheckAsk || asked != reason.String()
	}
	return verdict, false
}

// earlierCalls gives a check the calls of its tool that have been cleared, and
// returns their taint. It also stores this call as the next in that chain, which
// the workflow takes up if it clears the call.
func (w *work) earlierCalls(ctx context.Context, inv *invocation, args json.RawMessage, prepared *wire.Prepared) (read security.Taint) {
	p := w.Prepare
	inv.Earlier = []json.RawMessage{}
	for row := p.Cleared; row != ""; {
		link := cmp.Or(w.blob(ctx, row).Cleared, &store.Cleared{})
		if row = link.Previous; link.Call != p.Call { // A call that is tried again is not earlier than itself.
			inv.Earlier, read = append(inv.Earlier, link.Args.JSON()), read.Join(link.Args.Taint())
		}
	}
	slices.Reverse(inv.Earlier)
	if read.Label().Integrity() == security.Untrusted {
		// The tool has had those calls already, so only their integrity is the gate's concern.
		prepared.Taints[spec.EarlierCalls] = untrusted(security.Hop{Node: w.Node, Tool: inv.tool.Name})
		prepared.Bound = append(prepared.Bound, spec.EarlierCalls)
	}
	this := &store.Cleared{Previous: p.Cleared, Call: p.Call, Args: security.NewValue(args, inv.label)}
	prepared.Seen, prepared.Link = p.Cleared, w.save(&store.Blob{Cleared: this})
	return read
}
