package interp

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// permits is what an agent knows of its permits. The permits themselves are in the store.
type permits struct {
	// Trusted is the last turn that began in a trusted context, and Context that
	// context. The permits are written from what that turn had to show.
	Trusted wire.Turn      `json:"trusted"`
	Context security.Taint `json:"context"`
	// Fixed says that no later turn takes its place, since the model has tried a
	// call that may need a permit. How that call ends must not change the request.
	Fixed bool `json:"fixed,omitempty"`
	// Written has the uses that are left. It is nil until the request has been made.
	Written *wire.Permits `json:"written,omitempty"`
	// Read is the taint of the calls that may have used them.
	Read security.Taint `json:"read,omitzero"`
}

// noteTurn remembers a turn that has just ended, if the permits would be written from it.
// An agent whose control is untrusted never has such a turn, and so gets no permits.
func (m *Machine) noteTurn(a *agent, turn *wire.Turn, turned *wire.Turned) {
	if m.labelsOutcomes() && turned.MayPermit && a.Context.Label().Integrity() == security.Trusted && (a.Permits == nil || !a.Permits.Fixed) {
		a.Permits = &permits{Trusted: *turn, Context: a.Context, Fixed: turned.PassesVariable}
	}
}

// permitsOf returns the permits that could cover a call, or nil.
func (c *call) permitsOf() *permits {
	if a := c.job.Agent; a != nil && c.Prepared.Permitting {
		return a.Permits
	}
	return nil
}

// usePermit clears a call that nothing but a permit would let run, if one fits
// and has a use left. It reports whether the call is taken care of, which it
// also is while it waits for the permits to be written.
func (m *Machine) usePermit(c *call) bool {
	p, gate := c.permitsOf(), c.gateCall()
	if gate.Permit = true; p == nil || security.Judge(c.Prepared.Policy, gate).Outcome != security.Permitted {
		return false
	}
	if c.Prepared.Fit == nil {
		c.AwaitsPermits, p.Fixed = true, true
		m.wake(&c.job.Agent.Unit)
		return true
	}
	c.Counters, p.Read = c.Counters.Join(p.Read), p.Read.Join(c.label())
	fits := c.Prepared.Fit.Permits
	i := slices.IndexFunc(fits, func(i int) bool { return p.Written.Name(i) == c.Permit })
	if i < 0 {
		if i = slices.IndexFunc(fits, func(i int) bool { return p.Written.Uses[i] > 0 }); i < 0 {
			return false
		}
		p.Written.Uses[fits[i]]--
	}
	c.Permit = p.Written.Name(fits[i])
	m.clear(c, wire.Permitted)
	return true
}

// stepPermits has an agent's permits written if a call waits for them, and then
// lets those calls go on. It reports whether the agent must wait for that.
func (m *Machine) stepPermits(j *job) bool {
	a := j.Agent
	if !slices.ContainsFunc(a.Calls, func(c *call) bool { return c.AwaitsPermits }) {
		return false
	}
	if p := a.Permits; p.Written == nil && m.Ending == "" {
		if !a.Unit.paused() {
			m.writePermits(j)
		}
		return true
	}
	for _, c := range a.Calls {
		if c.AwaitsPermits {
			c.AwaitsPermits = false
			m.wake(&c.Unit)
		}
	}
	return false
}

// permitAttempts is how often a provider is asked for permits before the calls ask a person instead.
const permitAttempts = 3

func (m *Machine) writePermits(j *job) {
	a, node := j.Agent, j.node.spec.Name
	task := wire.Task{Node: node, Label: a.Permits.Context, Permit: &a.Permits.Trusted, Original: m.originalID(j, j.at(0, 0), wire.PermitsStep)}
	m.start(&a.Unit, task, How{Name: "permits of " + node, Timeout: m.turnTimeout()}, func(r wire.Result) {
		step := charged(wire.Step{Node: node, Event: wire.EventPermits, Label: task.Label.Label(), At: j.at(a.Turns, 0)}, r)
		switch {
		case r.Failure == nil:
			step.Label, step.Content, step.Note = r.Value.Label(), r.Value, fmt.Sprint(len(r.Permits.Uses), " written")
		case m.retry(&a.Unit, r.Failure, permitAttempts, step):
			return
		default:
			step.Note, step.Values.Failure = "none, since the request failed: "+r.Failure.Message, r.Failure
		}
		m.release(&a.Unit)
		a.Permits.Written = cmp.Or(r.Permits, &wire.Permits{})
		m.record(step)
	})
}
