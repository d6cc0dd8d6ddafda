package console

import (
	"errors"
	"maps"
	"slices"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// A request is what a run was asked to do, as far as the visitor may read it.
type request struct {
	Fields []argument
	// Brief is the same in one line.
	Brief []fact
	// Absent says that it has been erased, or was never accepted, or came before Weir kept it.
	Absent bool
}

func (c *Console) request(v *visit, key string, whole bool) (r request, err error) {
	input, err := c.store().Resolve(v.r.Context(), key, wire.Handle{Ref: store.InputRow})
	if errors.Is(err, store.ErrNotFound) {
		return request{Absent: true}, nil
	}
	r.Brief = telling(v.facts("", input), nil)
	input = security.Withhold(input, v.Who.Clearance)
	fields, isObject := input.Fields()
	if !isObject {
		fields = map[string]security.Value{"input": input}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := argument{Name: name, Label: fields[name].Taint().Label(), Value: quote(fields[name].JSON(), whole)}
		if !v.cleared(fields[name].Container().Label()) {
			field.Missing = "above your clearance"
		}
		r.Fields = append(r.Fields, field)
	}
	return r, err
}
