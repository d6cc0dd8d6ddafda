package activities

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// prepare works out a call's real arguments, validates them and runs the tool's
// check, so that the gate has all it needs.
func (w *work) prepare(ctx context.Context) wire.Result {
	p := w.Prepare
	if p.Tool == "" {
		return failure(wire.Invalid, "there is no tool of that name")
	}
	tool := w.tool(ctx, p.Tool)
	if tool == nil {
		return missingTool(p.Tool)
	}
	args, failed := w.inputs(ctx, p.Scope, p.Inputs)
	if failed != nil {
		return uncomputed(failed)
	}
	if p.Head != "" {
		var read security.Taint
		var err error
		if args, read, err = w.transcript(ctx, p.Head).arguments(p.Index, tool); err != nil {
			return w.invalid(tool, err.Error(), read)
		}
	}
	bound, failed := w.bound(ctx, p.Scope, tool, security.Object(args, security.Taint{}).Taint())
	if failed != nil {
		return uncomputed(failed)
	}
	maps.Copy(args, bound) // Whatever a model wrote there is dropped.
	read := security.Object(args, security.Taint{}).Taint()
	data, problem := fit(tool, args)
	if problem != "" || w.fault != nil {
		return w.invalid(tool, problem, read)
	}

	prepared := &wire.Prepared{
		Args: map[string]wire.Handle{}, Taints: map[string]security.Taint{}, Bound: sortedKeys(tool.Binds),
		Policy: tool.Policy, Version: tool.Version, Audited: tool.Audited, Attempts: tool.Attempts, Timeout: tool.Timeout,
		Idempotent: tool.Idempotent, Fast: tool.Fast, Compensated: tool.Compensate != nil, Peer: tool.Peer != nil,
		Source: security.Source(tool.LeastSource(), security.Hop{Node: w.Node, Tool: tool.Name}),
	}
	label := w.Label
	for _, name := range sortedKeys(args) {
		if t := args[name].Taint(); t.Label() != (security.Label{}) {
			prepared.Taints[name], label = t, label.Join(t)
		}
		if _, bound := tool.Binds[name]; p.Head != "" && !bound { // What a model writes can hold all that it knows.
			args[name] = args[name].Raise(w.Label)
		}
	}
	if p.Earlier != nil && w.unchanged(ctx, p.Earlier.Args, args) {
		prepared.Args = p.Earlier.Args
	} else {
		prepared.Changed = p.Earlier != nil
		for _, name := range sortedKeys(args) {
			prepared.Args[name] = w.keep(args[name])
		}
	}

	if tool.Check != nil && w.fault == nil {
		if down := w.check(ctx, tool, data, label, prepared); down {
			return authDown()
		}
		read = read.Join(prepared.Source) // A check may read what its tool does.
	}
	if prepared.Check == security.CheckAsk || label.Label() != (security.Label{}) {
		prepared.Ask = &wire.Ask{ID: wire.NewID(), Expiry: w.Graph.Security.ApprovalExpiry, Signed: w.Graph.Security.SignedApprovals}
	}
	return wire.Result{Prepared: prepared, Read: read}
}

// invalid refuses a call's arguments. Which of them are at fault says something
// of their values, so that stays out of history unless they are public.
func (w *work) invalid(tool *spec.Tool, problem string, read security.Taint) wire.Result {
	r := invalidArguments(tool, problem)
	if read.Label().Confidentiality() != security.Public {
		r = w.detailed(failure(wire.Invalid, "%s was not called, since its arguments are not valid", tool.Name), problem, w.Label.Join(read))
	}
	r.Read = read
	return r
}

// fit returns the arguments as the tool will get them, or what is wrong with
// them, in words that quote nothing.
func fit(tool *spec.Tool, args map[string]security.Value) (json.RawMessage, string) {
	if undeclared(tool, args) {
		return nil, undeclaredArgument
	}
	data := security.Object(args, security.Taint{}).JSON()
	if spec.CheckSize(data, spec.MaxResult) != nil {
		return nil, "they are too large, or nested too deeply"
	}
	data, err := tool.Input.Fit(data)
	if err != nil {
		return nil, spec.Redact(err)
	}
	return data, ""
}

const undeclaredArgument = "an argument is not one of those declared"

// undeclared reports whether an argument is not in the tool's schema. That
// counts even where the schema is open, since an argument's name goes into history.
func undeclared(tool *spec.Tool, args map[string]security.Value) bool {
	declared := tool.Input.Fields()
	return slices.ContainsFunc(sortedKeys(args), func(name string) bool { return !slices.Contains(declared, name) })
}

func (w *work) unchanged(ctx context.Context, earlier map[string]wire.Handle, args map[string]security.Value) bool {
	return maps.EqualFunc(earlier, args, func(h wire.Handle, v security.Value) bool {
		// Encoding evens out the spaces and escapes that storing a value changes.
		before, errBefore := json.Marshal(w.value(ctx, h).JSON())
		now, errNow := json.Marshal(v.JSON())
		return errBefore == nil && errNow == nil && bytes.Equal(before, now) && h.Label() == v.Taint().Label()
	})
}

// tool returns today's declaration of a tool that the node may call, or nil.
func (w *work) tool(ctx context.Context, name string) *spec.Tool {
	if name == spec.InspectTool || name == spec.QuarantineTool {
		return builtin(name, w.agent(ctx))
	}
	return w.Graph.Tools[name]
}

func missingTool(name string) wire.Result {
	return failure(wire.NotAttempted, "%s was not attempted, since this worker no longer has it", name)
}

func invalidArguments(tool *spec.Tool, problem string) wire.Result {
	return failure(wire.Invalid, "%s was not called, since its arguments are not valid: %s", tool.Name, problem)
}

func authDown() wire.Result { return failure(wire.Unavailable, "the auth service is unavailable") }
