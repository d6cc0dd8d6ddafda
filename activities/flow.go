package activities

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// test evaluates the condition of an edge.
func (w *work) test(ctx context.Context) wire.Result {
	edge, scope := w.Test.Edge, w.Test.Scope
	condition := w.Graph.Condition(edge)
	var tested wire.Tested
	if w.Test.Supplied != "" {
		for _, root := range sortedKeys(scope.Values) { // A person may have looked at any of it.
			tested.Read = tested.Read.Join(scope.Values[root].Taint())
		}
		if json.Unmarshal(w.supplied(ctx, w.Test.Supplied), &tested.Holds) != nil {
			return failure(wire.Invalid, "the result of the condition on %s must be true or false", edge)
		}
		return wire.Result{Tested: &tested}
	}
	if condition == nil || slices.ContainsFunc(condition.Reads, func(sel spec.Selector) bool { return !inScope(scope, sel) }) {
		return failure(wire.NotAttempted, "the condition on %s is no longer as it was; deploy it again, or resume with the result true or false", edge)
	}
	var values []json.RawMessage
	for _, sel := range condition.Reads {
		v := w.read(ctx, scope, sel)
		values, tested.Read = append(values, v.JSON()), tested.Read.Join(v.Taint())
	}
	if w.fault != nil {
		return wire.Result{}
	}
	var err error
	tested.Holds, err = guarded(ctx, judgementTimeout, func(ctx context.Context) (bool, error) { return condition.Test(ctx, values) })
	w.fail(ctx.Err())
	if err != nil {
		return w.detailed(failure(wire.Stuck, "the condition on %s failed", edge), err.Error(), w.Label.Join(tested.Read))
	}
	return wire.Result{Tested: &tested}
}

// split stores the list that a map runs over, item by item.
func (w *work) split(ctx context.Context) (r wire.Result) {
	list, failed := w.compute(ctx, w.Split.Scope, w.Split.From, "the map of "+w.Node, security.Taint{})
	if failed != nil {
		return wire.Result{Failure: failed, List: &wire.List{Label: failed.Detail.Taint()}}
	}
	items, ok := list.Items()
	switch {
	case !ok && !list.IsNull():
		r = failure(wire.Permanent, "%s maps over %s, which is not a list", w.Node, w.Split.From)
	case len(items) > spec.MaxItems:
		r = failure(wire.Limit, "%s maps over %s, which has more than the limit of %d items", w.Node, w.Split.From, spec.MaxItems)
	}
	r.List = &wire.List{Label: list.Container()}
	if r.Failure == nil && len(items) > 0 {
		r.List.Row, r.List.Length = w.save(&store.Blob{List: items}), len(items)
	}
	return r
}

// gather puts the outputs of a map's items together.
func (w *work) gather(ctx context.Context) wire.Result {
	if !w.Gather.Final {
		return wire.Result{Rows: []string{w.save(&store.Blob{Items: w.Gather.Items})}}
	}
	items := slices.Clone(w.Gather.Items)
	for _, row := range w.Gather.Rows {
		items = append(items, w.blob(ctx, row).Items...)
	}
	slices.SortFunc(items, func(a, b wire.Item) int { return a.Index - b.Index })
	outputs, size := make([]security.Value, len(items)), 0
	for i, item := range items {
		outputs[i] = w.value(ctx, item.Output)
		if size += len(outputs[i].JSON()); size > spec.MaxResult {
			return failure(wire.Limit, "the outputs of %s together are over the limit of %d MiB", w.Node, spec.MaxResult>>20)
		}
	}
	return wire.Result{Value: new(w.keep(security.Array(outputs, w.Label)))}
}

// output selects the run's result.
func (w *work) output(ctx context.Context) wire.Result {
	from, scope := w.Select.From, w.Select.Scope
	if from.Computed == nil && len(from.Path) == 0 {
		return wire.Result{Value: new(scope.Values[from.Root])}
	}
	v, failed := w.compute(ctx, scope, from, "the output", security.Taint{})
	if failed != nil {
		return wire.Result{Failure: failed}
	}
	return wire.Result{Value: new(w.keep(v))}
}

// chunkSize is well under Temporal's limit on a payload, after base64.
const chunkSize = 512 << 10

func (w *work) saveChunks() (r wire.Result) {
	for chunk := range slices.Chunk(w.Save, chunkSize) {
		r.Rows = append(r.Rows, w.save(&store.Blob{Chunk: chunk}))
	}
	return r
}

func (w *work) loadChunks(ctx context.Context) (r wire.Result) {
	for _, row := range w.Load {
		r.Chunk = append(r.Chunk, w.blob(ctx, row).Chunk...)
	}
	return r
}
