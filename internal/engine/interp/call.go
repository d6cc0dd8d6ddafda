package interp

import (
	"cmp"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// A call is the progress of one call of a tool: prepared, judged, perhaps put to
// a person, and run.
type call struct {
	Unit unit   `json:"unit,omitzero"`
	ID   string `json:"id"`
	// Tool is empty if a model named one that its agent does not have.
	Tool  string `json:"tool"`
	Index int    `json:"index,omitempty"`
	// Context is the label of what decided to make it.
	Context  security.Taint `json:"context"`
	Prepared *wire.Prepared `json:"prepared,omitempty"`
	// Read is the taint of all else that has had a say in how it ends.
	Read security.Taint `json:"read,omitzero"`

	// Counters is the taint of the earlier calls that its limit, its check or its permit depends on.
	Counters security.Taint `json:"counters,omitzero"`
	// Tallied says that it is in its tool's tally.
	Tallied bool `json:"tallied,omitempty"`
	// Permit names the one of which it has spent a use. AwaitsPermits says that they are being written.
	Permit        string `json:"permit,omitempty"`
	AwaitsPermits bool   `json:"awaits_permits,omitempty"`
	// Approval is pending, and Decisions wait for their grants to be verified.
	Approval  *wire.Approval  `json:"approval,omitempty"`
	Decisions []wire.Decision `json:"decisions,omitempty"`
	// Consent is what an approver has approved, and Confirmed says that the run's caller has said yes.
	Consent   *consent `json:"consent,omitempty"`
	Confirmed bool     `json:"confirmed,omitempty"`
	// Cleared says that the gate has let it through, and Tried that it may have had its effect.
	Cleared bool `json:"cleared,omitempty"`
	Tried   bool `json:"tried,omitempty"`
	// Unknown says that a person has had it tried again with its first outcome unknown.
	Unknown bool `json:"unknown,omitempty"`
	// Record is the audit record of that decision, until a task has carried it.
	Record *wire.Audit `json:"record,omitempty"`
	// Round counts the times that a person has had it tried again, or it was not sent.
	Round int `json:"round,omitempty"`
	// Since is when its latest attempt began.
	Since time.Time `json:"since,omitzero"`
	// Callee is the run that it started in another graph, and CancelSent says that this was told to stop.
	Callee     *wire.Callee `json:"callee,omitempty"`
	CancelSent bool         `json:"recalled,omitempty"`

	// Wait is what it waits for, and Arrived what has come and is yet to be validated.
	Wait    *wire.Wait    `json:"wait,omitempty"`
	Arrived *wire.Arrival `json:"arrived,omitempty"`
	// Inner is the agent that it is a call of, while that works.
	Inner *node `json:"inner,omitempty"`

	Outcome *wire.Outcome `json:"outcome,omitempty"`

	job   *job
	waits bool // It is cleared, and queued behind another call of its turn.
}

// newCall derives the call's id from the run's random key and the call's place in the run.
func (m *Machine) newCall(j *job, tool string, context security.Taint, turn, index int) *call {
	return &call{ID: j.at(turn, index).ID(m.Run.Key, j.node.spec.Name, tool), Tool: tool, Index: index, Context: context}
}

func (m *Machine) linkCall(j *job, c *call) {
	c.job, c.Unit.call = j, c
	if c.Inner != nil {
		m.linkInner(c)
	}
	if c.Outcome == nil {
		m.attach(&c.Unit, func() { m.stepCall(c) })
	}
}

// label returns the call label: the context combined with the arguments.
func (c *call) label() security.Taint {
	t := c.Context
	for _, arg := range c.arguments() {
		t = t.Join(c.Prepared.Taints[arg.Name])
	}
	return t
}

// inDoubt reports whether dropping the call now could leave an effect behind
// that the run would otherwise undo.
func (c *call) inDoubt() bool { return c.Tried && (c.Prepared.Compensated || c.Prepared.Peer) }

func (m *Machine) stepCall(c *call) {
	switch failed := c.Unit.markedFailed(c.Tool); {
	case c.Inner != nil: // Its agent ends it.
	case m.Ending != "" && !c.inDoubt():
		if c.Approval != nil {
			m.closeApproval(c, wire.Withdrawn)
		}
		m.settle(c, wire.Outcome{})
	case c.Approval != nil:
		m.stepApproval(c)
	case c.Unit.paused() || c.AwaitsPermits:
	case failed != nil:
		m.fail(c, failed)
	case c.Unit.supplied() != "":
		c.Prepared = cmp.Or(c.Prepared, &wire.Prepared{})
		m.run(c)
	case c.Cleared && m.heldBack(c):
		c.waits = true
	case c.Cleared:
		m.run(c)
	case !m.queued(c):
		m.prepare(c)
	}
}

// prepare has the call's arguments worked out and checked, for the gate to
// judge. It runs again after every wait, since the code may have changed.
func (m *Machine) prepare(c *call) {
	j := c.job
	p := &wire.Prepare{Tool: c.Tool, Scope: m.jobScope(j), Earlier: c.Prepared, Call: c.ID}
	if t := m.Tallies[c.Tool]; t != nil {
		p.Cleared = t.Last
	}
	if j.Agent != nil {
		p.Head, p.Index = j.Agent.Head, c.Index
		if j.Agent.Permits != nil {
			p.Permits = j.Agent.Permits.Written
		}
	} else {
		p.Inputs = j.node.spec.Inputs
	}
	task := wire.Task{Node: j.node.spec.Name, Label: c.Context, Prepare: p, Original: m.originalID(j, c.at(), c.Tool)}
	m.start(&c.Unit, task, How{Name: "check " + c.Tool, Local: true}, func(r wire.Result) {
		c.Read = c.Read.Join(r.Read)
		m.wakeQueued()
		switch f := r.Failure; {
		case m.Ending != "" && !c.inDoubt():
		case f == nil:
			m.release(&c.Unit)
			if c.Prepared = r.Prepared; c.Prepared.Changed {
				c.Consent, c.Confirmed = nil, false
			}
			if p, clearance := c.Prepared, m.Begun.Clearance; p.Wait != nil && p.Wait.For == spec.ForAnswer && clearance != nil {
				p.Policy.Cap = min(p.Policy.Cap, *clearance)
			}
			m.judge(c)
		case f.Kind == wire.Invalid && c.Prepared != nil:
			m.stall(&c.Unit, &wire.Failure{Kind: wire.NotAttempted, Message: "after a deploy, " + f.Message}, c.step("", ""), c.ID)
		default:
			m.failed(c, r)
		}
	})
}

func (m *Machine) run(c *call) {
	p, node := c.Prepared, c.job.node.spec.Name
	m.noteStart(c)
	switch {
	case c.Unit.supplied() != "":
	case m.reuse(c):
		return
	case p.Wait != nil:
		m.stepWait(c)
		return
	case p.Agent:
		c.Tried = true
		m.startInner(c)
		return
	}
	if c.Tool == spec.InspectTool {
		// Its effect is the next turn's, which shows the variable.
		m.finishCall(c, c.step(wire.EventDone, ""), new(p.Args["variable_id"]))
		return
	}
	request := &wire.Call{ID: c.ID, Tool: c.Tool, Args: p.Args, Facts: p.Facts, Input: p.Input, Version: p.Version, Round: c.Round, Supplied: c.Unit.supplied()}
	if p.Peer {
		request.Depth, request.Callee = m.Begun.Depth, c.Callee
		request.Cancel = c.Callee != nil && m.Ending != "" && !c.CancelSent
	}
	tried := c.Tried
	c.Tried, c.Read = true, c.Read.Join(p.Source)
	m.carry(c)
	how := How{Name: c.Tool, Local: p.Fast, Timeout: p.Timeout}
	m.start(&c.Unit, wire.Task{Node: node, Label: c.Context.Join(c.Counters), Call: request}, how, func(r wire.Result) {
		if r.Value != nil && p.Compensated {
			done := wire.Call{ID: c.ID, Tool: c.Tool, Args: p.Args, Facts: p.Facts, Input: p.Input, Undo: r.Value}
			m.Undo = append(m.Undo, &undo{Node: node, Call: done, Label: c.label(), Timeout: p.Timeout})
			m.wake(&m.Unit)
		}
		step := charged(flagged(c.step(wire.EventDone, ""), r), r)
		switch f := r.Failure; {
		case r.Callee != nil:
			m.release(&c.Unit)
			c.Callee, c.CancelSent = r.Callee, c.CancelSent || request.Cancel
			m.park(&c.Unit)
		case f == nil:
			step.Label = r.Value.Label()
			m.finishCall(c, step, r.Value)
		case f.Kind == wire.Stale:
			c.Cleared, c.Tried = false, tried
		case r.Value != nil:
			step.Event, step.Note = wire.EventFailed, f.Message
			step.Values.Result, step.Values.Failure = r.Value, f
			m.record(step)
			m.settle(c, wire.Outcome{Failure: f})
		default:
			if r.Unsent || f.Kind == wire.NotAttempted || f.Kind == wire.Transient && !p.Idempotent {
				c.Tried = tried // This attempt is known to have had no effect.
			}
			if r.Unsent {
				c.Round++ // The next task claims the call afresh, and so can tell the same.
			}
			m.failed(c, r)
		}
	})
}

// failed retries a call, stalls it, or makes the failure its outcome.
func (m *Machine) failed(c *call, r wire.Result) {
	f, step, attempts := r.Failure, charged(c.step("", ""), r), 1
	c.Since = time.Time{}
	if c.Prepared != nil {
		attempts = c.Prepared.Attempts
	}
	if m.retry(&c.Unit, f, attempts, step) {
		return
	}
	if f.Kind == wire.Transient && c.inDoubt() && c.Prepared.Idempotent {
		// Only its answer may have been lost, and then nothing would undo its effect.
		f = &wire.Failure{Kind: wire.Unknown, Message: f.Message + ", so whether it had its effect is unknown", Detail: f.Detail}
	}
	caught := c.job.Agent != nil || c.job.node.catches || m.Ending != ""
	unwatched := f.Kind == wire.Stuck && c.Callee != nil // Its callee would run on, or have run, unseen.
	if f.Kind == wire.Unknown || f.Kind == wire.NotAttempted || unwatched || fixable(f) && !caught {
		m.stall(&c.Unit, f, step, c.ID)
		return
	}
	if c.Prepared == nil && m.labelsOutcomes() {
		m.audit(wire.Audit{
			Node: c.job.node.spec.Name, Tool: cmp.Or(c.Tool, wire.UnknownTool), Call: c.ID,
			Context: c.Context.Label(), Label: c.Context.Join(c.Read).Label(), Outcome: wire.Malformed,
		})
	}
	m.failAt(c, f, step)
}

func (m *Machine) fail(c *call, f *wire.Failure) {
	if !m.reuse(c) {
		m.failAt(c, f, c.step("", ""))
	}
}

func (m *Machine) failAt(c *call, f *wire.Failure, step wire.Step) {
	if c.Unknown { // How a later attempt failed says nothing of the first.
		doubt := &wire.Failure{Kind: wire.Unknown, Message: f.Message + ", and whether its earlier attempt had its effect is still unknown", Detail: f.Detail}
		m.stall(&c.Unit, doubt, step, c.ID)
		return
	}
	step.Event, step.Note, step.Values.Failure = wire.EventFailed, f.Message, f
	if f.Kind == wire.Refused {
		step.Event = wire.EventRefused
	}
	m.record(step)
	m.settle(c, wire.Outcome{Failure: f})
}

// resumeCall readies a stalled call for what a person has decided about it.
func (m *Machine) resumeCall(c *call, resolution wire.Resume) {
	if resolution.Failed || resolution.Result != "" {
		c.Unknown = false
		return
	}
	// A second attempt is a second decision: an approval or a permit does not stretch to
	// an effect that may now happen twice.
	c.Cleared = false
	c.Round++
	if c.Unit.Stall.Failure.Kind == wire.Unknown {
		c.Consent, c.Confirmed, c.Permit, c.Unknown = nil, false, "", m.Run.Engine > 0
	}
}

func (m *Machine) settle(c *call, o wire.Outcome) {
	m.release(&c.Unit)
	if m.labelsOutcomes() {
		o.Label = c.outcomeLabel(o.Failure)
	}
	c.Outcome, c.Prepared, c.Consent, c.Callee, c.Unit.step = &o, nil, nil, nil, nil
	c.Wait, c.Arrived = nil, nil
	if a := c.job.Agent; a != nil {
		m.wake(&a.Unit)
		return
	}
	m.endJob(c.job, o)
}
