package dialect

import (
	"slices"
	"strings"
)

// A flat schema lists an object's fields, wherever the schema declares them: at
// its top, behind a reference, or in one of several alternatives.
type flat struct {
	// fields has a schema for each field, which takes at least all that the field may be.
	fields   *object
	required []string
	// open says that the schema provides for fields that it does not name.
	open bool
	// choices describes the alternatives, by the fields that each requires.
	choices []string
}

func flatten(root *object) flat {
	f := &flattener{root: root, certain: objectOf(), possible: objectOf(), required: map[*object][]string{}}
	f.flat.required = f.visit(root, true)
	f.fields = objectOf()
	for name, options := range f.possible.all() {
		switch options := distinct(options.([]any)); {
		case f.certain.has(name):
			f.fields.set(name, f.certain.get(name))
		case len(options) == 1:
			f.fields.set(name, options[0])
		default:
			f.fields.set(name, objectOf("anyOf", options))
		}
	}
	for _, s := range f.visited {
		for _, name := range s.list("required") {
			if !f.fields.has(name.(string)) {
				f.fields.set(name.(string), true)
			}
		}
	}
	return f.flat
}

type flattener struct {
	flat
	root *object
	// certain has the first schema that always applies to a field, and possible all that may.
	certain, possible *object
	required          map[*object][]string
	visited           []*object
}

// visit collects the fields of s, and returns those that it requires.
func (f *flattener) visit(s *object, always bool) (required []string) {
	if known, seen := f.required[s]; s == nil || seen {
		return known
	}
	f.required[s], f.visited = nil, append(f.visited, s)
	for name, field := range s.object("properties").all() {
		if f.possible.set(name, append(f.possible.list(name), field)); always && !f.certain.has(name) {
			f.certain.set(name, field)
		}
	}
	for _, keyword := range []string{"additionalProperties", "unevaluatedProperties", "patternProperties"} {
		f.open = f.open || s.has(keyword) && !takesNothing(s.get(keyword))
	}
	for _, name := range s.list("required") {
		required = append(required, name.(string))
	}
	for _, part := range append([]any{target(f.root, s)}, s.list("allOf")...) {
		required = append(required, f.visit(asObject(part), always)...)
	}
	required = slices.Concat(required, f.alternatives(s.list("anyOf")), f.alternatives(s.list("oneOf")))
	for keyword, part := range inside(s) {
		if keyword == "then" || keyword == "else" || keyword == "dependentSchemas" {
			f.visit(part, false)
		}
	}
	for _, name := range required {
		if !slices.Contains(f.required[s], name) {
			f.required[s] = append(f.required[s], name)
		}
	}
	return f.required[s]
}

// alternatives returns the fields that every one of them requires.
func (f *flattener) alternatives(parts []any) (common []string) {
	for i, part := range parts {
		required := f.visit(asObject(part), false)
		if i == 0 {
			common = slices.Clone(required)
		}
		common = slices.DeleteFunc(common, func(name string) bool { return !slices.Contains(required, name) })

		var choice []string
		for _, name := range required {
			for _, s := range []*object{asObject(part), asObject(target(f.root, asObject(part)))} {
				if field := s.object("properties").object(name); field.has("const") {
					name += "=" + string(encode(field.get("const")))
				} else if len(field.list("enum")) == 1 {
					name += "=" + string(encode(field.list("enum")[0]))
				}
			}
			choice = append(choice, name)
		}
		if len(choice) > 0 {
			f.choices = append(f.choices, "("+strings.Join(choice, ", ")+")")
		}
	}
	return common
}

// takesNothing reports whether a schema is false, or says so at length.
func takesNothing(v any) bool {
	not := asObject(v).get("not")
	return v == false || not == true || asObject(not) != nil && len(asObject(not).keys) == 0
}
