package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/weir/weir/internal/engine/interp"
	"github.com/weir/weir/internal/engine/wire"
)

// signals are those that have been received and are well formed.
type signals struct {
	Decisions  []wire.Decision `json:"decisions,omitempty"`
	Resumes    []wire.Resume   `json:"resumes,omitempty"`
	Cancellers []wire.Sender   `json:"cancellers,omitempty"`
	Answers    []wire.Arrival  `json:"answers,omitempty"`
	Events     []wire.Arrival  `json:"events,omitempty"`
}

func (s signals) count() int {
	return len(s.Decisions) + len(s.Resumes) + len(s.Cancellers) + len(s.Answers) + len(s.Events)
}

// signalled reports whether there is something to receive. The first release's runs read only approvals and resumes.
func (d *driver) signalled() bool {
	return d.approvals.Len()+d.resumes.Len() > 0 || d.machine.Run.Engine > 0 && d.cancellers.Len()+d.answers.Len()+d.events.Len() > 0
}

func (d *driver) receive() signals {
	s := signals{Decisions: drain[wire.Decision](d.approvals), Resumes: drain[wire.Resume](d.resumes)}
	if d.machine.Run.Engine > 0 {
		s.Cancellers = drain[wire.Sender](d.cancellers)
		s.Answers, s.Events = drain[wire.Arrival](d.answers), drain[wire.Arrival](d.events)
	}
	return s
}

func drain[T any](ch workflow.ReceiveChannel) []T {
	var all []T
	for {
		var raw json.RawMessage
		if !ch.ReceiveAsync(&raw) {
			return all
		}
		var signal T
		if len(raw) <= wire.MaxSignal && json.Unmarshal(raw, &signal) == nil {
			all = append(all, signal)
		}
	}
}

// deliver may yield, to look up a sender's proof.
func (d *driver) deliver(s signals) {
	for _, decision := range s.Decisions {
		d.machine.Decide(decision)
	}
	for _, answer := range s.Answers {
		d.machine.Answer(answer)
	}
	for _, event := range s.Events {
		d.machine.Event(event)
	}
	for _, resolution := range s.Resumes {
		resolution.Verified = resolution.Verified && d.stored(wire.ProofRow(resolution))
		d.machine.Resume(resolution)
	}
	for _, sender := range s.Cancellers {
		sender.Verified = sender.Verified && d.stored(wire.ProofRow(sender))
		d.machine.NameCanceller(sender)
	}
}

// stored reports whether the store has a row of this run.
func (d *driver) stored(row string) bool {
	if d.machine.Run.Engine == 0 {
		return false
	}
	r := d.perform(d.ctx, d.task(wire.Task{Load: []string{row}}), interp.How{Name: "verify", Local: true})
	return r != nil && r.Failure == nil
}
