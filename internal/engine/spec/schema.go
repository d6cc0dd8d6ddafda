package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/weir/weir/security"
)

// maxProblems bounds the fields that one error lists.
const maxProblems = 20

// A Schema is a JSON Schema and, where one is behind it, a Go type.
type Schema struct {
	root   *jsonschema.Schema
	whole  *jsonschema.Resolved
	single *jsonschema.Resolved // Takes any one of an object's fields alone.
	goType reflect.Type
}

// SchemaFor infers the schema of a Go type.
func SchemaFor(t reflect.Type) (*Schema, error) {
	if err := checkType(t, map[reflect.Type]bool{}); err != nil {
		return nil, err
	}
	root, err := jsonschema.ForType(t, &jsonschema.ForOptions{
		TypeSchemas: map[reflect.Type]*jsonschema.Schema{
			reflect.TypeFor[json.RawMessage](): {},
			reflect.TypeFor[[]byte]():          {Types: []string{"null", "string"}},
		},
	})
	if err != nil {
		return nil, err
	}
	return newSchema(root, t)
}

// ParseSchema reads a JSON Schema. It follows no reference to another document.
func ParseSchema(data []byte) (*Schema, error) {
	var root jsonschema.Schema
	if err := json.Unmarshal(data, &root); err != nil {
		return nil, err
	}
	// Checked as it was decoded, which takes "$REF" for "$ref" too.
	decoded, err := json.Marshal(&root)
	if err == nil {
		err = checkRefs(decoded)
	}
	if err != nil {
		return nil, err
	}
	return newSchema(&root, nil)
}

func newSchema(root *jsonschema.Schema, t reflect.Type) (*Schema, error) {
	s := &Schema{root: root, goType: t}
	parts := root.CloneSchemas()
	parts = &jsonschema.Schema{Schema: parts.Schema, Properties: parts.Properties, Defs: parts.Defs, Definitions: parts.Definitions}
	var err error
	if s.whole, err = root.Resolve(nil); err != nil {
		return nil, err
	}
	s.single, err = parts.Resolve(nil)
	return s, err
}

// MarshalJSON writes the JSON Schema.
func (s *Schema) MarshalJSON() ([]byte, error) { return json.Marshal(s.root) }

// UnmarshalJSON calls [ParseSchema].
func (s *Schema) UnmarshalJSON(data []byte) error {
	parsed, err := ParseSchema(data)
	if err == nil {
		*s = *parsed
	}
	return err
}

// Fields returns the names of an object's fields, sorted.
func (s *Schema) Fields() []string { return slices.Sorted(maps.Keys(s.root.Properties)) }

// Required returns the names of the fields that an object must have.
func (s *Schema) Required() []string { return s.root.Required }

func (s *Schema) isObject() bool { return slices.Contains(typesOf(s.root), "object") }

func typesOf(s *jsonschema.Schema) []string {
	if s.Type != "" {
		return []string{s.Type}
	}
	return slices.DeleteFunc(slices.Clone(s.Types), func(t string) bool { return t == "null" })
}

func closed(s *jsonschema.Schema) bool {
	return s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil
}

// Fit validates data, and returns it in its canonical form. An optional field
// that is null counts as absent. An error is always an [*InvalidError].
func (s *Schema) Fit(data json.RawMessage) (json.RawMessage, error) {
	data, problems := s.fit(data)
	if len(problems) > 0 {
		return nil, &InvalidError{problems[:min(len(problems), maxProblems)], s.Fields()}
	}
	return data, nil
}

func (s *Schema) fit(data json.RawMessage) (_ json.RawMessage, problems []Problem) {
	defer func() { // The type's own methods run here.
		if p := recover(); p != nil {
			problems = []Problem{{Detail: fmt.Sprintf("validating it panicked: %v", p), quotes: true}}
		}
	}()
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) == nil && fields != nil {
		maps.DeleteFunc(fields, func(name string, v json.RawMessage) bool {
			return string(v) == "null" && s.root.Properties[name] != nil && !slices.Contains(s.root.Required, name)
		})
		data, _ = json.Marshal(fields) // It has just been decoded.
	}
	var instance any
	if json.Unmarshal(data, &instance) != nil {
		return nil, []Problem{{Detail: "it is not valid JSON, or holds a number that is out of range"}}
	}
	if s.whole.Validate(instance) != nil {
		return nil, s.problemsOf(instance)
	}
	if s.goType == nil {
		return data, nil
	}
	ptr := reflect.New(s.goType)
	if err := json.Unmarshal(data, ptr.Interface()); err != nil {
		p := Problem{Detail: err.Error(), quotes: true}
		if mismatch := new(json.UnmarshalTypeError); errors.As(err, &mismatch) {
			p.Field, p.Detail = mismatch.Field, "does not fit the type "+mismatch.Type.String()
		}
		return nil, []Problem{p}
	}
	return data, validateGo(ptr)
}

