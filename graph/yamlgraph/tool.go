package yamlgraph

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/weir/weir/internal/engine/expr"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// The roots of a compensation's selectors.
const (
	argsRoot   = expr.ArgsRoot
	resultRoot = "result"
)

func (b *builder) tool(name string, t tool) *spec.Tool {
	at := join("tools", name)
	if built := b.builtin(name, t); built != nil {
		return built
	}
	built := &spec.Tool{
		Name: name, SourceIntegrity: t.SourceIntegrity, Confidentiality: t.Confidentiality,
		Transform: t.Transform, TrustLabels: t.TrustLabels, Marks: b.marks(at, t.Labels),
		Policy:      security.Policy{AcceptsUntrusted: t.AcceptsUntrusted, UntrustedArguments: t.UntrustedArguments, Cap: t.Cap, CheckWaivesCap: t.CheckWaivesCap},
		OnViolation: t.OnViolation, Binds: b.selectors(join(at, "bind"), t.Bind, b.roots), Audited: t.Audited,
		Idempotent: t.Idempotent, Fast: t.Fast, Concurrent: t.Concurrent, Attempts: t.Attempts, Timeout: t.Timeout,
	}
	b.grants(at, built, t)
	var checked []spec.Selector
	if t.Check != nil && !b.Faulty(join(at, "check")) {
		var err error
		if checked, err = expr.Check(*t.Check, b.roots, built); err != nil {
			b.At(join(at, "check"), "%v", err)
		}
	}

	guess := b.placeholder(name, t, checked)
	built.Input = guess
	if b.checkKind(at, name, t); t.Graph != "" {
		built.Peer = &spec.Peer{Graph: t.Graph, URL: string(t.URL)}
	} else if t.A2A != nil {
		b.remote(join(at, "a2a"), built, t.A2A)
	} else {
		b.describe(at, built, t.MCP, cmp.Or(t.Name, name))
		b.file.MCP[t.MCP].PerOwner.settings().Declare(built) // Also offline, so that weir check sees what chooses the server.
	}
	built.Description, built.Input = cmp.Or(t.Description, built.Description), cmp.Or(t.Schema, built.Input)
	built.Guessed = built.Input == guess
	for _, read := range checked {
		b.checkRead(join(at, "check"), read, built.Input)
	}
	if t.Compensate != nil {
		b.compensate(join(at, "compensate"), built, t)
	}
	return built
}

// offerAsk declares ask_user for an agent that lists it, unless the file does.
func (b *builder) offerAsk(a *agent) {
	if _, declared := b.file.Tools[spec.AskTool]; !declared && slices.Contains(a.Tools, spec.AskTool) {
		b.graph.Tools[spec.AskTool] = spec.NewAsk(0)
	}
}

// builtin returns the tool that t declares if that is ask_user or an agent, and otherwise nil.
func (b *builder) builtin(name string, t tool) *spec.Tool {
	switch at := join("tools", name); {
	case t.Agent != nil:
		if t.Schema == nil || t.Description == "" || !reflect.DeepEqual(t, tool{Agent: t.Agent, Description: t.Description, Schema: t.Schema}) {
			b.At(at, "an agent as a tool needs a description and a schema, and takes no other key")
		}
		return spec.NewAgentTool(name, t.Description, cmp.Or(t.Schema, b.placeholder(name, t, nil)), b.agent(join(at, "agent"), t.Agent))
	case name == spec.AskTool && t.MCP == "" && t.Graph == "" && t.A2A == nil:
		if !reflect.DeepEqual(t, tool{Timeout: t.Timeout}) {
			b.At(at, "the built-in %s takes only a timeout", name)
		}
		return spec.NewAsk(t.Timeout)
	}
	return nil
}

// checkKind refuses a tool that is not plainly an MCP server's, another graph or an A2A agent.
func (b *builder) checkKind(at, name string, t tool) {
	_, known := b.file.MCP[t.MCP]
	offered := slices.ContainsFunc(b.file.agents(), func(a *agent) bool { return slices.Contains(a.Tools, name) })
	switch {
	case b.Faulty(at):
	case !exactlyOne(t.MCP != "", t.Graph != "", t.A2A != nil):
		b.At(at, "a tool needs one of mcp, which names its server, graph, a2a or agent")
	case t.MCP != "" && !known:
		b.At(join(at, "mcp"), "there is no %q under mcp; %s", t.MCP, spec.Suggest(t.MCP, sorted(b.file.MCP)))
	case t.MCP != "" && t.URL != "":
		b.At(join(at, "url"), "it is for another graph; a server's url goes under mcp")
	case t.A2A != nil && t.URL != "":
		b.At(join(at, "url"), "it is for another graph; an agent's url goes under a2a")
	case t.A2A != nil && t.Description == "" && offered:
		b.At(join(at, "description"), "it is required, since no model is shown what an agent's card says")
	case t.MCP == "" && (t.Name != "" || t.Compensate != nil):
		b.At(at, "name and compensate are for a tool of an MCP server")
	case t.Graph != "" && t.Schema == nil && offered:
		b.At(join(at, "schema"), "it is required, so that an agent knows what the graph %s takes", t.Graph)
	}
}

