package interp

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/engine/wire"
)

// setApprovers says, in a call's new approval, who may decide it.
func (m *Machine) setApprovers(c *call, caller bool) {
	a := c.Approval
	if caller {
		a.Approvers.Caller, a.Starter, a.Needs, a.Signed = true, m.Begun.Caller, 1, true
		return
	}
	if a.Approvers = c.Prepared.Ask.Approvers; a.Approvers.IsZero() {
		return
	}
	a.Starter, a.Needs = cmp.Or(m.Begun.Caller, m.Begun.Starter), a.Approvers.People()
	// Any person may be behind a run that has no known starter, that another graph
	// started, or that is a fork. With one more yes, enough come from the others.
	if a.Approvers.NotStarter && (a.Starter == "" || m.Begun.Depth > 0 || m.Run.Fork != nil) {
		a.Needs++
	}
}

// takeSigned applies a decision whose grant is valid, if its signer may make it.
func (m *Machine) takeSigned(c *call, d wire.Decision, signer wire.Signer) {
	a, who := c.Approval, wire.Decider{By: signer.String(), Verified: true, Note: d.Note}
	if why := a.Refuses(signer, *d.Approve); why != "" {
		m.reject(c, d, &signer, why)
		return
	}
	if *d.Approve && a.Needs > 1 {
		a.Votes = append(slices.Clip(a.Votes), wire.Vote{Decider: who, Subject: signer.Subject, Receipt: d.Receipt, Time: m.host.Now().UTC()})
		if len(a.Votes) < a.Needs {
			m.audit(c.auditRecord(wire.ApprovedInPart, who))
			m.publish(a)
			return
		}
	}
	m.apply(c, d, who)
}

// reject records a decision that is not taken. The signer is nil unless its grant is valid.
func (m *Machine) reject(c *call, d wire.Decision, signer *wire.Signer, why string) {
	a := c.Approval
	if d.Receipt != "" {
		a.Rejected = appendLatest(a.Rejected, d.Receipt)
	}
	if m.Run.Engine > 0 || !a.Approvers.IsZero() { // The first release kept only the receipt.
		// Anyone may send such a signal, so little of its text is kept.
		who := wire.Decider{By: fmt.Sprintf("%.128s", cmp.Or(d.By, "unknown"))}
		if signer != nil {
			who = wire.Decider{By: signer.String(), Verified: true}
		}
		a.Refusals = appendLatest(a.Refusals, wire.Refusal{Decider: who, Why: why, Receipt: fmt.Sprintf("%.64s", d.Receipt), Time: m.host.Now().UTC()})
		record := c.auditRecord(wire.DecisionRefused, who)
		record.Why = why
		m.audit(record)
	} else if d.Receipt == "" {
		return
	}
	m.publish(a)
}

// appendLatest returns a new list of item and the latest of those before it.
func appendLatest[T any](earlier []T, item T) []T {
	return append(slices.Clone(earlier[max(0, len(earlier)-maxDecisions):]), item)
}
