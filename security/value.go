package security

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A Value is JSON with a label, whose parts may have higher ones. Keys, order
// and length carry the container's label, as does anything taken from it.
// Values are immutable. The zero Value is a trusted, public null.
type Value struct {
	own    Taint // Applies to every part, on top of the part's own.
	hidden bool  // Never shown to a model that has not asked to inspect it.

	// At most one of these is set: raw, unless some part is labelled higher.
	raw    json.RawMessage
	fields map[string]Value
	items  []Value
}

// NewValue labels data, which must be valid JSON, as a whole.
func NewValue(data json.RawMessage, t Taint) Value {
	return Value{own: t, raw: bytes.TrimSpace(data)}
}

// Text returns a labelled string.
func Text(s string, t Taint) Value { return Value{own: t, raw: quote(s)} }

// Object returns an object with the label t, whose fields keep their own.
func Object(fields map[string]Value, t Taint) Value {
	v := Value{own: t, fields: make(map[string]Value, len(fields))}
	maps.Copy(v.fields, fields)
	return v.flatten()
}

// Array returns an array with the label t, whose items keep their own.
func Array(items []Value, t Taint) Value {
	return Value{own: t, items: append([]Value{}, items...)}.flatten()
}

// flatten drops the tree of parts when it says nothing that v's label does not.
func (v Value) flatten() Value {
	for _, part := range v.parts {
		if part.raw == nil && !part.IsNull() || part.hidden || v.own.label.Join(part.own.label) != v.own.label {
			return v
		}
	}
	return Value{own: v.own, hidden: v.hidden, raw: v.JSON()}
}

// parts yields the parts of an opened value in order, without v's label.
func (v Value) parts(yield func(string, Value) bool) {
	for i, item := range v.items {
		if !yield(strconv.Itoa(i), item) {
			return
		}
	}
	if len(v.fields) == 0 {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(v.fields)) {
		if !yield(key, v.fields[key]) {
			return
		}
	}
}

// open splits an object or array into its parts. It leaves anything else as it is.
func (v Value) open() Value {
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case bytes.HasPrefix(v.raw, []byte("{")) && json.Unmarshal(v.raw, &fields) == nil:
		v.raw, v.fields = nil, make(map[string]Value, len(fields))
		for key, raw := range fields {
			v.fields[key] = Value{raw: raw}
		}
	case bytes.HasPrefix(v.raw, []byte("[")) && json.Unmarshal(v.raw, &items) == nil:
		v.raw, v.items = nil, make([]Value, len(items))
		for i, raw := range items {
			v.items[i] = Value{raw: raw}
		}
	}
	return v
}

// rebuild returns v with each of its parts replaced, in order.
func (v Value) rebuild(replace func(key string, part Value) Value) Value {
	out := v
	out.fields, out.items = maps.Clone(v.fields), slices.Clone(v.items)
	i := 0
	for key, part := range v.parts {
		if v.fields != nil {
			out.fields[key] = replace(key, part)
		} else {
			out.items[i] = replace(key, part)
			i++
		}
	}
	return out
}

// take returns one of v's parts, carrying v's label.
func (v Value) take(part Value) Value {
	part.hidden = part.hidden || v.hidden
	return part.Raise(v.own)
}

// Container returns the taint of v's keys, order and length.
func (v Value) Container() Taint { return v.own }

// Taint combines the taints of v and all its parts.
func (v Value) Taint() Taint {
	t := v.own
	for _, part := range v.parts {
		t = t.Join(part.Taint())
	}
	return t
}

// Hidden reports whether some part of v is marked to be kept out of a model's sight.
func (v Value) Hidden() bool {
	for _, part := range v.parts {
		if part.Hidden() {
			return true
		}
	}
	return v.hidden
}

// IsNull reports whether v is null, which is also how an absent value looks.
func (v Value) IsNull() bool {
	return v.fields == nil && v.items == nil && (len(v.raw) == 0 || string(v.raw) == "null")
}

