package graph

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// An AgentOption is a tool, an input or a setting of an [Agent].
type AgentOption interface{ applyAgent(*builder, *spec.Node) }

// A NodeOption applies to a [Step] or an [Agent].
type NodeOption interface {
	AgentOption
	applyNode(*builder, *spec.Node)
}

type agentOption func(*builder, *spec.Node)

func (o agentOption) applyAgent(b *builder, n *spec.Node) { o(b, n) }

type nodeOption struct{ agentOption }

func (o nodeOption) applyNode(b *builder, n *spec.Node) { o.agentOption(b, n) }

func (b *builder) addNode(name string) *spec.Node {
	n := &spec.Node{Name: name, Inputs: map[string]spec.Arg{}}
	b.Nodes = append(b.Nodes, n)
	return n
}

// Agent adds a node in which a model works with tools until it answers. It reads
// the inputs that [With] names or, with none, the run's input.
func Agent(name, instructions string, options ...AgentOption) Option {
	return option(func(b *builder) {
		n := b.addNode(name)
		n.Agent = spec.NewAgent(instructions)
		for _, o := range options {
			o.applyAgent(b, n)
		}
	})
}

// Step adds a node that calls one tool, or one [Peer], with the arguments that
// [With] and [Literal] give.
func Step(name string, tool *ToolDef, options ...NodeOption) Option {
	return option(func(b *builder) {
		n := b.addNode(name)
		n.Tool = b.addTool(tool)
		for _, o := range options {
			o.applyNode(b, n)
		}
	})
}

func (b *builder) addInput(n *spec.Node, name string, arg spec.Arg) {
	if _, twice := n.Inputs[name]; twice {
		b.note("node", n.Name, fmt.Errorf("its input %q is given twice", name))
	}
	n.Inputs[name] = arg
}

// With gives a node the value that selector names, under the given name.
func With(name, selector string) NodeOption {
	return nodeOption{func(b *builder, n *spec.Node) {
		b.addInput(n, name, spec.Arg{From: b.selector("node", n.Name, selector)})
	}}
}

// Literal gives a node a constant, which is trusted and public.
func Literal[T any](name string, value T) NodeOption {
	return nodeOption{func(b *builder, n *spec.Node) {
		data, err := json.Marshal(value)
		b.note("node", n.Name, err)
		b.addInput(n, name, spec.Arg{Literal: data})
	}}
}

// Each runs a node once for each item of the list that selector names, so many
// at a time (zero means 8). Its output is the list of their outputs, in order.
func Each(selector string, concurrency int) NodeOption {
	return nodeOption{func(b *builder, n *spec.Node) {
		n.Each = &spec.Each{List: b.selector("node", n.Name, selector), Concurrency: concurrency}
	}}
}

// Answer makes an agent answer with a T instead of text. An answer that does
// not fit goes back to the model.
func Answer[T any]() AgentOption {
	return agentOption(func(b *builder, n *spec.Node) {
		var err error
		n.Agent.Answer, err = spec.SchemaFor(reflect.TypeFor[T]())
		b.note("node", n.Name, err)
	})
}

// Remember shows an agent the earlier messages of its run's thread: their inputs
// and outputs, and its own calls and results. What is untrusted comes back hidden.
// Past so many tokens (zero means 16,000) the oldest messages are summarised.
// It changes nothing in a run that has no thread.
func Remember(tokens int) AgentOption {
	return agentOption(func(_ *builder, n *spec.Node) { n.Agent.Remember = &spec.Remember{Tokens: tokens} })
}

// Stream has an agent's text reach the readers of its run as the model writes it,
// and the arguments of its calls as they are made. Output validation then comes
// too late to keep text from a reader: it can only withdraw it.
func Stream() AgentOption {
	return agentOption(func(_ *builder, n *spec.Node) { n.Agent.Stream = true })
}

// Model names a model at an OpenAI-compatible provider, with the fields Name,
// BaseURL, APIKey, AzureAPIVersion, API, ReasoningEffort, Temperature, MaxTokens,
// MaxTokensField, Timeout, ExtraBody, TextOnly, ShownBytes, Price and HTTPClient.
// docs/models.md describes each. It is never recorded with a run, so its key stays in the worker.
type Model = spec.Model

// A Price is what a million tokens of a [Model] cost: Input, CachedInput (zero means the same as Input) and Output.
type Price = spec.Price

// UseModel gives an agent a model of its own instead of the worker's. One with
// no BaseURL and no APIKey is at the worker's provider.
func UseModel(m Model) AgentOption {
	return agentOption(func(_ *builder, n *spec.Node) { n.Agent.Model.Model = &m })
}

// ModelCap is the most confidential data that an agent's model may be sent.
// Anything higher reaches it only as a reference. The default is no limit.
func ModelCap(limit security.Confidentiality) AgentOption {
	return agentOption(func(_ *builder, n *spec.Node) { n.Agent.Model.Cap = limit })
}

// QuarantineModel names the model that reads hidden variables for an agent,
// with no tools, and the most that it may be sent. The default is the agent's
// own model and cap.
func QuarantineModel(m Model, limit security.Confidentiality) AgentOption {
	return agentOption(func(_ *builder, n *spec.Node) { n.Agent.Quarantine = &spec.Provider{Model: &m, Cap: limit} })
}
