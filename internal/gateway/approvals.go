package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

var errNoApproval = problem.New(http.StatusNotFound, "there is no such approval")

// An ApprovalFilter selects among the graph's approvals. Its zero value selects the first page of those that are pending.
type ApprovalFilter struct {
	// Run is the id of their run.
	Run string
	// Decided selects those that are no longer pending instead.
	Decided bool
	// After is the Next of the page before.
	After string
	Limit int
}

// An ApprovalList is one page of approvals. Next is empty on the last.
type ApprovalList struct {
	Approvals []wire.OpenApproval `json:"approvals"`
	Next      string              `json:"next,omitempty"`
}

// Approvals lists, for an approver, those within its clearance, whoever started their runs.
// Pending ones come oldest first, and decided ones with the latest decision first.
func (g *Gateway) Approvals(ctx context.Context, caller token.Caller, f ApprovalFilter) (ApprovalList, error) {
	list := ApprovalList{Approvals: []wire.OpenApproval{}}
	if err := require(caller, token.ScopeDecide); err != nil {
		return list, err
	}
	size, err := pageSize(f.Limit)
	if err != nil {
		return list, err
	}
	q := store.ApprovalQuery{Graph: g.Graph.Name, Decided: f.Decided, After: f.After, Page: Page{Limit: MaxPage + 1}}
	if f.After != "" {
		if _, err := g.findApproval(ctx, caller, f.After); errors.Is(err, errNoApproval) {
			return list, errCursor
		} else if err != nil {
			return list, err
		}
	}
	if f.Run != "" {
		run, err := g.find(ctx, f.Run)
		if q.Run = run.Key; err != nil {
			return list, err
		}
	}
	for {
		rows, err := g.store.Approvals(ctx, q)
		if err != nil {
			return list, err
		}
		for _, row := range rows {
			if q.After = row.Doc.ID; !security.Cleared(caller.Clearance, row.Doc.Shown()) {
				continue
			} else if len(list.Approvals) == size {
				list.Next = list.Approvals[size-1].ID
				return list, nil
			}
			a, err := g.showApproval(ctx, caller, row.Doc)
			if err != nil {
				return list, err
			}
			list.Approvals = append(list.Approvals, a)
		}
		if len(rows) < q.Limit {
			return list, nil
		}
	}
}

// Approval returns one approval, pending or not.
func (g *Gateway) Approval(ctx context.Context, caller token.Caller, id string) (wire.OpenApproval, error) {
	a, err := g.findApproval(ctx, caller, id)
	if err != nil {
		return wire.OpenApproval{}, err
	}
	return g.showApproval(ctx, caller, a)
}

// findApproval returns an approval of this graph, if the caller is an approver or started its run, and is cleared for it.
func (g *Gateway) findApproval(ctx context.Context, caller token.Caller, id string) (wire.Approval, error) {
	row, err := g.store.Approval(ctx, id)
	a, approver := row.Doc, caller.HasScope(token.ScopeDecide)
	if err == nil && !approver {
		_, err = g.findOwn(ctx, caller, row.Key)
	}
	switch cleared := security.Cleared(caller.Clearance, a.Shown()); {
	case errors.Is(err, store.ErrNotFound), errors.Is(err, errNoRun), err == nil && (a.Graph != g.Graph.Name || !cleared && !approver):
		return wire.Approval{}, errNoApproval
	case err == nil && !cleared:
		return wire.Approval{}, problem.New(http.StatusForbidden, fmt.Sprintf("this call holds %s data, and the token is cleared for %s", a.Shown().Confidentiality(), caller.Clearance))
	}
	return a, err
}

// pending returns the pending approvals of the caller's run, as far as the caller is cleared for them.
func (g *Gateway) pending(ctx context.Context, caller token.Caller, run wire.Run) (all []wire.OpenApproval, err error) {
	if run.Status != wire.Waiting && run.Status != wire.Stalled {
		return nil, nil
	}
	rows, err := g.store.Pending(ctx, run.Key, Page{})
	for _, row := range rows {
		if security.Cleared(caller.Clearance, row.Doc.Shown()) {
			a, err := g.showApproval(ctx, caller, row.Doc)
			if err != nil {
				return nil, err
			}
			all = append(all, a)
		}
	}
	return all, err
}

// askedOf reports whether the caller is of those that an approval is put to. Whether its decision counts is for the run to say.
func askedOf(caller token.Caller, a wire.Approval) bool {
	if a.Approvers.Caller {
		return caller.Subject == a.Starter
	}
	return caller.HasScope(token.ScopeDecide)
}

