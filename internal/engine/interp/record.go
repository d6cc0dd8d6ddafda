package interp

import (
	"cmp"

	"github.com/weir/weir/internal/engine/wire"
)

// This file fills in what a step records for transcripts and replays. Nothing here decides anything.

func (j *job) at(turn, index int) wire.At {
	at := wire.At{Round: j.node.Runs, Item: j.Item, Turn: turn, Index: index}
	if outer := j.node.caller; outer != nil {
		at.Caller = outer.ID
	}
	return at
}

func (c *call) at() wire.At {
	if c.job.Agent == nil {
		return c.job.at(0, 0)
	}
	return c.job.at(c.job.Agent.Turns, c.Index)
}

func (c *call) step(event wire.Event, note string) wire.Step {
	step := wire.Step{Node: c.job.node.spec.Name, Tool: c.Tool, Call: c.ID, Event: event, Label: c.label().Label(), Note: note, Since: c.Since}
	if step.At, step.Cleared = c.at(), c.Cleared; c.reused() {
		step.Reused, step.Undone = true, c.Prepared.Reuse.Undone
	}
	if c.Callee != nil {
		step.Callee = c.Callee.ID
	}
	if c.Prepared != nil && event != wire.EventApproved { // The step that held it has the same.
		if step.Values.Args, step.Check = c.Prepared.Args, c.Prepared.Check; step.Values.Args == nil {
			step.Values.Args = map[string]wire.Handle{} // Nil would say that it was never prepared.
		}
	}
	return step
}

// finishCall records a call's last step, and makes v its outcome.
func (m *Machine) finishCall(c *call, step wire.Step, v *wire.Handle) {
	step.Values.Result = v
	m.record(step)
	m.settle(c, wire.Outcome{Value: v})
}

// noteStart notes when a call began to run or to wait, unless it is in the middle of that.
func (m *Machine) noteStart(c *call) {
	if m.Run.Engine > 0 {
		c.Since = cmp.Or(c.Since, m.host.Now().UTC())
	}
}

// charged adds to a step the requests that its task sent to models, and any callee whose cost counts with it.
func charged(step wire.Step, r wire.Result) wire.Step {
	step.Tokens, step.Usage, step.Request, step.Reused = r.Tokens, r.Usage, r.Request, step.Reused || r.Reused
	step.Callee = cmp.Or(step.Callee, r.EndedCallee)
	return step
}
