package starter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// A Wait is a step that waits for the world: for an answer, an event or a time.
type Wait struct {
	// ID is what [Client.Answer] takes.
	ID   string `json:"id"`
	Run  string `json:"run"`
	Node string `json:"node"`
	// For is question, event or sleep.
	For string `json:"for"`
	// Event is the name that [Client.SendEvent] takes.
	Event string `json:"event,omitempty"`
	// Question is what a model asks, which may be untrusted.
	Question string `json:"question,omitempty"`
	// Label is that of the question or the time, and of what decided that the run waits.
	Label security.Label `json:"label"`
	// Until is when a sleep ends, or the others time out.
	Until time.Time `json:"until"`
}

// Waits lists what a run waits for besides approvals, and what the runs that it waits for do.
func (c *Client) Waits(ctx context.Context, id string) (waits []Wait, err error) {
	family, err := c.family(ctx, id)
	for _, r := range family {
		values := c.resolver(ctx, r.Key)
		for _, w := range r.Waits {
			wait := Wait{ID: w.ID, Run: r.ID, Node: w.Node, For: string(w.For), Event: w.Event, Label: w.Label, Until: w.Until}
			if w.Question != nil {
				wait.Question = values.text(*w.Question)
			}
			waits = append(waits, wait)
		}
		err = errors.Join(err, values.err)
	}
	return waits, err
}

// Answer answers the question with the given id, which may be empty if the run has only
// one open. It returns when the run has taken an answer; of two, the first counts.
func (c *Client) Answer(ctx context.Context, run, question, answer string) error {
	waits, err := c.Waits(ctx, run)
	if err != nil {
		return err
	}
	waits = slices.DeleteFunc(waits, func(w Wait) bool { return w.For != string(spec.ForAnswer) || question != "" && w.ID != question })
	if len(waits) == 0 {
		return fmt.Errorf("%w: %s has no such open question", ErrState, run)
	} else if len(waits) > 1 {
		return fmt.Errorf("%w: %s has %d open questions; give the id of one", ErrInvalid, run, len(waits))
	}
	r, err := c.record(ctx, waits[0].Run)
	if err != nil {
		return err
	}
	value, _ := text.Marshal(answer) // A string always has a form in JSON.
	if err := c.deliver(ctx, r, wire.AnswerSignal, wire.Arrival{ID: waits[0].ID}, value); err != nil {
		return err
	}
	return confirm(ctx, func() (bool, error) {
		now, err := c.store().RunByKey(ctx, r.Key)
		return !slices.ContainsFunc(now.Waits, func(w wire.Wait) bool { return w.ID == waits[0].ID }), err
	})
}

// maxEventID keeps an event's signal small.
const maxEventID = 255

// SendEvent gives a run the event of that name, with a value in JSON. If no node
// waits for it yet, the run keeps it. Events with the same name and id count
// once, so a send that failed can be repeated; the id shows in Temporal's history.
func (c *Client) SendEvent(ctx context.Context, run, name, id string, value json.RawMessage) error {
	r, err := c.find(ctx, run)
	if err != nil {
		return err
	} else if r.Status.Closed() {
		return fmt.Errorf("%w: %s has ended as %s", ErrState, run, r.Status)
	}
	g, _, err := c.store().Graph(ctx, r.Graph)
	if err != nil {
		return err
	}
	if len(id) > maxEventID {
		return fmt.Errorf("%w: an event's id may be %d bytes", ErrInvalid, maxEventID)
	}
	if value, err = g.AcceptEvent(name, value); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return c.deliver(ctx, r, wire.EventSignal, wire.Arrival{ID: id, Name: name}, value)
}

// deliver stores a value, and signals only the id of its row.
func (c *Client) deliver(ctx context.Context, r wire.Run, signal string, a wire.Arrival, value json.RawMessage) (err error) {
	if err := spec.CheckSize(value, spec.MaxInput); err != nil {
		return fmt.Errorf("%w: the %s %w", ErrInvalid, signal, err)
	}
	if a.Row, err = c.supply(ctx, r.Key, value); err != nil {
		return err
	}
	return c.signal(ctx, r.ID, signal, a)
}
