package interp

import (
	"slices"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

// ordered reports whether c is unfinished and may have an effect that others of
// its turn must not overlap. Until it is prepared, any call may.
func (c *call) ordered() bool {
	builtin := c.Tool == spec.InspectTool || c.Tool == spec.QuarantineTool
	return c.Outcome == nil && !builtin && (c.Prepared == nil || !c.Prepared.Fast && !c.Prepared.Concurrent)
}

// awaitsApproval reports whether c waits for a decision, here or in the graph that it called.
func (c *call) awaitsApproval() bool {
	return c.Approval != nil || c.Callee != nil && c.Callee.Status == wire.Waiting
}

// heldBack reports whether a cleared call must wait for another of its turn: one that
// the model asked for earlier, or one that began while this waited for approval.
func (m *Machine) heldBack(c *call) bool {
	if m.Run.Engine == 0 || c.job.Agent == nil || !c.ordered() || c.Callee != nil {
		return false
	}
	return slices.ContainsFunc(c.job.Agent.Calls, func(other *call) bool {
		running := other.Unit.running != nil && other.Unit.running.task.Call != nil
		return other != c && other.ordered() && !other.awaitsApproval() && (running || !c.Tried && (other.Tried || other.Index < c.Index))
	})
}

// wakeHeldBack steps the calls of c's turn that no longer have to wait, now that c has moved.
func (m *Machine) wakeHeldBack(c *call) {
	if c.job.Agent == nil {
		return
	}
	for _, other := range c.job.Agent.Calls {
		if other.waits && (m.Ending != "" && !other.inDoubt() || !m.heldBack(other)) {
			other.waits = false
			m.wake(&other.Unit)
		}
	}
}