// describe gives t the code and schemas of a server's tool or, with no server, code that refuses.
func (b *builder) describe(at string, t *spec.Tool, server, name string) {
	t.Run = func(context.Context, json.RawMessage) (json.RawMessage, error) {
		return nil, &spec.PermanentError{Err: errors.New("the graph was loaded offline, so its tools cannot run")}
	}
	if err := b.describeTool(t, server, name); err != nil {
		b.At(join(at, "name"), "%v", err)
	}
}

// placeholder returns a schema with the arguments that the file names for a tool.
func (b *builder) placeholder(name string, t tool, reads []spec.Selector) *spec.Schema {
	arguments := slices.Concat(t.UntrustedArguments, t.Audited, t.OpenArguments, sorted(t.Bind))
	for _, name := range t.Audience {
		if _, isFact := t.Facts[name]; !isFact {
			arguments = append(arguments, name)
		}
	}
	for _, n := range b.graph.Nodes {
		if n.Tool == name {
			arguments = append(arguments, sorted(n.Inputs)...)
		}
	}
	for _, read := range reads {
		arguments = append(arguments, read.Path[:min(1, len(read.Path))]...)
	}
	return spec.AnyValues(arguments)
}

func (b *builder) checkRead(at string, read spec.Selector, schema *spec.Schema) {
	if err := schema.CheckPath(read.Path); err != nil {
		b.At(at, "it reads %s, but %v", read, err)
	}
}

func (b *builder) inputs(at string, selected map[string]selector, literals map[string]json.RawMessage, roots []string) map[string]spec.Arg {
	inputs := map[string]spec.Arg{}
	for name, from := range b.selectors(join(at, "input"), selected, roots) {
		inputs[name] = spec.Arg{From: from}
	}
	for name, literal := range literals {
		if _, twice := inputs[name]; twice {
			b.At(join(at, "literals", name), "it is also under input; keep only one")
		}
		inputs[name] = spec.Arg{Literal: literal}
	}
	return inputs
}

// compensate has built undone by another tool of the same server, which has
// already seen all that it is then sent.
func (b *builder) compensate(at string, built *spec.Tool, t tool) {
	var undo spec.Tool
	b.describe(at, &undo, t.MCP, t.Compensate.Name)
	inputs := b.inputs(at, t.Compensate.Input, t.Compensate.Literals, []string{argsRoot, resultRoot})
	for name, arg := range inputs {
		for _, from := range arg.From.Paths() {
			switch at := join(at, "input", name); from.Root {
			case argsRoot:
				b.checkRead(at, from, built.Input)
			case resultRoot:
				b.checkRead(at, from, built.Output)
			default:
				b.At(at, "a compensation reads only args and result, as in result.id")
			}
		}
	}
	if undo.Input != nil {
		for _, name := range sorted(inputs) {
			if err := undo.Input.CheckPath(security.Path{name}); err != nil {
				b.At(join(at, "input", name), "%v", err)
			}
		}
		for _, name := range undo.Input.Required() {
			if _, given := inputs[name]; !given {
				b.At(at, "%s needs the argument %q", t.Compensate.Name, name)
			}
		}
	}
	built.Compensate = func(ctx context.Context, args, result json.RawMessage) error {
		roots, values := map[string]json.RawMessage{argsRoot: args, resultRoot: result}, map[string]json.RawMessage{}
		// The labels are left out, since the run gives an error those of the whole call.
		read := func(path spec.Selector) security.Value {
			return security.NewValue(roots[path.Root], security.Taint{}).Get(path.Path)
		}
		for _, name := range sorted(inputs) {
			if values[name] = inputs[name].Literal; !inputs[name].From.IsZero() {
				v, err := expr.Select(ctx, inputs[name].From, read)
				if err != nil {
					return &spec.PermanentError{Err: fmt.Errorf("%s: %w", name, err)}
				}
				if values[name] = v.JSON(); v.IsAbsent() && undo.Input != nil && !slices.Contains(undo.Input.Required(), name) {
					delete(values, name) // A null could mean "clear it".
				}
			}
		}
		data, err := json.Marshal(values)
		if err == nil && undo.Input != nil {
			data, err = undo.Input.Fit(data)
		}
		if err != nil {
			return &spec.PermanentError{Err: err}
		}
		_, err = undo.Run(ctx, data)
		return err
	}
}
