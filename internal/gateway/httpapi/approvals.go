package httpapi

import (
	"fmt"
	"net/http"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/security/token"
)

func (a api) approvals(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	query, page, err := listQuery(r, "status", "run", "after")
	if err != nil {
		return err
	}
	status := query.Get("status")
	if status != "" && status != "pending" && status != "decided" {
		return problem.New(http.StatusBadRequest, "status is pending or decided")
	}
	list, err := a.Approvals(r.Context(), caller, gateway.ApprovalFilter{Run: query.Get("run"), Decided: status == "decided", After: query.Get("after"), Limit: page.Limit})
	if err == nil {
		WriteJSON(w, http.StatusOK, list)
	}
	return err
}

func (a api) approval(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	approval, err := a.Approval(r.Context(), caller, r.PathValue("approval"))
	if err == nil {
		WriteJSON(w, http.StatusOK, approval)
	}
	return err
}

func (a api) decide(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	var sent struct {
		Approve *bool  `json:"approve"`
		Note    string `json:"note"`
		Reason  string `json:"reason"`
	}
	const form = `the body is an object with "approve", which is true or false, and perhaps "note" and "reason"`
	if err := spec.DecodeStrictly(gateway.Body(r), &sent); err != nil {
		return problem.New(http.StatusUnprocessableEntity, fmt.Sprintf("%s: %.300s", form, err))
	} else if sent.Approve == nil {
		return problem.New(http.StatusUnprocessableEntity, form)
	}
	approval, err := a.Decide(r.Context(), caller, r.PathValue("approval"), gateway.Decision{Approve: *sent.Approve, Note: sent.Note, Reason: sent.Reason})
	if err != nil {
		return err
	}
	status := http.StatusOK
	if approval.Status == wire.Pending {
		status = http.StatusAccepted
	}
	WriteJSON(w, status, approval)
	return nil
}

func (a api) confirm(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
	var sent struct {
		ID      string `json:"id"`
		Approve *bool  `json:"approve"`
	}
	if spec.DecodeStrictly(gateway.Body(r), &sent) != nil || sent.Approve == nil || sent.ID == "" {
		return problem.New(http.StatusUnprocessableEntity, `the body is an object with the approval's "id", and "approve", which is true or false`)
	}
	if _, err := a.Decide(r.Context(), caller, sent.ID, gateway.Decision{Run: r.PathValue("id"), Approve: *sent.Approve}); err != nil {
		return err
	}
	return a.answer(r.Context(), w, caller, r.PathValue("id"), waitFor(r, defaultWait), wire.Running)
}
