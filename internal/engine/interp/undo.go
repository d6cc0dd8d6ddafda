package interp

import (
	"encoding/json"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// An undo is a finished call, as its compensation needs it.
type undo struct {
	Node    string         `json:"node"`
	Call    wire.Call      `json:"call"`
	Label   security.Taint `json:"label"`
	Timeout time.Duration  `json:"timeout"`
}

// compensate undoes one call. The decision that let the call run covers this too.
func (m *Machine) compensate(u *undo) {
	step := wire.Step{Node: u.Node, Tool: u.Call.Tool, Call: u.Call.ID, Event: wire.EventCompensated, Label: u.Label.Label()}
	finish := func() {
		m.Undo = m.Undo[:len(m.Undo)-1]
		m.release(&m.Unit)
		m.record(step)
		m.wake(&m.Unit)
	}
	switch {
	case m.Unit.markedFailed("") != nil:
		step.Event, step.Note = wire.EventFailed, "a person gave up its compensation"
		finish()
	case m.Unit.supplied() != "":
		step.Note = "by a person"
		finish()
	default:
		m.start(&m.Unit, wire.Task{Node: u.Node, Label: u.Label, Call: &u.Call}, How{Name: u.Call.Tool, Timeout: u.Timeout}, func(r wire.Result) {
			if r.Failure == nil {
				finish()
			} else if !m.retry(&m.Unit, r.Failure, spec.DefaultAttempts, step) {
				m.stall(&m.Unit, r.Failure, step, u.Call.ID)
			}
		})
	}
}

// foldUndo moves the oldest finished calls to the store, so that the state stays small.
func (m *Machine) foldUndo() {
	data, err := json.Marshal(m.Undo[:foldAt])
	if err != nil {
		panic(err)
	}
	m.start(&m.Unit, wire.Task{Save: data}, How{Name: "fold", Local: true}, func(r wire.Result) {
		m.Undo, m.Folded = m.Undo[foldAt:], append(m.Folded, r.Rows)
	})
}

// unfoldUndo brings back the newest of them.
func (m *Machine) unfoldUndo() {
	last := len(m.Folded) - 1
	m.start(&m.Unit, wire.Task{Load: m.Folded[last]}, How{Name: "unfold"}, func(r wire.Result) {
		m.Undo, m.Folded = nil, m.Folded[:last]
		if err := json.Unmarshal(r.Chunk, &m.Undo); err != nil {
			panic(err)
		}
	})
}
