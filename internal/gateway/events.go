package gateway

import (
	"context"
	"encoding/json"
	"iter"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

// An Event is an event of a run's stream, as much of it as its caller is cleared for.
type Event struct {
	ID   string          `json:"id"`
	Type wire.StreamType `json:"type"`
	Node string          `json:"node,omitempty"`
	// Label combines the labels of all that the event shows.
	Label security.Label `json:"label"`
	// Withheld says that the text, or a part of an argument, is above the caller's clearance.
	Withheld bool         `json:"withheld,omitempty"`
	Message  string       `json:"message,omitempty"`
	Text     string       `json:"text,omitempty"`
	Call     *Call        `json:"call,omitempty"`
	Step     *Step        `json:"step,omitempty"`
	Status   wire.Status  `json:"status,omitempty"`
	Run      *wire.Answer `json:"run,omitempty"`
}

// A Call is about to run. Its arguments have null for each part that is withheld.
type Call struct {
	ID        string                     `json:"id"`
	Tool      string                     `json:"tool"`
	Arguments map[string]json.RawMessage `json:"arguments"`
}

// A Step is what a caller is told of one. It lacks the step's number, which would
// count those withheld, the scanner's rules, which would help to evade them, and people's names.
type Step struct {
	Time  time.Time  `json:"time"`
	Tool  string     `json:"tool,omitempty"`
	Call  string     `json:"call,omitempty"`
	Event wire.Event `json:"event"`
	Note  string     `json:"note,omitempty"`
}

// ParseEventID reads the id of the last event that a caller got, which is empty if it got none.
func ParseEventID(id string) (wire.StreamID, error) {
	last, err := wire.ParseStreamID(id)
	if err != nil {
		return last, problem.New(http.StatusBadRequest, err.Error())
	}
	return last, nil
}

// Events returns the events of one of the caller's runs after the given one, as
// they happen. They stop after the end or an error, as when the caller's token expires.
func (g *Gateway) Events(ctx context.Context, caller token.Caller, id string, after wire.StreamID) (iter.Seq2[Event, error], error) {
	run, err := g.findOwn(ctx, caller, id)
	if err == nil && run.Status.Closed() {
		_, err = g.Read(ctx, caller, id, 0, "") // It may have been erased.
	}
	if err != nil {
		return nil, err
	}
	return func(yield func(Event, error) bool) {
		ctx, cancel := context.WithDeadline(ctx, caller.Expires)
		defer cancel()
		for stored, err := range g.store.Follow(ctx, run.Key, after) {
			var e Event
			if err == nil {
				if !security.Cleared(caller.Clearance, stored.Label) {
					continue
				}
				e, err = g.show(ctx, caller, run, stored)
			}
			if err != nil {
				yield(Event{}, err)
				return
			}
			if !yield(e, nil) {
				return
			}
		}
	}, nil
}

// show returns an event that the caller may know of, without the parts that it may not read.
func (g *Gateway) show(ctx context.Context, caller token.Caller, run wire.Run, s wire.StreamEvent) (Event, error) {
	e := Event{ID: s.ID.String(), Type: s.Type, Node: s.Node, Label: s.Label, Message: s.Message, Status: s.Status}
	switch s.Type {
	case wire.StreamText:
		if text := e.admit(*s.Text, caller.Clearance); !e.Withheld {
			e.Text = text.String()
		}
	case wire.StreamCall:
		e.Call = &Call{ID: s.Call, Tool: s.Tool, Arguments: map[string]json.RawMessage{}}
		for _, name := range slices.Sorted(maps.Keys(s.Arguments)) {
			v, err := g.store.Resolve(ctx, run.Key, s.Arguments[name])
			if err != nil {
				return e, err
			}
			e.Call.Arguments[name] = e.admit(v, caller.Clearance).JSON()
		}
	case wire.StreamStep:
		e.Step = &Step{Time: s.Step.Time, Tool: s.Step.Tool, Call: s.Step.Call, Event: s.Step.Event, Note: s.Step.Note}
	case wire.StreamEnd:
		answer, err := g.Read(ctx, caller, run.ID, 0, "")
		e.Run, e.Label, e.Withheld = &answer, answer.Label, answer.Withheld
		return e, err
	}
	return e, nil
}

// admit returns v without its parts above the clearance, and notes in e what is shown and whether anything is not.
func (e *Event) admit(v security.Value, clearance security.Confidentiality) security.Value {
	v = security.Withhold(v, clearance)
	for _, part := range v.Parts() {
		if security.Cleared(clearance, part.Label) {
			e.Label = e.Label.Join(part.Label)
		} else {
			e.Withheld = true
		}
	}
	return v
}
