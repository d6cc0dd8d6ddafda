package interp

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// A tally is the calls that a run has cleared of a tool which has a limit of
// calls, or a check that reads the earlier ones.
type tally struct {
	Calls int `json:"calls"`
	// Last is the newest row in the chain of their arguments, if the check reads them.
	Last string `json:"last,omitempty"`
	// Read is the taint of every call that has been judged.
	Read security.Taint `json:"read,omitzero"`
}

// checkTally reports whether a prepared call can go on to the gate. It cannot if
// it is over its tool's limit, which fails it, or if its check has not seen a
// call that was cleared meanwhile, which has it prepared again.
func (m *Machine) checkTally(c *call) bool {
	p := c.Prepared
	if p.MaxCalls == 0 && p.Link == "" {
		return true
	}
	if m.Tallies == nil {
		m.Tallies = map[string]*tally{}
	}
	t := cmp.Or(m.Tallies[c.Tool], &tally{})
	if m.Tallies[c.Tool] = t; p.Link != "" && p.Seen != t.Last {
		return false
	}
	c.Counters, t.Read = c.Counters.Join(t.Read), t.Read.Join(c.label())
	if !c.Tallied && p.MaxCalls > 0 && t.Calls >= p.MaxCalls {
		m.auditCall(c, wire.Blocked, wire.Decider{})
		m.fail(c, &wire.Failure{Kind: wire.Refused, Message: fmt.Sprintf("%s was blocked by policy: a run may call it only %d times", c.Tool, p.MaxCalls)})
		return false
	}
	return true
}

// count adds a call that has been cleared to its tool's tally, once.
func (m *Machine) count(c *call) {
	if t := m.Tallies[c.Tool]; t != nil && !c.Tallied {
		c.Tallied, t.Calls, t.Last = true, t.Calls+1, c.Prepared.Link
	}
}

// queued reports whether a call must wait its turn to be prepared. Checks that
// read earlier calls run one at a time, or each would keep missing another's call.
func (m *Machine) queued(c *call) bool {
	t := m.Tallies[c.Tool]
	if t == nil || t.Last == "" || !slices.ContainsFunc(m.inFlight, func(f *runningTask) bool { return f.task.Prepare != nil && f.task.Prepare.Tool == c.Tool }) {
		return false
	}
	m.toPrepare = append(m.toPrepare, &c.Unit)
	return true
}

// wakeQueued steps the calls that waited for another to be prepared.
func (m *Machine) wakeQueued() {
	for _, u := range m.toPrepare {
		m.wake(u)
	}
	m.toPrepare = nil
}
