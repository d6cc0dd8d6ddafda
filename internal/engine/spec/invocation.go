package spec

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/weir/weir/security"
)

// PermanentError is a tool's error that trying again will not change.
type PermanentError struct{ Err error }

func (e *PermanentError) Error() string { return e.Err.Error() }
func (e *PermanentError) Unwrap() error { return e.Err }

// VouchedError is a tool's error whose text holds nothing from a third party.
type VouchedError struct{ Err error }

func (e *VouchedError) Error() string { return e.Err.Error() }
func (e *VouchedError) Unwrap() error { return e.Err }

// UnknownOutcomeError is a tool's error after which its effect may have happened or not.
type UnknownOutcomeError struct{ Err error }

func (e *UnknownOutcomeError) Error() string { return e.Err.Error() }
func (e *UnknownOutcomeError) Unwrap() error { return e.Err }

// NotAttemptedError is a tool's error which says that the call was turned away
// before it began, and will be until a person mends something. The call stalls.
type NotAttemptedError struct {
	// Reason goes into history, so it must be in Weir's own words.
	Reason string
}

func (e *NotAttemptedError) Error() string { return e.Reason }

// An Invocation is one call in progress, as the tool's code sees it.
type Invocation struct {
	// ID is the call's idempotency key.
	ID string
	// Facts holds the value of each of [Tool.Facts].
	Facts map[string]json.RawMessage
	// Earlier holds, for a check that reads them, the arguments of the tool's earlier calls.
	Earlier []json.RawMessage

	mu       sync.Mutex
	marks    []Mark
	reported *security.Label
}

type invocationKey struct{}

// Context returns a context that carries inv.
func (inv *Invocation) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, invocationKey{}, inv)
}

// InvocationOf returns the call that ctx belongs to. Outside a run, as in a
// tool's own unit test, it is one that nothing reads.
func InvocationOf(ctx context.Context) *Invocation {
	if inv, ok := ctx.Value(invocationKey{}).(*Invocation); ok {
		return inv
	}
	return &Invocation{}
}

// Mark labels a part of the result higher.
func (inv *Invocation) Mark(m Mark) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.marks = append(inv.marks, m)
}

// ReportLabel passes on the label that an MCP server or another graph sent for the
// whole result. It can only raise, unless the tool is declared trust_labels.
func (inv *Invocation) ReportLabel(l security.Label) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.reported = &l
}

// Raised is what a tool's code has said of the label of one result.
type Raised struct {
	Reported *security.Label `json:"reported,omitempty"`
	Marks    []Mark          `json:"marks,omitempty"`
}

// Raised returns what the code has said so far, or nil if that is nothing.
func (inv *Invocation) Raised() *Raised {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if inv.reported == nil && len(inv.marks) == 0 {
		return nil
	}
	return &Raised{inv.reported, inv.marks}
}

// Raise says the same again, for a replay of the call.
func (inv *Invocation) Raise(r Raised) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.reported, inv.marks = r.Reported, r.Marks
}

// Labels returns the label that t adds to this call's result, and the parts
// that its code marked.
func (inv *Invocation) Labels(t *Tool) (security.Label, []Mark) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	switch {
	case inv.reported == nil:
		return t.Source, inv.marks
	case t.TrustLabels:
		return t.declared(security.Label{}).Join(*inv.reported), inv.marks
	}
	return t.Source.Join(*inv.reported), inv.marks
}
