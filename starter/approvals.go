package starter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// An Approval is a call that waits, or waited, for a person.
type Approval struct {
	ID    string `json:"id"`
	Run   string `json:"run"`
	Graph string `json:"graph"`
	Node  string `json:"node"`
	Tool  string `json:"tool"`
	// Label combines the labels of all that the approval shows.
	Label security.Label `json:"label"`
	// Arguments are exactly what the tool will get, and Labels has the label of each.
	Arguments  map[string]json.RawMessage `json:"arguments"`
	Labels     map[string]security.Label  `json:"argument_labels"`
	Violations []Violation                `json:"violations"`
	// Reason is why the tool's check asks, if it does.
	Reason string `json:"reason,omitempty"`
	// Departure says how the call departs from its agent's permits, if its tool takes any.
	Departure string `json:"departure,omitempty"`
	// Findings are the passages on the violations' paths that look like an attack.
	Findings []Finding `json:"findings,omitempty"`
	Asked    time.Time `json:"asked"`
	Expires  time.Time `json:"expires"`
	// Signed says that a decision needs a grant.
	Signed bool `json:"signed"`
	// Approvers says in words who may decide, if not anyone. They need all of Roles, and Needs of them must say yes.
	Approvers string   `json:"approvers,omitempty"`
	Roles     []string `json:"roles,omitempty"`
	Needs     int      `json:"needs,omitempty"`
	// ApprovedBy lists who has said yes, if it needs several.
	ApprovedBy []Decider `json:"approved_by,omitempty"`
	// Refusals are the latest decisions that were not taken. The audit log has all.
	Refusals []Refusal `json:"refusals,omitempty"`
	// Status is pending, approved, denied, expired or withdrawn.
	Status string `json:"status"`
	Decider
	// Decided is when it stopped being pending, if that was recorded.
	Decided time.Time `json:"decided,omitzero"`
	// Forgotten says that some of its content has been erased. An argument that is in Labels but not in Arguments has.
	Forgotten bool `json:"forgotten,omitempty"`
}

// A Refusal is a decision that a run did not take.
type Refusal struct {
	Decider
	Why  string    `json:"why"`
	Time time.Time `json:"time"`
}

// A Violation is a rule that a call breaks, and the way that its data took.
type Violation struct {
	security.Violation
	Explanation string `json:"explanation"`
	// Path runs from the source to the last step before the call.
	Path []security.Hop `json:"path,omitempty"`
}

// Approvals lists pending approvals, oldest first: all, or with a run's id those
// of that run and of the runs that it is waiting for.
func (c *Client) Approvals(ctx context.Context, run string, page Page) ([]Approval, error) {
	keys := []string{""}
	if run != "" {
		family, err := c.family(ctx, run)
		if err != nil {
			return nil, err
		}
		keys = nil
		for _, r := range family {
			keys = append(keys, r.Key)
		}
	}
	approvals := []Approval{}
	for _, key := range keys {
		rows, err := c.store().Pending(ctx, key, store.Page(page))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			a, err := c.resolveApproval(ctx, row)
			if err != nil {
				return nil, err
			}
			approvals = append(approvals, a)
		}
	}
	return approvals, nil
}

// family returns a run, then the runs in this store that it is waiting for.
func (c *Client) family(ctx context.Context, id string) ([]wire.Run, error) {
	first, err := c.record(ctx, id)
	if err != nil {
		return nil, err
	}
	family := []wire.Run{first}
	for i := 0; i < len(family) && len(family) < spec.MaxConcurrency*spec.MaxCallDepth; i++ {
		for _, callee := range family[i].Callees {
			if r, err := c.store().Run(ctx, callee.ID); err == nil {
				family = append(family, r)
			} else if !errors.Is(err, store.ErrNotFound) {
				return nil, err
			}
		}
	}
	return family, nil
}

// Approval returns one approval, pending or not.
func (c *Client) Approval(ctx context.Context, id string) (Approval, error) {
	row, err := c.approval(ctx, id)
	if err != nil {
		return Approval{}, err
	}
	return c.resolveApproval(ctx, row)
}

func (c *Client) approval(ctx context.Context, id string) (store.Keyed[wire.Approval], error) {
	row, err := c.store().Approval(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("approval %q: %w; weir approvals lists those that are pending", id, ErrNotFound)
	}
	return row, err
}

func (c *Client) resolveApproval(ctx context.Context, row store.Keyed[wire.Approval]) (Approval, error) {
	r, values := row.Doc, c.resolver(ctx, row.Key)
	a := Approval{
		ID: r.ID, Run: r.Run, Graph: r.Graph, Node: r.Node, Tool: r.Tool, Label: r.Shown(), Decided: r.Decided,
		Arguments: map[string]json.RawMessage{}, Labels: map[string]security.Label{}, Violations: []Violation{},
		Asked: r.Asked, Expires: r.Expires, Signed: r.Signed, Status: string(r.Status), Decider: Decider(r.Decider),
	}
	a.Approvers, a.Roles, a.Needs = r.Who(), r.Approvers.Roles, r.Needs
	for _, v := range r.Votes {
		a.ApprovedBy = append(a.ApprovedBy, Decider(v.Decider))
	}
	for _, refusal := range r.Refusals {
		a.Refusals = append(a.Refusals, Refusal{Decider(refusal.Decider), refusal.Why, refusal.Time})
	}
	for name, h := range r.Arguments {
		if v := values.get(h); !v.IsNull() {
			a.Arguments[name], a.Labels[name] = v.JSON(), h.Label()
		} else if values.forgotten && h.Ref != "" {
			a.Labels[name] = h.Label()
		}
	}
	if r.Reason != nil {
		a.Reason = values.text(*r.Reason)
	}
	if r.Departure != nil {
		a.Departure = values.text(*r.Departure)
	}
	var flagged []security.Hop
	for _, v := range r.Violations {
		a.Violations = append(a.Violations, Violation(v))
		flagged = append(flagged, slices.DeleteFunc(slices.Clone(v.Path), func(h security.Hop) bool { return len(h.Rules) == 0 })...)
	}
	if a.Forgotten = values.forgotten; len(flagged) == 0 {
		return a, values.err
	}
	steps, err := c.store().Steps(ctx, row.Key, 0)
	for _, s := range slices.Backward(steps) {
		onPath := slices.ContainsFunc(flagged, func(h security.Hop) bool { return h.Node == s.Node && h.Tool == s.Tool })
		if onPath && s.Flagged != nil && !s.Time.After(r.Asked) && len(a.Findings) < maxFindings {
			a.Findings, a.Label = appendFindings(a.Findings, s, values.get(*s.Flagged)), a.Label.Join(s.Flagged.Label())
		}
	}
	a.Forgotten = values.forgotten
	return a, errors.Join(err, values.err)
}

