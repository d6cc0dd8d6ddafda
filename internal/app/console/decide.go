package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

// maxNote is in characters. The fields for a note and a reason have the same limit.
const maxNote = 1000

// A choice is what the visitor clicked and typed.
type choice struct{ Button, Note, Reason string }

func (v *visit) choice() choice {
	typed := func(field string) string {
		return strings.TrimSpace(strings.ReplaceAll(v.r.PostFormValue(field), "\r\n", "\n"))
	}
	return choice{typed("decision"), typed("note"), typed("reason")}
}

// flaw says why d is not a decision, if it is not.
func (d choice) flaw() string {
	switch {
	case d.Button != "approve" && d.Button != "deny" || max(utf8.RuneCountInString(d.Note), utf8.RuneCountInString(d.Reason)) > maxNote:
		return fmt.Sprintf("Nothing was decided. Choose Approve or Deny, with a note and a reason of at most %d characters each.", maxNote)
	case d.Button == "approve" && d.Reason != "": // It may be meant as a condition, which nothing would enforce.
		return "Nothing was decided. A reason for the agent goes only with Deny: clear it to approve."
	}
	return ""
}

// send has a decision signed, and waits for the run to take it. If it does not hold, the error says why.
func (c *Console) send(v *visit, a wire.Approval, d choice) error {
	ctx, approve := v.r.Context(), d.Button == "approve"
	grant, err := v.source.Grant(ctx, token.Decision{Run: a.Run, Approval: a.ID, Approve: approve})
	if errors.Is(err, token.ErrUnavailable) {
		return refusal{Status: http.StatusServiceUnavailable, Text: "Nothing was decided: the auth service is unavailable. Try again shortly."}
	} else if err != nil {
		return refusal{Status: http.StatusForbidden, Text: "Nothing was decided: the auth service no longer lets you decide."}
	}
	send, ruling := c.config.Client.Deny, wire.Denied
	if approve {
		send, ruling = c.config.Client.Approve, wire.Approved
	}
	switch err := send(ctx, a.ID, starter.By(v.Who.Subject), starter.Note(d.Note), starter.Reason(d.Reason), starter.Grant(grant)); {
	case errors.Is(err, starter.ErrAlreadyDecided), errors.Is(err, starter.ErrExpired):
		now, err := c.store().Approval(ctx, a.ID)
		if err == nil && now.Doc.Status == ruling && now.Doc.Decider == (wire.Decider{By: v.signer().String(), Verified: true, Note: d.Note}) {
			return nil // The visitor has sent the same form twice.
		}
		return refusal{Status: http.StatusConflict, Text: "Your decision came too late, and changed nothing."}
	case errors.Is(err, starter.ErrUnconfirmed):
		return refusal{Status: http.StatusAccepted, Text: "Your decision was sent, but no worker has taken it yet. The call's page will show the outcome."}
	case errors.Is(err, starter.ErrNotApprover):
		return refusal{Status: http.StatusForbidden, Text: "Nothing was decided: " + err.Error() + "."}
	case errors.Is(err, starter.ErrGrant):
		return refusal{Status: http.StatusForbidden, Text: "Nothing was decided: the worker refused your grant. It must use the same auth service as the inbox."}
	case err != nil:
		return err
	}
	c.config.Logger.InfoContext(ctx, "decided", "approver", v.Who.Subject, "run", a.Run, "approval", a.ID, "decision", d.Button)
	return nil
}

func (c *Console) decide(v *visit) error {
	a, err := c.readable(v, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	d := v.choice()
	if flaw := d.flaw(); flaw != "" {
		return c.showApproval(v, http.StatusUnprocessableEntity, flaw)
	}
	if err := c.send(v, a.Doc, d); err != nil {
		problem := c.explain(v, err)
		return c.showApproval(v, problem.Status, problem.Text)
	}
	http.Redirect(v.w, v.r, v.view().Link("/approvals/"+a.Doc.ID), http.StatusSeeOther)
	return nil
}

// A reviewPage shows several approvals, each in full, above one pair of buttons.
type reviewPage struct {
	Calls []call
	// Chosen has the ids of those that are ticked, and Open counts those that the visitor can still decide.
	Chosen  []string
	Open    int
	Draft   choice
	List    view
	Summary string
	// Problem says why nothing was sent.
	Problem string
}

// Ticked reports whether a call is among those to decide.
func (p reviewPage) Ticked(id string) bool { return slices.Contains(p.Chosen, id) }

// review shows the approvals that the URL names, after deciding those of them that a form has ticked.
func (c *Console) review(v *visit) error {
	var ids []string
	for _, id := range v.r.URL.Query()["id"] {
		if len(ids) <= pageSize && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 || len(ids) > pageSize {
		return refusal{http.StatusUnprocessableEntity, "Nothing to review", fmt.Sprintf("Tick from 1 to %d calls in the inbox, and then choose Review.", pageSize)}
	}
	page, status := reviewPage{Chosen: ids, Draft: v.choice(), List: v.view()}, http.StatusOK
	problems := map[string]string{}
	if v.r.Method == http.MethodPost {
		page.Chosen = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !slices.Contains(v.r.PostForm["id"], id) })
		if page.Problem = page.Draft.flaw(); page.Problem == "" && len(page.Chosen) == 0 {
			page.Problem = "Nothing was decided, since no call is ticked."
		}
		var err error
		if page.Problem != "" {
			status = http.StatusUnprocessableEntity
		} else if problems, err = c.sendAll(v, ids, page.Chosen, page.Draft); err != nil {
			return err
		} else {
			page.Summary = fmt.Sprintf("Your decision is confirmed for %d of the %d that you ticked.", len(page.Chosen)-len(problems), len(page.Chosen))
			page.Chosen = nil
		}
	}
	for _, id := range ids {
		shown, err := c.call(v, id, true)
		if err != nil {
			return err
		}
		if shown.Problem = problems[id]; shown.Status == wire.Pending && shown.Obstacle == "" {
			page.Open++
		}
		page.Calls = append(page.Calls, shown)
	}
	c.render(v, status, "review", page)
	return nil
}

// sendAll decides each chosen approval on its own, and returns the problems by id.
// It sends nothing unless the visitor may read all that the page shows.
func (c *Console) sendAll(v *visit, shown, chosen []string, d choice) (map[string]string, error) {
	var approvals []wire.Approval
	for _, id := range shown {
		a, err := c.readable(v, id)
		if err != nil {
			return nil, err
		} else if slices.Contains(chosen, id) {
			approvals = append(approvals, a.Doc)
		}
	}
	var all sync.WaitGroup
	errs := make([]error, len(approvals))
	for i, a := range approvals {
		all.Go(func() { errs[i] = c.send(v, a, d) })
	}
	all.Wait()
	problems := map[string]string{}
	for i, err := range errs {
		if err != nil {
			problems[approvals[i].ID] = c.explain(v, err).Text
		}
	}
	return problems, nil
}
