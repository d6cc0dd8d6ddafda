package graph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
)

// A ToolDef is a tool and its declarations. Give it to an [Agent] or a [Step],
// in as many graphs as you like.
type ToolDef struct {
	name, description string
	in, out           reflect.Type
	run               func(context.Context, json.RawMessage) (json.RawMessage, error)
	peer              string
	options           []ToolOption
	// builtin makes a tool that has no code, because it waits or is an agent.
	builtin func(*builder) *spec.Tool
}

// Tool makes a tool of a function. In must be a struct, whose fields are the
// arguments. With no options, its result is untrusted, it takes only trusted
// and public calls, and it is never repeated.
func Tool[In, Out any](name, description string, fn func(context.Context, In) (Out, error), options ...ToolOption) *ToolDef {
	run := func(ctx context.Context, args json.RawMessage) (json.RawMessage, error) {
		var in In
		if err := text.UnmarshalExact(args, &in); err != nil {
			return nil, Permanent(err)
		}
		out, err := fn(ctx, in)
		if err != nil {
			return nil, err
		}
		data, _ := json.Marshal(out) // The tool has had its effect. On an error, the empty data fails the call, which is then compensated.
		return data, nil
	}
	return &ToolDef{name: name, description: description, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](), run: run, options: options}
}

// Peer makes a tool of the graph with the given name, which takes an In and
// gives an Out. It is called over HTTP with a token for the scope NAME:invoke.
// Its answer is untrusted, unless the options include [TrustLabels].
func Peer[In, Out any](name, description string, options ...ToolOption) *ToolDef {
	return &ToolDef{name: name, description: description, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](), peer: name, options: options}
}

// AgentTool makes a tool of an agent in the same graph. In must be a struct, whose
// fields are its arguments and what it reads. It has a context of its own, which starts
// at the call's label, and its answer is labelled and hidden like any result. So it
// can read what its caller must not.
func AgentTool[In any](name, description, instructions string, options ...AgentOption) *ToolDef {
	return &ToolDef{name: name, builtin: func(b *builder) *spec.Tool {
		n := &spec.Node{Name: name, Inputs: map[string]spec.Arg{}, Agent: spec.NewAgent(instructions)}
		for _, o := range options {
			o.applyAgent(b, n)
		}
		arguments, err := spec.SchemaFor(reflect.TypeFor[In]())
		if len(n.Inputs) > 0 || n.Each != nil {
			err = errors.New("it reads its arguments, and so takes no With, Literal or Each")
		}
		b.note("tool", name, err)
		return spec.NewAgentTool(name, description, arguments, n.Agent)
	}}
}

func (d *ToolDef) applyAgent(b *builder, n *spec.Node) {
	n.Agent.Tools = append(n.Agent.Tools, b.addTool(d))
}

// addTool gives the graph its own copy of a tool, and returns the tool's name.
func (b *builder) addTool(d *ToolDef) string {
	if d == nil {
		b.note("graph", "", errors.New("a tool is nil"))
		return ""
	}
	if known := b.tools[d.name]; known != nil {
		if known != d {
			b.note("tool", d.name, errors.New("two different tools have this name"))
		}
		return d.name
	}
	b.tools[d.name] = d
	declare := d.builtin
	if declare == nil {
		declare = d.function
	}
	t := declare(b)
	b.Tools[d.name], t.Binds, t.Facts = t, map[string]spec.Selector{}, map[string]spec.Selector{}
	for _, o := range d.options {
		if described, ok := o.(describer); ok {
			b.note("tool", d.name, described.Describe(t))
		}
		b.note("tool", d.name, o.applyTool(toolBuilder{t, d}))
	}
	return d.name
}

// function makes the tool of a Go function or of another graph, from its types.
func (d *ToolDef) function(b *builder) *spec.Tool {
	t := &spec.Tool{Name: d.name, Description: d.description, Run: d.run}
	if d.peer != "" {
		t.Peer = &spec.Peer{Graph: d.peer}
	}
	var err error
	t.Input, err = spec.SchemaFor(d.in)
	b.note("tool", d.name, err)
	// A recursive type has no schema. That only means that the paths of its labels are not checked.
	t.Output, _ = spec.SchemaFor(d.out)
	declared, err := readTags(d.out)
	b.note("tool", d.name, err)
	t.Marks = declared.marks
	return t
}

// A ToolOption is one declaration about a tool.
type ToolOption interface{ applyTool(toolBuilder) error }

// A describer is an option with which another of Weir's packages gives a tool
// the code and schemas that it has only at run time.
type describer interface{ Describe(*spec.Tool) error }

type toolBuilder struct {
	*spec.Tool
	def *ToolDef
}

type toolOption func(toolBuilder) error

func (o toolOption) applyTool(t toolBuilder) error { return o(t) }

func declare(set func(*spec.Tool)) ToolOption {
	return toolOption(func(t toolBuilder) error { set(t.Tool); return nil })
}

// sameType checks that T is the type wanted. Any T will do for raw JSON, as in an MCP server's tool.
func sameType[T any](what string, want reflect.Type) error {
	if got := reflect.TypeFor[T](); got != want && want != reflect.TypeFor[json.RawMessage]() {
		return fmt.Errorf("its %s takes a %s, and must take the tool's own %s", what, got, want)
	}
	return nil
}
