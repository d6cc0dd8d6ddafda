package wire

import "github.com/weir/weir/security"

// Busy says what a message does when an earlier one of its thread has not ended. Empty means [Queue].
type Busy string

// The choices.
const (
	Queue     Busy = "queue"
	Refuse    Busy = "refuse"
	Interrupt Busy = "cancel"
)

// Valid reports whether b is one of the choices.
func (b Busy) Valid() bool { return b == "" || b == Queue || b == Refuse || b == Interrupt }

// An Address names the thread that a message is sent to, among those of its graph
// and its caller. The name may be personal data, so only the store holds it.
type Address struct {
	Name string `json:"name"`
	Busy Busy   `json:"busy,omitempty"`
}

// A Place is where a run stands in its thread.
type Place struct {
	// Key is random, so a thread that takes the name of a forgotten one shares nothing with it.
	Key string `json:"key"`
	// Seq counts a thread's messages from 1. It is 0 for one that was refused.
	Seq int `json:"seq"`
}

// InThread is what a run's record says of the run as a message.
type InThread struct {
	Place
	// Queued says that it waits for earlier messages.
	Queued bool `json:"queued,omitempty"`
	// Transcripts has the last row of each conversation of an agent that remembers, oldest first.
	Transcripts []Transcript `json:"transcripts,omitempty"`
	// Routing has the labels of what decided whether its agents ran. There is one for each
	// integrity and level, so that a label which is hidden from an agent covers no other.
	Routing []security.Label `json:"routing,omitempty"`
}

// A Transcript names one conversation of an agent.
type Transcript struct {
	Node string `json:"node"`
	Head string `json:"head"`
}

// Entered says that a message's turn has come.
type Entered struct {
	// SecretBits is how many the thread has spent.
	SecretBits int `json:"secret_bits,omitempty"`
}

// NextInThread is the resume signal that makes a queued message look at once
// whether its turn has come. The store decides that, so a stray one does no harm.
var NextInThread = Resume{Stall: "thread"}
