package activities

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/engine/expr"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// read returns what a plain selector names.
func (w *work) read(ctx context.Context, scope wire.Scope, sel spec.Selector) security.Value {
	if sel.Root != spec.ItemRoot {
		return w.value(ctx, scope.Values[sel.Root]).Get(sel.Path)
	}
	if list := w.blob(ctx, scope.List).List; scope.Item < len(list) {
		return list[scope.Item].Get(sel.Path)
	}
	w.fail(fmt.Errorf("row %s has no item %d", scope.List, scope.Item))
	return security.Value{}
}

// inScope reports whether a selector of today's code names only what the run's
// recorded shape lets the node read.
func inScope(scope wire.Scope, sel spec.Selector) bool {
	return !slices.ContainsFunc(sel.Roots(), func(root string) bool {
		_, ok := scope.Values[root]
		return !ok && (root != spec.ItemRoot || scope.List == "")
	})
}

// compute returns the value of any selector. If an expression fails, the failure
// says so of what, and is permanent, since the run has recorded the expression.
// Its text also has the label before, of all else that let the task get this far.
func (w *work) compute(ctx context.Context, scope wire.Scope, sel spec.Selector, what string, before security.Taint) (security.Value, *wire.Failure) {
	if sel.Computed == nil {
		return w.read(ctx, scope, sel), nil
	}
	// All is read first, since an expression that runs past its time must not touch w.
	values := map[string]security.Value{}
	for _, path := range sel.Paths() {
		values[path.String()] = w.read(ctx, scope, path)
	}
	read := func(path spec.Selector) security.Value { return values[path.String()] }
	v, err := guarded(ctx, judgementTimeout, func(ctx context.Context) (security.Value, error) { return expr.Select(ctx, sel, read) })
	if w.fail(ctx.Err()); err == nil {
		return v, nil
	}
	f := failure(wire.Permanent, "an expression in %s failed", what).Failure
	f.Detail = new(w.keepInStore(expr.Failure(err, sel, read).Raise(w.Label.Join(before))))
	return security.Value{}, f
}

// uncomputed returns the result of a task that lacks a value which it needs.
func uncomputed(f *wire.Failure) wire.Result {
	r := wire.Result{Failure: f}
	if f.Detail != nil {
		r.Read = f.Detail.Taint()
	}
	return r
}

// computeAll returns the value of each selector. The expressions are computed as
// one object, since which of them fails says something of what the others read.
func (w *work) computeAll(ctx context.Context, scope wire.Scope, selectors map[string]spec.Selector, what string, before security.Taint) (map[string]security.Value, *wire.Failure) {
	values, computed := map[string]security.Value{}, map[string]spec.Selector{}
	for name, sel := range selectors {
		if sel.Computed == nil {
			values[name] = w.read(ctx, scope, sel)
		} else {
			computed[name] = sel
		}
	}
	if len(computed) == 0 {
		return values, nil
	}
	object, failed := w.compute(ctx, scope, spec.Selector{Computed: &spec.Computed{Fields: computed}}, what, before)
	fields, _ := object.Fields()
	maps.Copy(values, fields)
	return values, failed
}

// inputs returns the values of a node's inputs.
func (w *work) inputs(ctx context.Context, scope wire.Scope, inputs map[string]spec.Arg) (map[string]security.Value, *wire.Failure) {
	selectors := map[string]spec.Selector{}
	for name, arg := range inputs {
		if !arg.From.IsZero() {
			selectors[name] = arg.From
		}
	}
	values, failed := w.computeAll(ctx, scope, selectors, "the input of "+w.Node, security.Taint{})
	for name, arg := range inputs {
		if arg.From.IsZero() {
			values[name] = w.literal(ctx, arg)
		}
	}
	return values, failed
}

// inputs returns the values of an agent's inputs, and the taint of those that were computed.
func (p *prompt) inputs(ctx context.Context) (values map[string]security.Value, computed security.Taint, failed *wire.Failure) {
	if p.Graph.Security.OutcomeBits > 0 {
		values, failed = p.work.inputs(ctx, p.Task.Turn.Scope, p.Task.Turn.Inputs)
	} else {
		values, failed = p.quietInputs(ctx)
	}
	for _, name := range sortedKeys(values) {
		if p.Task.Turn.Inputs[name].From.Computed != nil {
			computed = computed.Join(values[name].Taint())
		}
	}
	return values, computed, failed
}

// quietInputs is for a graph that allows no bits. Whether a model is called at all
// must then not depend on what is hidden from it, so the error of an expression
// over such data stands in for its result.
func (p *prompt) quietInputs(ctx context.Context) (values map[string]security.Value, failed *wire.Failure) {
	var shown security.Taint
	var quietly func(spec.Selector) security.Value
	quietly = func(sel spec.Selector) security.Value {
		if sel.Computed != nil && sel.Computed.Fields != nil {
			fields := map[string]security.Value{}
			for _, name := range sortedKeys(sel.Computed.Fields) {
				fields[name] = quietly(sel.Computed.Fields[name])
			}
			return security.Object(fields, security.Taint{})
		}
		v, f := p.compute(ctx, p.Task.Turn.Scope, sel, "the input of "+p.Node, shown)
		if sel.Computed == nil {
			return v
		}
		if v = v.Raise(p.Label.Join(shown)); f != nil {
			v = p.value(ctx, *f.Detail)
		}
		if !p.reader.Hides(v.Taint().Label()) {
			shown, failed = shown.Join(v.Taint()), cmp.Or(failed, f)
		}
		return v
	}
	values = map[string]security.Value{}
	for _, name := range sortedKeys(p.Task.Turn.Inputs) {
		if arg := p.Task.Turn.Inputs[name]; arg.From.IsZero() {
			values[name] = p.literal(ctx, arg)
		} else {
			values[name] = quietly(arg.From)
		}
	}
	return values, failed
}

// bound returns the arguments that today's declaration of a tool binds.
func (w *work) bound(ctx context.Context, scope wire.Scope, tool *spec.Tool, before security.Taint) (map[string]security.Value, *wire.Failure) {
	for _, name := range sortedKeys(tool.Bound()) {
		if sel := tool.Bound()[name]; !inScope(scope, sel) {
			return nil, failure(wire.NotAttempted, "%s now binds %s to %s, which %s could not read when this run started", tool.Name, name, sel, w.Node).Failure
		}
	}
	values, failed := w.computeAll(ctx, scope, tool.Bound(), "the bound arguments of "+tool.Name, before)
	if failed != nil {
		failed.Kind = wire.Invalid // A deploy can mend it.
	}
	return values, failed
}
