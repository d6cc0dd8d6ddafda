package activities

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// maxShape bounds a shape, which every checkpoint brings back into history.
const maxShape = 8 << 20

// shape returns the graph's shape with its large literals in the store, or nil if it is still too large.
func (w *work) shape() *spec.Shape {
	shape := w.Graph.Shape()
	for i := range shape.Nodes {
		n, room := &shape.Nodes[i], maxInline
		n.Inputs = maps.Clone(n.Inputs)
		for name, arg := range n.Inputs {
			if len(arg.Literal) <= room {
				room -= len(arg.Literal)
			} else {
				n.Inputs[name] = spec.Arg{Row: w.save(&store.Blob{Value: new(security.NewValue(arg.Literal, security.Taint{}))})}
			}
		}
	}
	if data, err := json.Marshal(shape); err != nil || len(data) > maxShape {
		return nil
	}
	return shape
}

// literal returns the value of an argument that has no selector.
func (w *work) literal(ctx context.Context, arg spec.Arg) security.Value {
	return w.value(ctx, wire.Handle{Ref: arg.Row, Value: security.NewValue(arg.Literal, security.Taint{})})
}
