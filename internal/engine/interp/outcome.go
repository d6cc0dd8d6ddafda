package interp

import (
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// Whether a step succeeds depends on the data that it was given, so it is data
// with the same label. This file counts how often that one bit goes where the
// data itself may not: to a model, or along an error path.
//
// Bits about confidential data are counted for the whole run. Bits about
// untrusted data are counted for each conversation, and for each node.

// labelsOutcomes is false in a run of the first release, which told every outcome freely.
func (m *Machine) labelsOutcomes() bool { return m.Run.Engine > 0 }

// outcomeLabel returns the taint of all that decided how a call ended. An error
// that its tool vouches for is trusted, also if the tool's results are not.
func (c *call) outcomeLabel(f *wire.Failure) security.Taint {
	read := c.Read.Join(c.Counters)
	if f != nil && f.Detail != nil && f.Detail.Label().Integrity() == security.Trusted {
		return c.Context.Join(f.Detail.Taint()).Join(security.Source(read.Label().Secrecy(), c.hop()))
	}
	return c.Context.Join(read)
}

func (c *call) hop() security.Hop { return security.Hop{Node: c.job.node.spec.Name, Tool: c.Tool} }

// spend takes one bit from a counter, and reports whether there was one.
func (m *Machine) spend(used *int) bool {
	if *used >= m.Begun.OutcomeBits {
		return false
	}
	*used++
	return true
}

// hides reports whether data with the label l is kept from the agent's model.
func (a *agent) hides(l security.Label) bool {
	reader := security.Reader{Context: a.Context, Cap: a.Cap, AutoHide: a.AutoHide}
	return reader.Hides(l)
}

// tell reports whether an agent may learn one bit about hidden data, and counts it.
// An agent that is a tool spends its caller's bits, or a model could get more by calling it again.
func (m *Machine) tell(j *job, l security.Label) bool {
	payer := j
	for payer.node.caller != nil && payer.node.caller.job.Agent != nil {
		payer = payer.node.caller.job
	}
	return m.spend(&payer.Agent.Bits) && (security.Cleared(j.Agent.Cap, l) || m.spend(&m.Run.SecretBits))
}

// tellOutcomes spends a bit on each hidden outcome of a turn, in the order of the calls.
func (m *Machine) tellOutcomes(j *job) {
	a := j.Agent
	if a.Counted {
		return // This turn has been tried before.
	}
	a.Counted = true
	for _, c := range a.Calls {
		// Inspecting either raises the context, or is refused whatever the data is.
		c.Outcome.Told = c.Tool != spec.InspectTool && a.hides(c.Outcome.Label.Label()) && m.tell(j, c.Outcome.Label.Label())
	}
}

// passOutcome lets a node's edges carry whether it succeeded. On each axis that
// costs a bit or, with none left, raises their control.
func (m *Machine) passOutcome(n *node) {
	control, at := n.Control.Label(), security.Hop{Node: n.spec.Name}
	outcome := control.Join(n.Outcome.Label())
	if outcome.Integrity() != control.Integrity() && !m.spend(&n.Bits) {
		n.Control = n.Control.Join(security.Source(security.NewLabel(security.Untrusted, security.Public), at))
	}
	if outcome.Secrecy() != control.Secrecy() && !m.spend(&m.Run.SecretBits) {
		n.Control = n.Control.Join(security.Source(outcome.Secrecy(), at))
	}
}

// mayStop reports whether an item's failure may stop its map at once. That shows
// which item failed, so with no bit left for it the other items run first.
func (m *Machine) mayStop(n *node, failure security.Label) bool {
	control, most := n.Control.Label(), m.Begun.OutcomeBits
	outcome := control.Join(failure)
	return !m.labelsOutcomes() || !n.catches ||
		(outcome.Integrity() == control.Integrity() || n.Bits < most) && (outcome.Secrecy() == control.Secrecy() || m.Run.SecretBits < most)
}