// A DecideOption adds to a decision.
type DecideOption func(*wire.Decision)

// By names who decides. The audit log marks the name as unverified, unless there is a [Grant].
func By(name string) DecideOption { return func(d *wire.Decision) { d.By = name } }

// Note adds a remark, which stays in the run's history and audit log.
func Note(text string) DecideOption { return func(d *wire.Decision) { d.Note = text } }

// Reason tells the agent whose call is denied why, so that it can try something
// else. It goes to the store, and reaches the model only within its cap.
func Reason(text string) DecideOption { return func(d *wire.Decision) { d.Reason = text } }

// Grant adds the auth service's signed statement of this decision.
func Grant(grant string) DecideOption { return func(d *wire.Decision) { d.Grant = grant } }

// Approve lets a waiting call run, once. It returns nil only when the run has
// confirmed that this decision counts; a call that needs more people then still
// waits. Otherwise the error is [ErrAlreadyDecided], [ErrExpired], [ErrGrant],
// [ErrNotApprover], [ErrUnconfirmed] or [ErrNotFound].
func (c *Client) Approve(ctx context.Context, id string, options ...DecideOption) error {
	return c.decide(ctx, id, true, options)
}

// Deny refuses a waiting call. Its errors are those of [Client.Approve].
func (c *Client) Deny(ctx context.Context, id string, options ...DecideOption) error {
	return c.decide(ctx, id, false, options)
}

func (c *Client) decide(ctx context.Context, id string, approve bool, options []DecideOption) error {
	d := wire.Decision{ID: id, Approve: &approve, Receipt: wire.NewID()}
	for _, o := range options {
		o(&d)
	}
	if data, err := json.Marshal(d); err != nil || len(data) > wire.MaxSignal {
		return fmt.Errorf("%w: a decision with its note may be %d KiB", ErrInvalid, wire.MaxSignal>>10)
	}
	row, err := c.approval(ctx, id)
	if err != nil {
		return err
	}
	if done, err := outcome(row.Doc, d); done {
		return err
	}
	if row.Doc.Signed && d.Grant == "" && row.Doc.Approvers.IsZero() { // Under a rule, the run records each refusal.
		return fmt.Errorf("%w: %s accepts only signed approvals, so decide as an approver who is known to the auth service", ErrGrant, row.Doc.Graph)
	}
	if d.Reason != "" {
		if d.ReasonRow, err = c.supply(ctx, row.Key, security.Text(d.Reason, security.Taint{}).JSON()); err != nil {
			return err
		}
		d.Reason = ""
	}
	if err := c.signal(ctx, row.Doc.Run, wire.ApprovalSignal, d); err != nil && (errors.Is(err, errLost) || !errors.Is(err, ErrState)) {
		return err // If the run has ended, its approval says how.
	}
	return confirm(ctx, func() (bool, error) {
		row, err := c.approval(ctx, id)
		if err != nil {
			return false, err
		}
		return outcome(row.Doc, d)
	})
}

// outcome reports whether the fate of the decision d is known, and if it did not hold, why.
func outcome(a wire.Approval, d wire.Decision) (bool, error) {
	refused := slices.IndexFunc(a.Refusals, func(r wire.Refusal) bool { return r.Receipt == d.Receipt })
	switch {
	case a.Receipt == d.Receipt || slices.ContainsFunc(a.Votes, func(v wire.Vote) bool { return v.Receipt == d.Receipt }):
		return true, nil
	case refused >= 0 && a.Refusals[refused].Verified && !a.Approvers.IsZero():
		return true, fmt.Errorf("%w: %s is refused, since %s", ErrNotApprover, a.Refusals[refused].By, a.Refusals[refused].Why)
	case refused >= 0 && !a.Approvers.IsZero():
		return true, fmt.Errorf("%w: %s; the call is for %s", ErrGrant, a.Refusals[refused].Why, a.Who())
	case a.Status == wire.Expired:
		return true, fmt.Errorf("%w, at %s", ErrExpired, a.Expires.Format(time.RFC3339))
	case a.Status == wire.Withdrawn:
		return true, fmt.Errorf("%w: it was withdrawn when its run ended", ErrAlreadyDecided)
	case a.Status != wire.Pending:
		return true, fmt.Errorf("%w: it was %s by %q", ErrAlreadyDecided, a.Status, a.Decider.By)
	case slices.Contains(a.Rejected, d.Receipt):
		shown := a.Label
		if a.Reason != nil {
			shown = shown.Join(a.Reason.Label())
		}
		return true, fmt.Errorf("%w: a grant is good for one run, approval and decision, for a few minutes, and from an approver who is cleared for %s data", ErrGrant, shown.Confidentiality())
	}
	return false, nil
}
