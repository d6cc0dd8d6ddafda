package interp

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

const (
	// maxEvents bounds the events that a run keeps for nodes that do not wait yet.
	maxEvents = 256
	// maxEventIDs is how many events a run remembers, so that a repeat counts once.
	maxEventIDs = 10_000
)

// events are those that have come to a run.
type events struct {
	// Kept have not been taken by a node yet, and are oldest first.
	Kept []wire.Arrival `json:"kept,omitempty"`
	// Seen holds a digest of the name and the id of each that had one.
	Seen []string `json:"seen,omitempty"`
}

// await parks a call until a time at the latest. Approvals, questions, events and sleeps all wait so.
func (m *Machine) await(c *call, until time.Time) {
	c.Unit.Until = until
	m.park(&c.Unit)
}

// stepWait advances a cleared call that waits for the world.
func (m *Machine) stepWait(c *call) {
	terms, now := c.Prepared.Wait, m.host.Now().UTC()
	if terms.For == spec.ForTime && terms.Unread {
		c.Arrived = &wire.Arrival{}
		m.receive(c)
		return
	}
	if c.Wait == nil {
		c.Wait = &wire.Wait{
			ID: c.ID, Node: c.job.node.spec.Name, For: terms.For, Event: terms.Event,
			Until: cmp.Or(terms.Until, now.Add(terms.Length)), Label: c.label().Label(),
		}
		if terms.For == spec.ForAnswer {
			c.Wait.Question = new(c.Prepared.Args["question"])
		}
		c.Read = c.Read.Join(c.Prepared.Source)
		m.record(c.step(wire.EventWaiting, string(terms.For)))
	}
	if i := slices.IndexFunc(m.Events.Kept, func(e wire.Arrival) bool { return e.Name == terms.Event }); i >= 0 && c.Arrived == nil {
		c.Arrived, m.Events.Kept = new(m.Events.Kept[i]), slices.Delete(m.Events.Kept, i, i+1)
	}
	switch {
	case c.Arrived != nil:
		m.receive(c)
	case now.Before(c.Wait.Until):
		m.await(c, c.Wait.Until)
	case terms.For == spec.ForTime:
		m.endSleep(c)
	default:
		m.fail(c, &wire.Failure{Kind: wire.Permanent, Message: c.Tool + " timed out, since nothing came"})
	}
}

// endSleep ends a sleep. What chose its time has decided when all that follows runs.
func (m *Machine) endSleep(c *call) {
	c.job.node.Control = c.job.node.Control.Join(c.label())
	m.finishCall(c, c.step(wire.EventDone, ""), new(wire.Absent(c.label())))
}

// receive makes what has arrived the call's result. If it does not fit, the call waits on.
// For a sleep, it reads the time.
func (m *Machine) receive(c *call) {
	p := c.Prepared
	request := &wire.Call{ID: c.ID, Tool: c.Tool, Args: p.Args, Facts: p.Facts, Input: p.Input, Arrived: c.Arrived}
	m.release(&c.Unit)
	task := wire.Task{Node: c.job.node.spec.Name, Label: c.Context.Join(c.Counters), Call: request}
	m.start(&c.Unit, task, How{Name: c.Tool, Local: true}, func(r wire.Result) {
		switch f := r.Failure; {
		case r.Sleep != nil:
			p.Wait, c.Arrived = r.Sleep, nil
		case f == nil:
			step := flagged(c.step(wire.EventDone, ""), r)
			step.Label = r.Value.Label()
			m.finishCall(c, step, r.Value)
		case f.Kind == wire.Invalid:
			c.Arrived = nil
			m.record(c.step(wire.EventRefused, f.Message))
		default:
			m.failed(c, r)
		}
	})
}

// Answer takes the answer to an open question. Any other changes nothing.
func (m *Machine) Answer(a wire.Arrival) {
	for _, u := range m.parked {
		if c := u.call; c != nil && c.Wait != nil && c.Wait.For == spec.ForAnswer && c.ID == a.ID && c.Arrived == nil {
			c.Arrived, u.Until = &a, time.Time{}
			m.wake(u)
		}
	}
}

// Event takes an event, and keeps it until a node waits for it. A repeat changes nothing.
func (m *Machine) Event(e wire.Arrival) {
	digest := wire.Digest(e.Name, e.ID)[:16]
	if !spec.ValidName(e.Name) || e.ID != "" && slices.Contains(m.Events.Seen, digest) || m.Run.Status.Closed() {
		return
	}
	if len(m.Events.Kept) >= maxEvents {
		m.record(wire.Step{Node: spec.InputRoot, Event: wire.EventRefused, Note: fmt.Sprintf("an event was dropped, since %d others have not been taken", maxEvents)})
		return
	}
	if m.Events.Kept = append(m.Events.Kept, e); e.ID != "" {
		m.Events.Seen = append(m.Events.Seen[max(0, len(m.Events.Seen)+1-maxEventIDs):], digest)
	}
	for _, u := range m.parked {
		if u.call != nil && u.call.Wait != nil && u.call.Wait.Event == e.Name {
			u.Until = time.Time{}
			m.wake(u)
		}
	}
}
