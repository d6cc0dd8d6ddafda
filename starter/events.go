package starter

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// EventType says what an [Event] tells.
type EventType = wire.StreamType

// The types of event. Only an agent that declares stream has the first three.
const (
	EventText     = wire.StreamText     // Text is the next piece of Message.
	EventWithdraw = wire.StreamWithdraw // All the text of Message is void.
	EventCall     = wire.StreamCall     // Call is about to run.
	EventStep     = wire.StreamStep     // Step has happened.
	EventStatus   = wire.StreamStatus   // The run's Status is now running, waiting or stalled.
	EventEnd      = wire.StreamEnd      // Run has ended, and holds the whole output.
)

// An Event is one thing that a run tells as it goes.
type Event struct {
	// ID is what [Client.Events] takes to go on after this event.
	ID   string    `json:"id"`
	Type EventType `json:"type"`
	Node string    `json:"node,omitempty"`
	// Label combines the labels of all that the event holds.
	Label security.Label `json:"label"`
	// Message names one reply of a model. Those of parallel agents come interleaved.
	Message string `json:"message,omitempty"`
	Text    string `json:"text,omitempty"`
	Call    *Call  `json:"call,omitempty"`
	Step    *Step  `json:"step,omitempty"`
	Status  Status `json:"status,omitempty"`
	Run     *Run   `json:"run,omitempty"`
}

// A Call is a call of a tool that the gate has let through.
type Call struct {
	ID        string                     `json:"id"`
	Tool      string                     `json:"tool"`
	Arguments map[string]json.RawMessage `json:"arguments"`
}

// Events yields a run's events as they happen: those after the one whose ID is
// given or, with none, all. It stops after [EventEnd], or after an error; call
// it again with the last ID, and nothing is missed or repeated.
func (c *Client) Events(ctx context.Context, id, after string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		last, err := wire.ParseStreamID(after)
		if err != nil {
			yield(Event{}, fmt.Errorf("follow %s: %w", id, err))
			return
		}
		r, err := c.record(ctx, id)
		if err != nil {
			yield(Event{}, err)
			return
		}
		for stored, err := range c.store().Follow(ctx, r.Key, last) {
			var e Event
			if err == nil {
				e, err = c.resolveEvent(ctx, r.Key, stored)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

func (c *Client) resolveEvent(ctx context.Context, key string, s wire.StreamEvent) (Event, error) {
	e := Event{ID: s.ID.String(), Type: s.Type, Node: s.Node, Label: s.Label, Message: s.Message, Status: s.Status}
	values := c.resolver(ctx, key)
	switch s.Type {
	case EventText:
		e.Text, e.Label = s.Text.String(), e.Label.Join(s.Text.Taint().Label())
	case EventCall:
		e.Call = &Call{ID: s.Call, Tool: s.Tool, Arguments: map[string]json.RawMessage{}}
		for name, h := range s.Arguments {
			e.Call.Arguments[name], e.Label = values.get(h).JSON(), e.Label.Join(h.Label())
		}
	case EventStep:
		e.Step = new(publicStep(*s.Step))
	case EventEnd:
		run, err := c.resolveRun(ctx, *s.Run)
		e.Run, e.Label = &run, run.Label
		return e, err
	}
	return e, values.err
}
