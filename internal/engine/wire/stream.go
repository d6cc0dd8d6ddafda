package wire

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/weir/weir/security"
)

// StreamType says what a [StreamEvent] tells.
type StreamType string

// The types of a stream's events.
const (
	StreamText     StreamType = "text"
	StreamWithdraw StreamType = "withdraw"
	StreamCall     StreamType = "call"
	StreamStep     StreamType = "step"
	StreamStatus   StreamType = "status"
	StreamEnd      StreamType = "end"
)

// A StreamEvent is one event of a run's stream. It may hold content, so it goes
// only to the store, and never into a [Task] or a [Result].
type StreamEvent struct {
	ID   StreamID   `json:"id"`
	Type StreamType `json:"type"`
	// Label is that of the fact that the event happened. Its text and arguments may have higher ones.
	Label security.Label `json:"label"`
	Node  string         `json:"node,omitempty"`
	// Message names the reply that Text is a piece of, or that is withdrawn.
	Message string          `json:"message,omitempty"`
	Text    *security.Value `json:"text,omitempty"`
	// Call is the id of a call that is about to run.
	Call      string            `json:"call,omitempty"`
	Tool      string            `json:"tool,omitempty"`
	Arguments map[string]Handle `json:"arguments,omitempty"`
	Step      *Step             `json:"step,omitempty"`
	Status    Status            `json:"status,omitempty"`
	// Run comes with the end, which is not stored.
	Run *Run `json:"-"`
}

// A StreamID is an event's place in its stream, numbered like the sections of a
// book: public events are 1, 2, 3, the private ones after 2 are 2.1, 2.2, and the
// user_identity ones after 2.1 are 2.1.1, 2.1.2. So an id is the same for every
// reader, and counts no event that is more confidential than its own.
type StreamID [security.UserIdentity + 1]int64

// EndOfStream is the id of the last event of every stream.
var EndOfStream = StreamID{math.MaxInt64}

// Next returns the id of the event that follows id, and has the given label.
func (id StreamID) Next(l security.Label) StreamID {
	level := l.Confidentiality()
	id[level]++
	clear(id[level+1:])
	return id
}

// String returns the id as readers see it.
func (id StreamID) String() string {
	if id == EndOfStream {
		return string(StreamEnd)
	}
	parts := make([]string, len(id))
	for i, n := range id {
		parts[i] = strconv.FormatInt(n, 10)
	}
	return strings.TrimSuffix(strings.TrimSuffix(strings.Join(parts, "."), ".0"), ".0")
}

// ParseStreamID reads what [StreamID.String] writes. The empty string is the place before the first event.
func ParseStreamID(s string) (id StreamID, _ error) {
	switch s {
	case "":
		return id, nil
	case string(StreamEnd):
		return EndOfStream, nil
	}
	for i, part := range strings.SplitN(s, ".", len(id)) {
		n, err := strconv.ParseUint(part, 10, 62)
		if err != nil {
			return StreamID{}, errors.New("an event's id looks like 12, 12.3 or end: give the last one that you got, or none to read from the start")
		}
		id[i] = int64(n)
	}
	return id, nil
}
