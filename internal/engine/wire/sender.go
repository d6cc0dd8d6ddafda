package wire

import (
	"context"
	"encoding/json"
	"time"
)

// CancelSignal carries the [Sender] of the cancel that follows it. Alone it does nothing.
const CancelSignal = "cancelled_by"

// WholeRun stands for the run where a node is named. No node can have this name.
const WholeRun = "(run)"

// What people did to a run, beside deciding about its calls.
const (
	EventCancelled Event = "cancelled"

	Resumed      Ruling = "resumed"
	MarkedDone   Ruling = "marked_done"
	MarkedFailed Ruling = "marked_failed"
	CancelAsked  Ruling = "cancelled"
)

// OfGate reports whether r is about letting a call through.
func (r Ruling) OfGate() bool {
	return r != Resumed && r != MarkedDone && r != MarkedFailed && r != CancelAsked && r != ApprovedInPart && r != DecisionRefused
}

// A Sender is who resumes or cancels a run.
type Sender struct {
	By   string `json:"by,omitempty"`
	Note string `json:"note,omitempty"`
	// Verified says that By is the subject of a token. Anyone can put that in a
	// signal, so it is believed only if the store has the signal's [ProofRow].
	Verified bool `json:"verified,omitempty"`
}

// ProofRow returns the id of the row with which the gateway vouches for a signal.
func ProofRow[T Sender | Resume](signal T) string {
	data, _ := json.Marshal(signal) // Strings and booleans always encode.
	return "signal-" + Digest(string(data))
}

// A Cancel is a request to stop that a run has taken up.
type Cancel struct {
	By       string    `json:"by"`
	Verified bool      `json:"verified"`
	Time     time.Time `json:"time"`
}

type subjectKey struct{}

// WithSubject returns a context for acting on behalf of the subject of a verified token.
func WithSubject(ctx context.Context, subject string) context.Context {
	return context.WithValue(ctx, subjectKey{}, subject)
}

// SenderOf returns the subject in ctx or, if there is none, whoever by names.
func SenderOf(ctx context.Context, by, note string) Sender {
	if subject, ok := ctx.Value(subjectKey{}).(string); ok {
		return Sender{subject, note, true}
	}
	return Sender{by, note, false}
}
