package activities

import (
	"context"
	"errors"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

// verify checks a decision's grant, and that its approver is cleared for all that
// the approval shows. With no verifier it names no approver, and no fault.
func (w *work) verify(ctx context.Context) wire.Result {
	if w.Verifier == nil && w.StandInSigner == nil {
		return wire.Result{}
	}
	approver, err := w.signer(ctx, w.Verify.Decision)
	if errors.Is(err, token.ErrUnavailable) {
		w.fail(err)
	}
	if err != nil {
		return failure(wire.Refused, "the grant is not valid for this decision")
	}
	r := wire.Result{Approver: approver.Subject}
	if !security.Cleared(approver.Clearance, w.Label.Label()) {
		r = failure(wire.Refused, "it needs clearance for %s data", w.Label.Label().Confidentiality())
	}
	r.Signer = &wire.Signer{Subject: approver.Subject, Name: approver.Name, Roles: approver.Roles}
	return r
}

// signer returns whom a decision's grant names.
func (w *work) signer(ctx context.Context, d wire.Decision) (token.Caller, error) {
	if w.Verifier == nil {
		return w.StandInSigner(d.Grant), nil
	}
	decision := token.Decision{Run: w.Verify.ID, Approval: d.ID, Approve: *d.Approve, Graph: w.Graph.Name, Confirmation: w.Verify.Confirmation}
	approver, err := w.Verifier.VerifyGrant(ctx, d.Grant, decision)
	if errors.Is(err, jwt.ErrTokenExpired) && w.Signalled != nil {
		// It may have come in time, and then have waited for a worker.
		var at time.Time
		at, err = w.Signalled(ctx, d.Grant)
		w.fail(err)
		approver, err = w.Verifier.VerifyGrantAt(ctx, d.Grant, decision, at)
	}
	return approver, err
}
