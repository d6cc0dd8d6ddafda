package dialect

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"
	"strconv"
)

// An object is a JSON object that keeps the order of its keys, since a model
// writes fields in the order in which it reads them. Its values are *object,
// []any, string, json.Number, bool and nil. A nil object reads as an empty one.
type object struct {
	keys   []string
	values map[string]any
}

// objectOf takes keys and values in turn.
func objectOf(pairs ...any) *object {
	o := &object{values: map[string]any{}}
	for pair := range slices.Chunk(pairs, 2) {
		o.set(pair[0].(string), pair[1])
	}
	return o
}

func (o *object) has(key string) bool {
	if o == nil {
		return false
	}
	_, ok := o.values[key]
	return ok
}

func (o *object) get(key string) any {
	if o == nil {
		return nil
	}
	return o.values[key]
}

func (o *object) object(key string) *object { return asObject(o.get(key)) }

func (o *object) list(key string) []any {
	list, _ := o.get(key).([]any)
	return list
}

func (o *object) text(key string) string {
	s, _ := o.get(key).(string)
	return s
}

func asObject(v any) *object {
	o, _ := v.(*object)
	return o
}

// ensure returns the object under key, which it adds if there is none.
func (o *object) ensure(key string) *object {
	if o.object(key) == nil {
		o.set(key, objectOf())
	}
	return o.object(key)
}

func (o *object) set(key string, value any) {
	if !o.has(key) {
		o.keys = append(o.keys, key)
	}
	o.values[key] = value
}

func (o *object) remove(keys ...string) {
	for _, key := range keys {
		if o.has(key) {
			delete(o.values, key)
			o.keys = slices.DeleteFunc(slices.Clone(o.keys), func(k string) bool { return k == key })
		}
	}
}

// all yields the fields in order. The loop may change o.
func (o *object) all() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		if o == nil {
			return
		}
		for _, key := range o.keys {
			if o.has(key) && !yield(key, o.values[key]) {
				return
			}
		}
	}
}

func clone(v any) any {
	switch v := v.(type) {
	case *object:
		c := objectOf()
		for key, value := range v.all() {
			c.set(key, clone(value))
		}
		return c
	case []any:
		c := make([]any, len(v))
		for i := range v {
			c[i] = clone(v[i])
		}
		return c
	}
	return v
}

// decode reads valid JSON. Each number keeps its digits.
func decode(data []byte) any {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	var next func() any
	next = func() any {
		token, _ := d.Token()
		var v any
		switch token {
		case json.Delim('{'):
			o := objectOf()
			for d.More() {
				key, _ := next().(string)
				o.set(key, next())
			}
			v = o
		case json.Delim('['):
			list := []any{}
			for d.More() {
				list = append(list, next())
			}
			v = list
		default:
			return token
		}
		_, _ = d.Token() // The closing bracket.
		return v
	}
	return next()
}

func encode(v any) json.RawMessage {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	var write func(any)
	comma := func(i int) {
		if i > 0 {
			b.WriteByte(',')
		}
	}
	write = func(v any) {
		switch v := v.(type) {
		case *object:
			b.WriteByte('{')
			for i, key := range v.keys {
				comma(i)
				write(key)
				b.WriteByte(':')
				write(v.values[key])
			}
			b.WriteByte('}')
		case []any:
			b.WriteByte('[')
			for i, item := range v {
				comma(i)
				write(item)
			}
			b.WriteByte(']')
		default:
			_ = e.Encode(v) // What is left always encodes, and ends with a newline.
			b.Truncate(b.Len() - 1)
		}
	}
	write(v)
	return b.Bytes()
}

// The keywords that hold a schema, a list of schemas, and schemas by name.
var (
	holdOne = []string{
		"items", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "unevaluatedProperties",
		"propertyNames", "not", "if", "then", "else", "contentSchema",
	}
	holdList  = []string{"allOf", "anyOf", "oneOf", "prefixItems"}
	holdNamed = []string{"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}

	defKeywords = []string{"$defs", "definitions"}
)

// rewrite replaces each schema directly inside s. Name is its name or index, if it has one.
func rewrite(s *object, replace func(keyword, name string, part any) any) {
	for keyword, value := range s.all() {
		switch list, isList := value.([]any); {
		case slices.Contains(holdNamed, keyword):
			for name, part := range asObject(value).all() {
				asObject(value).set(name, replace(keyword, name, part))
			}
		case isList && (keyword == "items" || slices.Contains(holdList, keyword)):
			for i, part := range list {
				list[i] = replace(keyword, strconv.Itoa(i), part)
			}
		case slices.Contains(holdOne, keyword):
			s.set(keyword, replace(keyword, "", value))
		}
	}
}

// inside yields each schema directly inside s that is an object, with its keyword.
func inside(s *object) iter.Seq2[string, *object] {
	return func(yield func(string, *object) bool) {
		for keyword, value := range s.all() {
			parts, isList := value.([]any)
			switch {
			case slices.Contains(holdNamed, keyword):
				parts = nil
				for _, part := range asObject(value).all() {
					parts = append(parts, part)
				}
			case !slices.Contains(holdOne, keyword) && !slices.Contains(holdList, keyword):
				continue
			case !isList:
				parts = []any{value}
			}
			for _, part := range parts {
				if o := asObject(part); o != nil && !yield(keyword, o) {
					return
				}
			}
		}
	}
}

// walk visits s and every schema in it, each before those inside it.
func walk(s *object, visit func(*object)) {
	visit(s)
	for _, part := range inside(s) {
		walk(part, visit)
	}
}
