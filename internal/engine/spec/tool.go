package spec

import (
	"context"
	"encoding/json"
	"maps"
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
