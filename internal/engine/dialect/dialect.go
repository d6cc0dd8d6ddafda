// Package dialect reads JSON Schema as servers write it, in any draft, and has
// the two translations that Weir needs: adapt.go makes a schema one to validate
// with, and model.go one to offer a model. Numbers keep their digits throughout.
package dialect

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/weir/weir/internal/text"
)

// droppedKeyword lists, in a schema that has been adapted, what it no longer enforces.
const droppedKeyword = "x-weir-unenforced"

// A Schema is a JSON Schema, rewritten as draft 2020-12.
type Schema struct {
	root *object
	flat flat
	// whole validates data, and single takes any of an object's fields alone.
	whole, single func() (*jsonschema.Schema, error)
}

// Parse reads valid JSON as a schema, and refuses one that it cannot enforce in full.
func Parse(data []byte) (*Schema, error) {
	root := decode(data)
	if !isSchema(root) {
		return nil, errors.New("a schema must be a JSON object")
	}
	s := &Schema{root: asObject(root)}
	if s.root == nil {
		if s.root = objectOf(); root == false {
			s.root.set("not", true)
		}
	}
	if dropped := adapt(s.root); len(dropped) > 0 {
		return nil, errors.New(text.Visible(dropped[0]))
	}
	s.flat = flatten(s.root)
	s.whole = sync.OnceValues(func() (*jsonschema.Schema, error) { return compile(s.root) })
	s.single = sync.OnceValues(func() (*jsonschema.Schema, error) {
		parts := objectOf("properties", s.flat.fields)
		for _, keyword := range defKeywords {
			if s.root.has(keyword) {
				parts.set(keyword, s.root.get(keyword))
			}
		}
		return compile(parts)
	})
	return s, nil
}

// Adapt rewrites a server's schema as one that [Parse] reads. It takes all that
// the server's does, and [Schema.Unenforced] says where it takes more.
//
// A schema of arguments is also made one of an object. Unless it provides for
// other arguments than those that it names, it is made to refuse them, since no
// check and no approver would expect them.
func Adapt(data []byte, arguments bool) json.RawMessage {
	root := asObject(decode(data))
	if root == nil {
		root = objectOf()
	}
	// Each draft is kept in one spelling, and servers use several.
	draft := root.text("$schema")
	if root.remove("$schema", droppedKeyword); strings.Contains(draft, "draft-0") {
		root.set("$schema", "http://json-schema.org/draft-07/schema#")
	}
	referred := root.has("$ref")
	dropped := adapt(root)
	if arguments {
		root.set("type", "object")
		switch {
		case root.has("additionalProperties") || slices.ContainsFunc([]string{"$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas", "unevaluatedProperties"}, root.has):
		case referred: // The arguments were behind a reference that leads nowhere.
			root.set("additionalProperties", true)
		default:
			for _, name := range root.list("required") {
				if !root.object("properties").has(name.(string)) {
					root.ensure("properties").set(name.(string), true)
				}
			}
			root.set("additionalProperties", false)
		}
	}
	for _, line := range dropped {
		root.set(droppedKeyword, append(root.list(droppedKeyword), line))
	}
	return encode(root)
}

// Unenforced names each keyword that [Adapt] dropped, and says why.
func (s *Schema) Unenforced() (lines []string) {
	for _, line := range s.root.list(droppedKeyword) {
		if line, ok := line.(string); ok {
			lines = append(lines, line)
		}
	}
	return lines
}

func compile(root *object) (*jsonschema.Schema, error) {
	const address = "weir:///schema"
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(encode(root)))
	if err != nil {
		return nil, err
	}
	if top, ok := doc.(map[string]any); ok {
		delete(top, "$schema")
		delete(top, "$id")
	}
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft2020)
	c.UseLoader(jsonschema.SchemeURLLoader{}) // The default one reads files.
	if err := c.AddResource(address, doc); err != nil {
		return nil, err
	}
	return c.Compile(address)
}

// Compile prepares the schema for validation, which its first use does otherwise.
func (s *Schema) Compile() error {
	_, err := s.whole()
	return err
}

// Fields returns the names of an object's fields, wherever the schema declares them.
func (s *Schema) Fields() []string { return slices.Sorted(slices.Values(s.flat.fields.keys)) }

// Declares reports whether name is one of [Schema.Fields].
func (s *Schema) Declares(name string) bool { return s.flat.fields.has(name) }

// Required returns the names of the fields that an object must have.
func (s *Schema) Required() []string { return s.flat.required }

// Open reports whether the schema provides for fields that it does not name.
func (s *Schema) Open() bool { return s.flat.open }

// Decode reads data for validation. It refuses a number that is too long, or too large, to compare cheaply.
func Decode(data []byte) (instance any, ok bool) {
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	return instance, err == nil && inRange(instance)
}

func inRange(v any) bool {
	switch v := v.(type) {
	case json.Number:
		_, ok := text.Exact(v)
		return ok
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !inRange(item) })
	case *object:
		return inRange(v.values)
	case map[string]any:
		for _, field := range v {
			if !inRange(field) {
				return false
			}
		}
	}
	return true
}

// Takes reports whether an instance from [Decode] fits the schema.
func (s *Schema) Takes(instance any) bool { return takes(s.whole, instance) }

// FieldTakes reports whether a value could be that of an object's field, whatever its other fields are.
func (s *Schema) FieldTakes(name string, value any) bool {
	return takes(s.single, map[string]any{name: value})
}

func takes(compiled func() (*jsonschema.Schema, error), instance any) bool {
	schema, err := compiled()
	return err == nil && schema.Validate(instance) == nil
}

// Expectation says what the data must be, in words that continue a sentence about it.
func (s *Schema) Expectation() string { return expectation(s.root) }

// FieldExpectation is [Schema.Expectation] for one field.
func (s *Schema) FieldExpectation(name string) string {
	field := s.flat.fields.object(name)
	if def := asObject(target(s.root, field)); def != nil {
		field = def
	}
	return expectation(field)
}

func expectation(s *object) string {
	if values := s.list("enum"); len(values) > 0 {
		return "must be one of " + string(encode(values))
	}
	var names []string
	for _, name := range append([]any{s.get("type")}, s.list("type")...) {
		if name, ok := name.(string); ok && (name != "null" || s.get("type") == "null") {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		return "must be a JSON " + strings.Join(names, " or ") + " that fits its schema"
	}
	return "does not fit its schema"
}