// problemsOf names the fields that keep instance from fitting. The library's own
// errors stop at the first, and quote its value.
func (s *Schema) problemsOf(instance any) []Problem {
	var problems []Problem
	object, isObject := instance.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		switch field := s.root.Properties[name]; {
		case len(problems) >= maxProblems:
		case field == nil && closed(s.root):
			problems = append(problems, Problem{Field: fmt.Sprintf("%.60s", name), Detail: "is not a known field; " + Suggest(name, s.Fields()), quotes: true})
		case s.single.Validate(map[string]any{name: object[name]}) != nil:
			problems = append(problems, Problem{Field: name, Detail: expectation(field)})
		}
	}
	for _, name := range s.root.Required {
		if _, ok := object[name]; isObject && !ok {
			problems = append(problems, Problem{Field: name, Detail: "is required"})
		}
	}
	if problems == nil {
		return []Problem{{Detail: "it " + expectation(s.root)}}
	}
	return problems
}

func expectation(s *jsonschema.Schema) string {
	if len(s.Enum) > 0 {
		values, _ := json.Marshal(s.Enum) // They came from JSON.
		return "must be one of " + string(values)
	}
	if types := typesOf(s); len(types) > 0 {
		return "must be a JSON " + strings.Join(types, " or ") + " that fits its schema"
	}
	return "does not fit its schema"
}

// CheckPath refuses a path that no data of this schema can have. A nil Schema allows any.
func (s *Schema) CheckPath(path security.Path) error {
	if s == nil {
		return nil
	}
	at := s.root
	for i, key := range path {
		_, notIndex := strconv.Atoi(key)
		switch types := typesOf(at); {
		case at.Properties[key] != nil:
			at = at.Properties[key]
		case at.Items != nil && (key == "*" || notIndex == nil):
			at = at.Items
		case at.Items != nil:
			return fmt.Errorf("%q needs an index or * before %q, since that is a list", path, key)
		case closed(at) && key != "*":
			return fmt.Errorf("there is no field %q; %s", path[:i+1], Suggest(key, slices.Sorted(maps.Keys(at.Properties))))
		case len(types) == 1 && types[0] != "object" && types[0] != "array":
			return fmt.Errorf("there is no field %q, since a %s has none", path[:i+1], types[0])
		default:
			return nil
		}
	}
	return nil
}

// Gives reports whether data of this schema can be decoded as want's. A nil Schema is text.
func (s *Schema) Gives(want *Schema) bool {
	types := typesOf(want.root)
	switch {
	case len(types) == 0:
		return true
	case s == nil:
		return slices.Contains(types, "string")
	}
	missing := func(name string) bool { return closed(s.root) && s.root.Properties[name] == nil }
	return s.isObject() == want.isObject() && !slices.ContainsFunc(want.Required(), missing) || len(typesOf(s.root)) == 0
}

// ForModel returns the schema as a model is given it: without the bound fields
// and, with references, taking a variable's reference in place of any part.
func (s *Schema) ForModel(bound map[string]Selector, references bool) json.RawMessage {
	root := s.root.CloneSchemas()
	isBound := func(name string) bool { _, ok := bound[name]; return ok }
	root.Schema = ""
	root.Required = slices.DeleteFunc(slices.Clone(root.Required), isBound)
	root.PropertyOrder = slices.DeleteFunc(slices.Clone(root.PropertyOrder), isBound)
	maps.DeleteFunc(root.Properties, func(name string, _ *jsonschema.Schema) bool { return isBound(name) })
	if s.isObject() && root.Properties == nil {
		root.Properties = map[string]*jsonschema.Schema{} // Providers refuse an object without the key.
	}
	if references {
		allowReferences(root)
	}
	data, _ := json.Marshal(root) // A schema that resolved also encodes.
	return data
}

func allowReferences(s *jsonschema.Schema) {
	widen := func(part *jsonschema.Schema) *jsonschema.Schema {
		allowReferences(part)
		if part.Type == "string" && part.Enum == nil && part.Const == nil && part.Pattern == "" && part.Format == "" && part.MinLength == nil && part.MaxLength == nil {
			return part
		}
		description := part.Description
		part.Description = ""
		return &jsonschema.Schema{Description: description, AnyOf: []*jsonschema.Schema{part, {Type: "string", Pattern: `^\[var_.+\]$`}}}
	}
	for name, part := range s.Properties {
		s.Properties[name] = widen(part)
	}
	if s.Items != nil {
		s.Items = widen(s.Items)
	}
	for _, part := range slices.Concat(s.AnyOf, s.OneOf, s.AllOf, slices.Collect(maps.Values(s.Defs)), slices.Collect(maps.Values(s.Definitions))) {
		allowReferences(part)
	}
}
