package interp

import (
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

// A fork goes through its original's steps again. The activities find each reply
// and each outcome in the original's record, by the id that the step had there.

// originalID returns the id of a turn or a call in the original, or "" if the run is no fork.
func (m *Machine) originalID(j *job, at wire.At, tool string) string {
	if m.Run.Fork == nil {
		return ""
	}
	if outer := j.node.caller; outer != nil {
		at.Caller = m.originalID(outer.job, outer.at(), outer.Tool)
	}
	return at.ID(m.Run.Fork.Key, j.node.spec.Name, tool)
}

func (c *call) reused() bool { return c.Prepared != nil && c.Prepared.Reuse != nil }

// reuse ends a call as it ended in the original, if it is one of those, whatever the gate
// has said. No task runs it and it never joins Undo, so it is neither repeated nor compensated.
func (m *Machine) reuse(c *call) bool {
	if !c.reused() || c.Tried {
		return false
	}
	p, was := c.Prepared, c.Prepared.Reuse
	if c.Tried, c.Cleared = true, was.Cleared; c.Cleared {
		m.count(c)
	}
	if c.Cleared && p.Agent { // Its turns and calls are reused one by one.
		m.startInner(c)
		return true
	}
	if c.Cleared {
		c.Read = c.Read.Join(p.Source)
	}
	if was.Value != nil {
		m.raise(was.Value.Label())
	}
	switch f := was.Failure; {
	case f != nil && f.Kind == wire.NotAttempted:
		c.Tried = false // When it is resumed it comes here again, and does not run.
		m.stall(&c.Unit, f, c.step("", ""), c.ID)
	case f != nil:
		if f.Detail != nil {
			m.raise(f.Detail.Label())
		}
		m.fail(c, f)
	case p.Wait != nil && p.Wait.For == spec.ForTime:
		m.endSleep(c)
	default:
		step := flagged(c.step(wire.EventDone, ""), wire.Result{Value: was.Value, Rules: was.Rules})
		step.Label = was.Value.Label()
		m.finishCall(c, step, was.Value)
	}
	return true
}

// noteReuse returns a step's note, which for a reused step begins by saying so.
func noteReuse(step wire.Step) string {
	switch {
	case step.Undone:
		return "reused, but the original has compensated it, so its effect may be gone"
	case step.Reused && step.Note != "":
		return "reused: " + step.Note
	case step.Reused:
		return "reused"
	}
	return step.Note
}