// IsAbsent reports whether v is a part that is not there, as opposed to a null that somebody wrote.
func (v Value) IsAbsent() bool { return v.IsNull() && len(v.raw) == 0 }

// Get returns the part at path. A part that is not there is null, with the
// label of the container that lacks it.
func (v Value) Get(path Path) Value {
	for _, key := range path {
		v = v.open()
		part := v.fields[key]
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(v.items) {
			part = v.items[i]
		}
		v = v.take(part)
	}
	return v
}

// All returns the parts at a path in which "*" stands for every key or index. It leaves out nulls.
func (v Value) All(path Path) (found []Value) {
	switch {
	case v.IsNull():
	case len(path) == 0:
		found = append(found, v)
	case path[0] != "*":
		found = v.Get(path[:1]).All(path[1:])
	default:
		v = v.open()
		for _, part := range v.parts {
			found = append(found, v.take(part).All(path[1:])...)
		}
	}
	return found
}

// Fields returns the fields of an object.
func (v Value) Fields() (map[string]Value, bool) {
	v = v.open()
	return v.rebuild(func(_ string, part Value) Value { return v.take(part) }).fields, v.fields != nil
}

// Items returns the items of an array.
func (v Value) Items() ([]Value, bool) {
	v = v.open()
	return v.rebuild(func(_ string, part Value) Value { return v.take(part) }).items, v.items != nil
}

// Raise combines t with the label of v and all its parts.
func (v Value) Raise(t Taint) Value {
	v.own = v.own.Join(t)
	return v
}

// Through records, in v and all its parts, that they passed a step.
func (v Value) Through(at Hop) Value {
	v.own = v.own.Through(at)
	return v.rebuild(func(_ string, part Value) Value { return part.Through(at) })
}

// Mark combines t with the label of each part at path, and with hide also keeps
// those parts from every model's sight. Where the data has another shape than
// the path expects, more is marked, never less: a key applies to each item of
// an array, and a path that leads into a string or number marks all of it.
func (v Value) Mark(path Path, t Taint, hide bool) Value {
	return v.update(path, Taint{}, func(part Value, _ Taint, _ bool) Value {
		part.hidden = part.hidden || hide
		return part.Raise(t)
	})
}

// update changes each part at path. Beside a part, change gets the taint of its containers.
func (v Value) update(path Path, around Taint, change func(part Value, around Taint, found bool) Value) Value {
	if len(path) > 0 {
		v = v.open()
	}
	if len(path) == 0 || v.raw != nil && !v.IsNull() {
		return change(v, around, len(path) == 0)
	}
	around = around.Join(v.own)
	index, notIndex := strconv.Atoi(path[0])
	return v.rebuild(func(key string, part Value) Value {
		switch {
		case path[0] == key || path[0] == "*" || v.items != nil && notIndex == nil && key == strconv.Itoa(index):
			return part.update(path[1:], around, change)
		case v.fields != nil && strings.Contains(key, ".") && strings.HasPrefix(path.String()+".", key+"."):
			return part.update(path[min(len(path), strings.Count(key, ".")+1):], around, change) // A key may hold dots.
		case v.items != nil && notIndex != nil:
			return part.update(path, around, change)
		}
		return part
	})
}

// A Part is the label of the part of a value at Path.
type Part struct {
	Path  Path  `json:"path"`
	Label Label `json:"label"`
}

// Parts lists the label of v itself, then each part that is labelled higher
// than its container.
func (v Value) Parts() []Part {
	return v.appendParts([]Part{{Path{}, v.own.label}}, nil)
}

func (v Value) appendParts(list []Part, path Path) []Part {
	for key, part := range v.parts {
		part, at := v.take(part), append(slices.Clip(path), key)
		if part.own.label != v.own.label {
			list = append(list, Part{at, part.own.label})
		}
		list = part.appendParts(list, at)
	}
	return list
}
