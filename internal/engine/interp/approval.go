package interp

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// maxDecisions bounds the signals that one approval holds, or remembers having rejected.
const maxDecisions = 16

// consent is a person's yes to one call, with the violations that they were shown.
type consent struct {
	Violations []security.Violation `json:"violations,omitempty"`
	Verified   bool                 `json:"verified,omitempty"`
	// Approvers is the rule under which it was given.
	Approvers spec.Approvers `json:"approvers,omitzero"`
}

func (c *consent) covers(d security.Decision, ask *wire.Ask) bool {
	unseen := func(v security.Violation) bool { return !slices.Contains(c.Violations, v) }
	return c != nil && (c.Verified || !ask.Signed) && c.Approvers.Covers(ask.Approvers) && !slices.ContainsFunc(d.Violations, unseen)
}

// shown returns the label of all that an approver is shown.
func (c *call) shown() security.Taint {
	if c.Prepared.Reason == nil {
		return c.label()
	}
	return c.label().Join(c.Prepared.Reason.Taint())
}

// ask holds a call for an approver, or for the run's caller.
func (m *Machine) ask(c *call, d security.Decision, caller bool) {
	if most := m.shape().Limits.Approvals; m.Used.Approvals >= most {
		m.auditCall(c, wire.Blocked, wire.Decider{})
		m.fail(c, limit(c.job, "approvals", most))
		return
	}
	if m.Used.Approvals++; c.reused() { // Nothing will run, so there is nothing to approve.
		m.auditCall(c, wire.Pending, wire.Decider{})
		m.reuse(c)
		return
	}
	p, now := c.Prepared, m.host.Now().UTC()
	c.Approval = &wire.Approval{
		ID: p.Ask.ID, Run: m.Run.ID, Graph: m.Run.Graph, Node: c.job.node.spec.Name, Tool: c.Tool,
		Label: c.label().Label(), Arguments: p.Args, Violations: []wire.Explained{}, Reason: p.Reason,
		Asked: now, Expires: now.Add(p.Ask.Expiry), Signed: p.Ask.Signed, Status: wire.Pending,
	}
	m.setApprovers(c, caller)
	if m.Run.Engine > 0 {
		c.Approval.Call = c.ID
	}
	if p.Fit != nil && !caller {
		c.Approval.Departure = p.Fit.Departure
	}
	for _, v := range d.Violations {
		c.Approval.Violations = append(c.Approval.Violations, c.explain(v))
	}
	m.await(c, c.Approval.Expires)
	m.publish(c.Approval)
	why := kinds(d.Violations)
	if caller {
		why = "its check asks the caller"
	} else if why == "" {
		why = "its check asks"
	}
	m.record(c.step(wire.EventHeld, why))
}

func (m *Machine) publish(a *wire.Approval) {
	a.Version++
	m.Journal.Approvals = append(m.Journal.Approvals, *a)
}

// Approvals returns the approvals that are pending.
func (m *Machine) Approvals() []wire.Approval {
	pending := []wire.Approval{}
	for _, u := range m.parked {
		if u.call != nil && u.call.Approval != nil {
			pending = append(pending, *u.call.Approval)
		}
	}
	return pending
}

// Decide takes a decision about a pending approval. Any other changes nothing.
func (m *Machine) Decide(d wire.Decision) {
	for _, u := range m.parked {
		c := u.call
		if c == nil || c.Approval == nil || c.Approval.ID != d.ID || d.Approve == nil || !m.host.Now().Before(c.Approval.Expires) {
			continue
		}
		switch {
		case c.Approval.Signed && d.Grant == "":
			m.reject(c, d, nil, "the decision is not signed")
		case len(c.Decisions) >= maxDecisions:
			m.reject(c, d, nil, "too many decisions came at once")
		default:
			c.Decisions = append(c.Decisions, d)
		}
		m.wake(u)
	}
}

// stepApproval applies the first good decision, in the order that they came.
func (m *Machine) stepApproval(c *call) {
	if len(c.Decisions) == 0 {
		if !m.host.Now().Before(c.Approval.Expires) {
			m.closeApproval(c, wire.Expired)
			m.fail(c, &wire.Failure{Kind: wire.Refused, ByPolicy: m.labelsOutcomes(), Message: c.Tool + " did not run: its approval expired"})
		}
		return
	}
	d := c.Decisions[0]
	if d.Grant == "" {
		m.apply(c, d, wire.Decider{By: d.By, Note: d.Note})
		return
	}
	verify := wire.Task{Node: c.job.node.spec.Name, Label: c.shown(), Verify: &wire.Verify{ID: m.Run.ID, Decision: d, Confirmation: c.Approval.Approvers.Caller}}
	m.start(&c.Unit, verify, How{Name: "verify"}, func(r wire.Result) {
		switch c.Decisions = c.Decisions[1:]; {
		case r.Failure != nil:
			m.reject(c, d, r.Signer, r.Failure.Message)
		case r.Approver != "": // The first release's workers give only that.
			m.takeSigned(c, d, *cmp.Or(r.Signer, &wire.Signer{Subject: r.Approver}))
		case c.Approval.Signed:
			m.reject(c, d, nil, "the worker has no auth service with which to verify the grant")
		default:
			m.apply(c, d, wire.Decider{By: d.By, Note: d.Note})
		}
	})
}

func (m *Machine) apply(c *call, d wire.Decision, who wire.Decider) {
	c.Approval.Decider, c.Approval.Receipt = who, d.Receipt
	caller := c.Approval.Approvers.Caller
	if !*d.Approve {
		if caller { // A reason would reach the agent as trusted.
			d.Reason, d.ReasonRow = "", ""
		}
		m.closeApproval(c, wire.Denied)
		m.deny(c, d)
		return
	}
	if caller {
		c.Confirmed = true
	} else {
		c.Consent = &consent{c.decision().Violations, who.Verified, c.Approval.Approvers}
	}
	m.closeApproval(c, wire.Approved)
	m.record(c.step(wire.EventApproved, ""))
	m.wake(&c.Unit)
}

// deny ends a call that a person has refused. A reason for the agent is that
// person's own words, so it is trusted, but it may quote all that they saw.
func (m *Machine) deny(c *call, d wire.Decision) {
	f := &wire.Failure{Kind: wire.Refused, ByPolicy: m.labelsOutcomes(), Message: c.Tool + " did not run: its approval was denied"}
	if c.job.Agent == nil || d.Reason+d.ReasonRow == "" || !m.labelsOutcomes() {
		m.fail(c, f)
		return
	}
	c.Read = security.Source(c.shown().Join(c.Read).Label().Secrecy(), c.hop())
	step := c.step("", "")
	if d.Reason != "" {
		f.Detail = &wire.Handle{Value: security.Text(d.Reason, c.Context.Join(c.Read))}
	} else {
		step.Values.Reason = &wire.Handle{Ref: d.ReasonRow, Value: security.NewValue(nil, c.Context.Join(c.Read))}
	}
	m.failAt(c, f, step)
	c.Outcome.Reason = d.ReasonRow
}

func (m *Machine) closeApproval(c *call, ruling wire.Ruling) {
	if c.Approval.Status = ruling; m.Run.Engine > 0 {
		c.Approval.Decided = m.host.Now().UTC()
	}
	m.publish(c.Approval)
	m.auditCall(c, ruling, c.Approval.Decider)
	c.Approval, c.Decisions = nil, nil
	m.release(&c.Unit)
}
