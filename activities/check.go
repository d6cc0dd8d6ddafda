package activities

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

// check runs a tool's check, and puts its answer in prepared. It reports whether
// the auth service is down, in which case there is none.
func (w *work) check(ctx context.Context, tool *spec.Tool, args json.RawMessage, label security.Taint, prepared *wire.Prepared) (down bool) {
	inv := &invocation{tool: tool}
	verdict, err := guarded(inv.Context(ctx), judgementTimeout, func(ctx context.Context) (spec.Verdict, error) { return tool.Check.Run(ctx, args) })
	w.fail(ctx.Err()) // A worker that is stopping has not heard the check's answer.
	at := security.Hop{Node: w.Node, Tool: tool.Name}
	reason := security.Text(verdict.Reason, label.Join(security.Source(inv.quotable(), at)))
	switch prepared.Check = verdict.Answer; {
	case errors.Is(err, token.ErrUnavailable):
		return true
	case err != nil:
		prepared.Check, reason = security.CheckDeny, security.Text("the check failed: "+err.Error(), reason.Taint().Join(untrusted(at)))
	case verdict.Answer != security.CheckAllow && verdict.Answer != security.CheckAsk:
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
	return false
}
