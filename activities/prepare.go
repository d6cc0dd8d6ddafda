package activities

import (
	"bytes"
	"cmp"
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
	if tool == nil || w.Engine == 0 && (tool.Wait != nil || tool.Agent != nil) { // The first release's runs cannot have those.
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
		gatherOthers(tool, args)
	}
	bound, failed := w.bound(ctx, p.Scope, tool, security.Object(args, security.Taint{}).Taint())
	if failed != nil {
		return uncomputed(failed)
	}
	facts := map[string]security.Value{}
	for name, v := range bound {
		if _, isFact := tool.Facts[name]; isFact {
			facts[name] = v
		} else {
			args[name] = v // Whatever a model wrote there is dropped.
		}
	}
	read := security.Object(args, security.Taint{}).Taint()
	data, problem := fit(tool, args)
	if problem != "" || w.fault != nil {
		return w.invalid(tool, problem, read)
	}
	read = read.Join(security.Object(facts, security.Taint{}).Taint())

	terms, err := waitTerms(tool, args)
	if err != nil {
		return w.invalid(tool, err.Error(), read)
	}

	inv := &invocation{tool: tool, args: args, label: w.Label.Join(read)}
	inv.setFacts(facts)
	prepared := w.declaration(ctx, inv)
	prepared.Wait, prepared.Agent = terms, tool.Agent != nil
	w.keepArguments(ctx, prepared, inv, facts)
	approvers, caller := tool.Approvers, false
	if tool.Check != nil && w.fault == nil {
		asked, down := w.check(ctx, inv, data, prepared)
		if down {
			return authDown()
		}
		approvers, caller = approvers.Join(asked.Approvers), asked.Caller
		read = read.Join(prepared.Source) // A check may read what its tool does.
	}
	if inv.label.Label().Readers().Named() && len(tool.Audience) > 0 {
		prepared.Audience = w.audience(ctx, tool, args, facts)
	}
	if p.Permits != nil && tool.Permits != nil {
		prepared.Fit = w.fitPermits(ctx, tool, data, inv.label, prepared.Audience)
	}
	if f := w.reuseCall(ctx, inv, prepared); f != nil {
		return wire.Result{Failure: f, Read: read}
	}
	if prepared.Repeats || prepared.Check == security.CheckAsk || w.Label.Label() != (security.Label{}) || len(prepared.Taints) > 0 {
		signed := w.Graph.Security.SignedApprovals || !approvers.IsZero()
		prepared.Ask = &wire.Ask{ID: wire.NewID(), Expiry: w.Graph.Security.ApprovalExpiry, Signed: signed, Approvers: approvers, Caller: caller}
	}
	return wire.Result{Prepared: prepared, Read: read}
}

// declaration returns what the workflow needs to know of a tool as it is declared today.
func (w *work) declaration(ctx context.Context, inv *invocation) *wire.Prepared {
	tool := inv.tool
	prepared := &wire.Prepared{
		Bound: sortedKeys(tool.Bound()), Policy: tool.Policy, Version: tool.Version, Audited: tool.Audited, Attempts: tool.Attempts, Timeout: tool.Timeout,
		Idempotent: tool.Idempotent, Fast: tool.Fast, Concurrent: tool.Concurrent && w.Engine > 0, Compensated: tool.Compensate != nil, Peer: tool.Peer != nil,
		Permitting: tool.Permits != nil, MaxCalls: tool.MaxCalls,
	}
	if len(tool.Readers) > 0 {
		prepared.Input = new(w.Prepare.Scope.Values[spec.InputRoot])
		inv.input = w.value(ctx, *prepared.Input)
	}
	whole := slices.DeleteFunc(slices.Clone(tool.Readers), func(r spec.ReaderRule) bool { return len(r.Path) > 0 })
	prepared.Source = security.Source(w.restrictText(ctx, tool.LeastSource(), whole, inv.input), security.Hop{Node: w.Node, Tool: tool.Name})
	return prepared
}

// keepArguments puts a call's arguments and facts in prepared, with their
// taints, and says whether they have changed since it was last prepared.
func (w *work) keepArguments(ctx context.Context, prepared *wire.Prepared, inv *invocation, facts map[string]security.Value) {
	prepared.Taints = map[string]security.Taint{}
	keep := func(values map[string]security.Value, earlier map[string]wire.Handle) map[string]wire.Handle {
		for name, v := range values {
			if t := v.Taint(); t.Label() != (security.Label{}) {
				prepared.Taints[name] = t
			}
			if w.Prepare.Head != "" && !slices.Contains(prepared.Bound, name) { // What a model writes can hold all that it knows.
				values[name] = v.Raise(w.Label)
			}
		}
		if w.Prepare.Earlier != nil && w.unchanged(ctx, earlier, values) {
			return earlier
		}
		prepared.Changed = w.Prepare.Earlier != nil
		handles := map[string]wire.Handle{}
		for _, name := range sortedKeys(values) {
			handles[name] = w.keepArgument(name, values[name])
		}
		return handles
	}
	earlier := cmp.Or(w.Prepare.Earlier, &wire.Prepared{})
	prepared.Args, prepared.Facts = keep(inv.args, earlier.Args), keep(facts, earlier.Facts)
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

func (w *work) unchanged(ctx context.Context, earlier map[string]wire.Handle, args map[string]security.Value) bool {
	return maps.EqualFunc(earlier, args, func(h wire.Handle, v security.Value) bool {
		return sameJSON(w.value(ctx, h), v) && h.Label() == v.Taint().Label()
	})
}

// sameJSON compares two values without their labels. Encoding evens out the spaces and escapes that storing one changes.
func sameJSON(a, b security.Value) bool {
	first, errFirst := json.Marshal(a.JSON())
	second, errSecond := json.Marshal(b.JSON())
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}

// tool returns today's declaration of a tool that the node may call, or nil.
func (w *work) tool(ctx context.Context, name string) *spec.Tool {
	if name == spec.InspectTool || name == spec.QuarantineTool {
		return w.builtin(name, w.agent(ctx))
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
