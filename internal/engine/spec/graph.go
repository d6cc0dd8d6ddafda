// Package spec is a graph as data. Go and YAML both build it, [Graph.Build]
// validates it, and everything else reads it. All of it but code and secrets
// encodes as JSON.
package spec

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

// Graph is everything that a graph's author declares.
type Graph struct {
	Name     string           `json:"name"`
	Input    Input            `json:"input"`
	Security Security         `json:"security"`
	Limits   Limits           `json:"limits"`
	Tools    map[string]*Tool `json:"tools"`
	Nodes    []*Node          `json:"nodes"`
	Edges    []*Edge          `json:"edges"`
	// Description is for its A2A card.
	Description string `json:"description,omitempty"`
	// Output is the run's result. Build makes it the last node's if it is empty.
	Output Selector `json:"output"`
	// FileDigest stands for the text of the file that the graph was read from, its
	// checks and conditions included. It is empty for a graph written in Go.
	FileDigest string `json:"file_digest,omitempty"`
	// Closers release what the tools hold, such as child processes.
	Closers []io.Closer `json:"-"`
	// Notes are what its author should know of how it was read. weir check shows them as warnings.
	Notes []string `json:"-"`
	// Acknowledged holds the ids of the warnings that its author has accepted.
	Acknowledged []string `json:"acknowledged,omitempty"`

	nodes      map[string]*Node
	conditions map[string]*Condition
}

// New returns a graph with the default settings and no nodes.
func New(name string) *Graph {
	return &Graph{Name: name, Tools: map[string]*Tool{}, Security: Security{
		AutoHide:         true,
		DefaultIntegrity: security.Untrusted,
		AuditLog:         true,
		OutcomeBits:      8,
		ApprovalExpiry:   72 * time.Hour,
		Scanning:         guard.Flag,
		StateValidation:  guard.Block,
		OutputValidation: guard.Block,
	}}
}

// Node returns the node of a built graph with the given name, or nil.
func (g *Graph) Node(name string) *Node { return g.nodes[name] }

// Condition returns the condition of the edge with the given [Edge.Key], or nil.
func (g *Graph) Condition(key string) *Condition { return g.conditions[key] }

// Security holds a graph's flow-control settings.
type Security struct {
	OnViolation            security.Mode            `json:"on_violation"`
	AutoHide               bool                     `json:"auto_hide_untrusted"`
	DefaultIntegrity       security.Integrity       `json:"default_integrity"`
	DefaultConfidentiality security.Confidentiality `json:"default_confidentiality"`
	AllowUntrustedTools    []string                 `json:"allow_untrusted_tools,omitempty"`
	// TrustLabels names the HTTP callers whose labels are believed.
	TrustLabels      []string      `json:"trust_labels,omitempty"`
	AuditLog         bool          `json:"enable_audit_log"`
	SignedApprovals  bool          `json:"signed_approvals"`
	ApprovalExpiry   time.Duration `json:"approval_expiry"`
	Scanning         guard.Mode    `json:"scanning"`
	StateValidation  guard.Mode    `json:"state_validation"`
	OutputValidation guard.Mode    `json:"output_validation"`
	// OutcomeBits is how often a model or an error path may learn whether a step
	// succeeded, where that depends on data which it may not see.
	OutcomeBits int `json:"outcome_bits"`
}

// A Node is an agent, or one call of a tool.
type Node struct {
	Name  string `json:"name"`
	Tool  string `json:"tool,omitempty"`
	Agent *Agent `json:"agent,omitempty"`
	// Inputs are a tool's arguments, or what an agent is given to read. An
	// agent with none reads the run's input, or in a map its item.
	Inputs map[string]Arg `json:"inputs,omitempty"`
	Each   *Each          `json:"each,omitempty"`
	// Reads lists the roots of all its selectors, bound ones too. Build sets it.
	Reads []string `json:"reads,omitempty"`
}