// showApproval returns an approval that the caller is cleared for. The call is shown to whoever is
// asked. Only an approver sees its violations, which name the scanner's rules, and who has decided.
func (g *Gateway) showApproval(ctx context.Context, caller token.Caller, a wire.Approval) (wire.OpenApproval, error) {
	open := wire.OpenApproval{
		ID: a.ID, Run: a.Run, Call: a.Call, Node: a.Node, Tool: a.Tool, Status: a.Status, Label: a.Shown(),
		For: wire.ForApprover, Asked: a.Asked, Expires: a.Expires, Yours: askedOf(caller, a),
	}
	if a.Approvers.Caller {
		open.For = wire.ForCaller
	}
	approver := caller.HasScope(token.ScopeDecide)
	if !open.Yours && !approver {
		return open, nil
	}
	whole, err := g.client.Approval(ctx, a.ID)
	open.Arguments, open.Labels, open.Reason, open.Forgotten = whole.Arguments, whole.Labels, whole.Reason, whole.Forgotten
	if approver {
		open.Departure, open.Violations, open.Decider, open.Approvers = whole.Departure, a.Violations, a.Decider, a.Who()
		for _, v := range a.Votes {
			open.ApprovedBy = append(open.ApprovedBy, v.Decider)
		}
	}
	return open, err
}

// A Decision is a yes or a no to one approval.
type Decision struct {
	// Run, if it is given, must be the id of the approval's run, and that must be the caller's own.
	Run     string
	Approve bool
	// Note is for the audit log, and Reason for the agent whose call is denied.
	Note, Reason string
}

// Decide sends an approver's decision, or the yes or no of a run's caller that has been asked, and
// returns the approval as it then is. That is still pending if no worker has taken the decision
// yet, or a second person must agree. Repeating one's own decision is no error.
func (g *Gateway) Decide(ctx context.Context, caller token.Caller, id string, d Decision) (none wire.OpenApproval, err error) {
	if d.Run != "" {
		if _, err := g.findOwn(ctx, caller, d.Run); err != nil {
			return none, err
		}
	}
	a, err := g.findApproval(ctx, caller, id)
	switch {
	case err != nil:
		return none, err
	case d.Run != "" && d.Run != a.Run:
		return none, errNoApproval
	case !askedOf(caller, a) && !caller.HasScope(token.ScopeDecide):
		return none, problem.New(http.StatusForbidden, "this call waits for an approver, whose token needs the scope "+token.ScopeDecide)
	case a.Approvers.Caller && d.Reason != "":
		return none, problem.New(http.StatusUnprocessableEntity, "a run's caller says only yes or no, and gives the agent no reason")
	case d.Approve && d.Reason != "": // It may be meant as a condition, which nothing would enforce.
		return none, problem.New(http.StatusUnprocessableEntity, "a reason is told only to an agent whose call is denied; a remark for the audit log is a note")
	}
	if a.Status == wire.Pending {
		if err := g.send(ctx, caller, a, d); err != nil {
			return none, err
		}
		if a, err = g.findApproval(ctx, caller, id); err != nil {
			return none, err
		}
	}
	if !holds(a, caller, d.Approve) {
		return none, problem.New(http.StatusConflict, fmt.Sprintf("the decision changed nothing: this approval is already %s", a.Status))
	}
	return g.showApproval(ctx, caller, a)
}

// send has the auth service sign the caller's decision, and gives it to the run, which takes it or records why not.
func (g *Gateway) send(ctx context.Context, caller token.Caller, a wire.Approval, d Decision) error {
	bearer, _ := ctx.Value(bearerKey{}).(string)
	grant, err := g.Verifier.Grant(ctx, bearer, token.Decision{
		Run: a.Run, Approval: a.ID, Approve: d.Approve, Graph: a.Graph, Confirmation: !caller.HasScope(token.ScopeDecide),
	})
	if errors.Is(err, token.ErrUnavailable) {
		return err
	} else if err != nil {
		return problem.New(http.StatusForbidden, "nothing was decided: the auth service no longer lets this token decide")
	}
	decide := g.client.Deny
	if d.Approve {
		decide = g.client.Approve
	}
	switch err := decide(ctx, a.ID, starter.By(caller.Subject), starter.Note(d.Note), starter.Reason(d.Reason), starter.Grant(grant)); {
	case errors.Is(err, starter.ErrGrant), errors.Is(err, starter.ErrNotApprover):
		return problem.New(http.StatusForbidden, err.Error())
	case errors.Is(err, starter.ErrAlreadyDecided), errors.Is(err, starter.ErrExpired), errors.Is(err, starter.ErrUnconfirmed):
		return nil // The approval says what has become of it.
	default:
		return refusal(err)
	}
}

// holds reports whether an approval is still pending, or has ended as the caller decided it.
func holds(a wire.Approval, caller token.Caller, approve bool) bool {
	last := a.Decider.By == wire.Signer{Subject: caller.Subject, Name: caller.Name}.String()
	earlier := slices.ContainsFunc(a.Votes, func(v wire.Vote) bool { return v.Subject == caller.Subject })
	return a.Status == wire.Pending || approve && a.Status == wire.Approved && (last || earlier) || !approve && a.Status == wire.Denied && last
}
