package interp

import (
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// asksCaller reports whether a call's check has a question for a caller that can answer it.
// If no application started the run over HTTP, the question goes to an approver, like any other.
func (m *Machine) asksCaller(c *call) bool {
	return c.Prepared.Ask.Caller && m.Run.Engine > 0 && m.Begun.Caller != "" && m.Begun.Depth == 0
}

// callerSuffices reports whether a call needs nobody's yes but its caller's. A caller may be
// the attacker, so its yes counts for what the check's own would, and never for a cap.
func (c *call) callerSuffices() bool {
	policy, allowed := c.Prepared.Policy, c.gateCall()
	policy.CheckWaivesCap, allowed.Check = false, security.CheckAllow
	outcome := security.Judge(policy, allowed).Outcome
	return (outcome == security.Allowed || outcome == security.Waived) && c.Prepared.Ask.Approvers.IsZero()
}

// hold asks whoever must still agree to a call that the gate puts to a person, and reports whether anyone must.
// The caller comes last, so that it is shown no call that an approver would have stopped.
func (m *Machine) hold(c *call, d security.Decision, approved bool) bool {
	switch confirms := m.asksCaller(c); {
	case confirms && !security.Cleared(*m.Begun.Clearance, c.shown().Label()):
		m.auditCall(c, wire.Blocked, wire.Decider{})
		m.fail(c, &wire.Failure{Kind: wire.Refused, Message: c.Tool + " did not run: its check asks the run's caller, which is not cleared for the call"})
	case !approved && (!confirms || !c.callerSuffices()):
		m.ask(c, d, false)
	case confirms && !c.Confirmed:
		m.ask(c, d, true)
	default:
		return false
	}
	return true
}