// An Arg is a literal, or else what From selects.
type Arg struct {
	From    Selector        `json:"from,omitzero"`
	Literal json.RawMessage `json:"literal,omitempty"`
	// Row holds the literal instead, in the shape of a run, if it is large.
	Row string `json:"row,omitempty"`
}

// Each makes a node run once for each item of a list.
type Each struct {
	List        Selector `json:"list"`
	Concurrency int      `json:"concurrency"`
}

// An Agent is a model in a loop with tools.
type Agent struct {
	Instructions string   `json:"instructions"`
	Tools        []string `json:"tools,omitempty"`
	// Answer is the type of its answer. Nil means text.
	Answer *Schema `json:"answer,omitempty"`
	// AutoHide overrides the graph's setting. Build fills it in.
	AutoHide *bool    `json:"auto_hide_untrusted"`
	Model    Provider `json:"model"`
	// Stream sends its text, and its calls' arguments, to the run's stream.
	Stream bool `json:"stream,omitempty"`
	// Remember is nil for an agent that sees only its own run.
	Remember *Remember `json:"remember,omitempty"`
	// Quarantine answers quarantined_llm. Nil means Model.
	Quarantine *Provider `json:"quarantine_model,omitempty"`
}

// NewAgent returns an agent on the worker's model, which may see anything.
func NewAgent(instructions string) *Agent {
	return &Agent{Instructions: instructions, Model: Provider{Cap: security.UserIdentity}}
}

// Quarantined returns the provider that answers quarantined_llm.
func (a *Agent) Quarantined() Provider {
	if a.Quarantine != nil {
		return *a.Quarantine
	}
	return a.Model
}

// A Provider is a model as a sink.
type Provider struct {
	// Model is nil for the worker's model. With no address and no key, it is
	// another model at the worker's provider.
	Model *Model                   `json:"-"`
	Cap   security.Confidentiality `json:"max_allowed_confidentiality"`
	// Own survives encoding, which Model does not. Build sets it.
	Own bool `json:"own,omitempty"`
}

// EdgeKind says when an edge is taken.
type EdgeKind string

// The kinds of edge.
const (
	Next    EdgeKind = ""      // From succeeded.
	OnError EdgeKind = "error" // From failed.
	Loop    EdgeKind = "loop"  // From succeeded, and To is to run again.
	// Hold is never taken. It keeps a node outside a loop waiting until the loop ends.
	Hold EdgeKind = "hold"
)

// An Edge passes control from one node to another.
type Edge struct {
	From string     `json:"from"`
	To   string     `json:"to"`
	Kind EdgeKind   `json:"kind,omitempty"`
	If   *Condition `json:"if,omitempty"`
	// Max is how often a loop's body may run in all.
	Max int `json:"max,omitempty"`
	// Body lists the nodes that a loop repeats. Build sets it.
	Body []string `json:"body,omitempty"`
}

// Key names the edge, in messages and across deploys.
func (e *Edge) Key() string {
	if e.Kind == Next {
		return e.From + " -> " + e.To
	}
	return e.From + " -> " + e.To + " (" + string(e.Kind) + ")"
}

// A Condition decides whether an edge is taken.
type Condition struct {
	Reads []Selector `json:"reads"`
	// Test gets one value for each of Reads; an absent one is null.
	Test func(ctx context.Context, values []json.RawMessage) (bool, error) `json:"-"`
}

// Shape is what the interpreter needs of a graph. A run records it when it starts.
type Shape struct {
	Nodes  []Node   `json:"nodes"` // Without their agents: a node with no tool is one.
	Edges  []*Edge  `json:"edges,omitempty"`
	Output Selector `json:"output"`
	Limits Limits   `json:"limits"`
}

// Handle carries a graph inside a public type without exporting its parts.
type Handle struct{ graph *Graph }

// Holder is any type that embeds a [Handle].
type Holder interface{ handle() *Handle }

func (h *Handle) handle() *Handle { return h }

// Of returns the graph that h carries.
func Of(h Holder) *Graph { return h.handle().graph }

// Put makes h carry g, which must be built.
func Put(h Holder, g *Graph) { h.handle().graph = g }
