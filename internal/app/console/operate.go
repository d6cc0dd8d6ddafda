package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
)

// operates reports whether the visitor may resume and cancel a run with the given label.
func (v *visit) operates(l security.Label) bool {
	return v.Who.HasScope(gateway.ResumeScope) && v.cleared(l)
}

// operate resumes one stalled step of a run, or cancels the run.
func (c *Console) operate(v *visit) error {
	ctx, client, d := wire.WithSubject(v.r.Context(), v.signer().String()), c.config.Client, v.choice()
	run, err := client.Run(ctx, v.r.PathValue("id"))
	if err != nil {
		return err
	} else if !v.operates(run.Label) {
		return refusal{http.StatusForbidden, "Nothing was changed", fmt.Sprintf(
			"To resume or cancel this run, you need the scope %s and clearance for %s data.", gateway.ResumeScope, run.Label.Confidentiality())}
	}
	switch stall := v.r.PostFormValue("stall"); {
	case d.Button == "cancel":
		err = client.CancelWith(ctx, run.Key, starter.Cancellation{Note: d.Note})
	case d.Button != "retry" && d.Button != "fail":
		err = fmt.Errorf("%w: choose what to do with the run", starter.ErrInvalid)
	case len(run.Stalls) == 0 || stall == "": // Resume would go on to a called run, whose label may be higher.
		err = fmt.Errorf("%w: that step is no longer stalled", starter.ErrState)
	default:
		err = client.Resume(ctx, run.Key, starter.Resumption{Stall: stall, Failed: d.Button == "fail", Note: d.Note})
	}
	switch {
	case errors.Is(err, starter.ErrUnconfirmed):
		return refusal{http.StatusAccepted, "Sent", "No worker has taken it yet. It will apply when one is running."}
	case errors.Is(err, starter.ErrState), errors.Is(err, starter.ErrInvalid):
		return refusal{http.StatusConflict, "Nothing was changed", err.Error()}
	case err != nil:
		return err
	}
	c.config.Logger.InfoContext(ctx, "operated", "operator", v.Who.Subject, "run", run.ID, "action", d.Button)
	back := cmp.Or(v.r.PostFormValue("page"), run.Key) // A called run is also resumed from its caller's page.
	http.Redirect(v.w, v.r, runPath(back), http.StatusSeeOther)
	return nil
}
