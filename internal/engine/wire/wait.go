package wire

import (
	"encoding/json"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// The signals that bring what a run waits for. The payload of each is an [Arrival].
const (
	AnswerSignal = "answer"
	EventSignal  = "event"
)

// An Arrival is the answer to a question, or an event.
type Arrival struct {
	// ID is the question's, or the sender's own id for the event, by which a repeat counts once.
	ID string `json:"id,omitempty"`
	// Name is the event's.
	Name string `json:"name,omitempty"`
	// Value is the content. Row holds it instead, out of history.
	Value json.RawMessage `json:"value,omitempty"`
	Row   string          `json:"row,omitempty"`
}

// WaitTerms say what a prepared call will wait for, and until when or for how long.
type WaitTerms struct {
	For    spec.WaitKind `json:"for"`
	Event  string        `json:"event,omitempty"`
	Until  time.Time     `json:"until,omitzero"`
	Length time.Duration `json:"length,omitempty"`
	// Unread says that a sleep's time is left out, since history may hold it only once the gate has cleared the call.
	Unread bool `json:"unread,omitempty"`
}

// A Wait is a call that waits for an answer, an event or a time.
type Wait struct {
	// ID is the call's, which an answer must give.
	ID    string        `json:"id"`
	Node  string        `json:"node"`
	For   spec.WaitKind `json:"for"`
	Event string        `json:"event,omitempty"`
	// Question is what the user is asked.
	Question *Handle   `json:"question,omitempty"`
	Until    time.Time `json:"until"`
	// Label is the call's: that of the question or the time, and of what decided that the run waits.
	Label security.Label `json:"label"`
}

// An OpenWait is a [Wait] as an outside caller reads it.
type OpenWait struct {
	ID       string         `json:"id"`
	For      spec.WaitKind  `json:"for"`
	Event    string         `json:"event,omitempty"`
	Question string         `json:"question,omitempty"`
	Label    security.Label `json:"label"`
	Until    time.Time      `json:"until"`
}
