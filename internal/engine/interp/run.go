package interp

import (
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// stepRun starts the run, and ends it once its nodes are at rest.
func (m *Machine) stepRun() {
	switch {
	case m.Run.Status.Closed() || m.Unit.paused():
	case m.Begin != nil:
		m.begin()
	case m.Ending == "" && m.awaitsTurn():
		m.enterThread()
	case m.Ending == "" && m.open == 0:
		m.complete()
	case m.Ending == "" && len(m.Undo) >= foldAt:
		m.foldUndo()
	case m.Ending == "" || m.active > 0:
	case len(m.Undo) > 0:
		m.compensate(m.Undo[len(m.Undo)-1])
	case len(m.Folded) > 0:
		m.unfoldUndo()
	default:
		m.close(m.Ending)
	}
}

func (m *Machine) begin() {
	m.start(&m.Unit, wire.Task{Begin: m.Begin}, How{Name: "begin", Local: true}, func(r wire.Result) {
		m.Begin, m.stale = nil, true
		m.Run.Caller, m.Run.Engine = r.Begun.Caller, r.Begun.Engine
		if m.Run.Fork = r.Begun.Fork; m.Run.Fork != nil {
			m.Run.SecretBits = m.Run.Fork.SecretBits
		}
		if place := r.Begun.Thread; place != nil {
			m.Run.Thread = &wire.InThread{Place: *place, Queued: true}
		}
		if r.Begun.Entered != nil {
			m.admit(r.Begun.Entered)
		}
		if r.Failure != nil {
			m.end(wire.Failed, r.Failure)
			return
		}
		m.Begun, m.Input = r.Begun, *r.Value
		m.record(flagged(wire.Step{Node: spec.InputRoot, Event: wire.EventStarted, Label: m.Input.Label()}, r))
		m.Edges = make([]*route, len(m.shape().Edges))
		for range m.shape().Nodes {
			m.Nodes = append(m.Nodes, new(node))
		}
		m.link()
	})
}

func (m *Machine) complete() {
	output := &wire.Select{From: m.shape().Output, Scope: m.scope(m.shape().Output.Roots()...)}
	m.start(&m.Unit, wire.Task{Select: output}, How{Name: "output", Local: true}, func(r wire.Result) {
		if r.Failure != nil {
			m.end(wire.Failed, r.Failure)
		} else if m.Ending == "" {
			m.Run.Output = r.Value
			m.close(wire.Completed)
		}
	})
}

func (m *Machine) close(status wire.Status) {
	m.Run.Status, m.Run.Stalls, m.Run.Callees, m.Run.Waits, m.Run.Delay, m.stale = status, nil, nil, nil, "", true
}

// end makes the run wind down: nothing new starts, effects in flight are
// awaited, and finished calls are compensated. The first reason holds.
func (m *Machine) end(status wire.Status, f *wire.Failure) {
	if m.Ending != "" || m.Run.Status.Closed() {
		return
	}
	m.Ending, m.Run.Failure, m.stale = status, f, true
	m.nudge()
	for _, f := range m.inFlight {
		if f.task.Turn != nil || f.task.Verify != nil || f.awaitsPeer() {
			f.abandon()
		}
	}
	for _, u := range m.parked {
		m.wake(u)
	}
	m.wake(&m.Unit)
}

// flagged adds to a step what the heuristic layers found in its result.
func flagged(step wire.Step, r wire.Result) wire.Step {
	if step.Rules = r.Rules; len(r.Rules) > 0 {
		step.Flagged = r.Value
	}
	return step
}

func labelOnly(l security.Label) security.Taint { return security.Source(l, security.Hop{Node: "run"}) }
