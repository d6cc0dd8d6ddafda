package spec

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/weir/weir/security"
)

// The tools that every agent has.
const (
	InspectTool    = "inspect_variable"
	QuarantineTool = "quarantined_llm"
)

// A Tool is code, or another graph, with all that is declared about it.
type Tool struct {
	Name        string  `json:"name"`
	Description string  `json:"description"`
	Input       *Schema `json:"input"`
	// Guessed says that no server or lock file gave Input, which has only the arguments that the graph names.
	Guessed bool `json:"-"`
	// Output is the type of its result, where that is known.
	Output *Schema `json:"output,omitempty"`
	// Run gets arguments that fit Input, and an [Invocation] in its context.
	Run  func(ctx context.Context, args json.RawMessage) (json.RawMessage, error) `json:"-"`
	Peer *Peer                                                                    `json:"peer,omitempty"`
	// Wait and Agent stand in place of code too.
	Wait  *Wait  `json:"wait,omitempty"`
	Agent *Agent `json:"agent,omitempty"`

	// As a source. An axis that is nil has the graph's default.
	SourceIntegrity *security.Integrity       `json:"source_integrity,omitempty"`
	Confidentiality *security.Confidentiality `json:"confidentiality,omitempty"`
	Transform       bool                      `json:"transform,omitempty"`
	TrustLabels     bool                      `json:"trust_labels,omitempty"`
	Marks           []Mark                    `json:"marks,omitempty"`
	Readers         []ReaderRule              `json:"readers,omitempty"`
	// Choices are the parts of its results that a permit may let a call pick from.
	Choices []security.Path `json:"choices,omitempty"`

	// As a sink. Build sets Policy.OnViolation from OnViolation and the graph's.
	Policy      security.Policy     `json:"policy"`
	OnViolation *security.Mode      `json:"on_violation,omitempty"`
	Binds       map[string]Selector `json:"bind,omitempty"`
	Check       *Check              `json:"check,omitempty"`
	Audited     []string            `json:"audited,omitempty"`
	// Facts are bound values that are no arguments. Its code finds them in its [Invocation].
	Facts map[string]Selector `json:"facts,omitempty"`
	// ReadsCalls gives its check the earlier calls, and MaxCalls bounds the calls of one run.
	ReadsCalls bool `json:"check_reads_calls,omitempty"`
	MaxCalls   int  `json:"max_calls,omitempty"`
	// Audience names the arguments or facts that say who will receive a call.
	Audience []string    `json:"audience,omitempty"`
	Permits  *Permitting `json:"permits,omitempty"`
	// Approvers says who may decide a call that is held.
	Approvers Approvers `json:"approvers,omitzero"`

	Idempotent bool `json:"idempotent,omitempty"`
	// Fast tools are quick and read-only, and run inside the workflow's own task.
	Fast bool `json:"fast,omitempty"`
	// Concurrent tools may run at the same time as the other calls of a model's turn.
	Concurrent bool                                                          `json:"concurrent,omitempty"`
	Attempts   int                                                           `json:"attempts"`
	Timeout    time.Duration                                                 `json:"timeout"`
	Compensate func(ctx context.Context, args, result json.RawMessage) error `json:"-"`

	// Source is the label that it adds to a result, and Version is a digest of
	// its declaration. Build sets both.
	Source  security.Label `json:"source"`
	Version string         `json:"version"`
}

// A Peer is another graph, or an A2A agent, reached over HTTP.
type Peer struct {
	Graph string `json:"graph"`
	// A2A says that it is an agent, and no graph. Remote reaches it.
	A2A    bool   `json:"a2a,omitempty"`
	Remote Remote `json:"-"`
	// URL is where the other graph is served. If it is empty, the worker's Peers say where.
	URL string `json:"-"`
}

// A Mark labels the parts of a value at Path higher.
type Mark struct {
	Path  security.Path  `json:"path"`
	Label security.Label `json:"label"`
	// Hidden keeps them out of a model's sight even when hiding is off.
	Hidden bool `json:"hidden,omitempty"`
}

// A Check is the author's judgement of one call's arguments.
type Check struct {
	Run func(ctx context.Context, args json.RawMessage) (Verdict, error) `json:"-"`
	// Roles are those that it can ask for, and AsksCaller says that it can ask the run's caller, where that is known.
	Roles      []string `json:"roles,omitempty"`
	AsksCaller bool     `json:"asks_caller,omitempty"`
}

// A Verdict is a check's answer. The zero Verdict denies.
type Verdict struct {
	Answer security.Verdict
	Reason string
	// Approvers adds to the tool's, for a call that it asks about.
	Approvers *Approvers
	// Caller addresses the question to the run's caller.
	Caller bool
}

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

// MayHaveEffect is false for a tool that is declared only to read, and for those that are Weir's own work.
func (t *Tool) MayHaveEffect() bool {
	return !t.Fast && t.Wait == nil && t.Agent == nil && t.Name != InspectTool && t.Name != QuarantineTool
}

// Bound returns all that the graph supplies to a call: bound arguments and facts.
func (t *Tool) Bound() map[string]Selector {
	all := map[string]Selector{}
	maps.Copy(all, t.Binds)
	maps.Copy(all, t.Facts)
	return all
}

// LeastSource returns the label that t adds to every result, whatever a server or a peer says.
func (t *Tool) LeastSource() security.Label {
	if t.TrustLabels {
		return t.declared(security.Label{})
	}
	return t.Source
}

// declared returns the tool's own label, with each axis that it does not declare from fallback.
func (t *Tool) declared(fallback security.Label) security.Label {
	i, c := fallback.Integrity(), fallback.Confidentiality()
	if t.SourceIntegrity != nil {
		i = *t.SourceIntegrity
	}
	if t.Confidentiality != nil {
		c = *t.Confidentiality
	}
	return security.NewLabel(i, c)
}

// AnyValues returns a schema with the named arguments, each of which may be anything.
func AnyValues(arguments []string) *Schema {
	properties := map[string]struct{}{}
	for _, argument := range arguments {
		properties[argument] = struct{}{}
	}
	data, _ := json.Marshal(properties) // Neither this nor parsing it can fail.
	schema, _ := ParseSchema([]byte(`{"type":"object","properties":` + string(data) + `}`))
	return schema
}
