package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/weir/weir/internal/engine/dialect"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

const (
	// maxProblems bounds the fields that one error lists.
	maxProblems = 20
	// maxModelSchema bounds the bytes of a schema that a model writes.
	maxModelSchema = 16 << 10
)

// OtherArguments is the one argument that holds, as an object, all that a model
// has added to those that an open schema names. Their names are the model's text.
const OtherArguments = "*"

// A Schema is a JSON Schema and, where one is behind it, a Go type.
type Schema struct {
	source json.RawMessage
	root   *jsonschema.Schema // Its numbers may be rounded, so only its structure is read.
	rules  *dialect.Schema
	goType reflect.Type
	// added are fields that Weir may put beside those of the schema.
	added []string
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
	s := &Schema{root: root, goType: t}
	if s.source, err = json.Marshal(root); err != nil {
		return nil, err
	}
	s.rules, err = dialect.Parse(s.source)
	return s, err
}

// ParseSchema reads an author's JSON Schema, and refuses one that it cannot
// enforce in full. It follows no reference to another document.
func ParseSchema(data []byte) (*Schema, error) {
	if err := CheckSize(data, MaxResult); err != nil {
		return nil, fmt.Errorf("it %w", err)
	}
	s := &Schema{root: new(jsonschema.Schema), source: slices.Clone(data)}
	err := json.Unmarshal(data, s.root)
	if err == nil && !text.AnyNumber(data, text.Rounds) {
		s.source, err = json.Marshal(s.root) // One spelling for each schema keeps a tool's version steady.
	}
	if err == nil {
		s.rules, err = dialect.Parse(s.source)
	}
	if err == nil {
		err = s.rules.Compile()
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// AnyValues returns a schema with the named arguments, each of which may be anything.
func AnyValues(arguments []string) *Schema {
	properties := map[string]struct{}{}
	for _, argument := range arguments {
		properties[argument] = struct{}{}
	}
	data, _ := json.Marshal(properties) // Neither this nor parsing it can fail.
	schema, _ := ParseSchema([]byte(`{"type":"object","properties":` + string(data) + `}`))
	return schema
}

// ParseModelSchema reads a schema that a model wrote, and refuses one with which validation could take long.
func ParseModelSchema(data []byte) (*Schema, error) {
	if len(data) > maxModelSchema {
		return nil, fmt.Errorf("must be at most %d bytes", maxModelSchema)
	}
	for s := range Strings(data) {
		if strings.EqualFold(s, "$ref") { // References can make validation take exponential time.
			return nil, errors.New("must not use $ref")
		}
	}
	s, err := ParseSchema(data)
	if err != nil {
		return nil, errors.New("is not a JSON Schema") // The cause may quote it.
	}
	return s, nil
}

// ServerArguments reads the schema of a tool's arguments as a server wrote it, in
// any draft. It never fails: [Schema.Unenforced] says what is left to the server.
func ServerArguments(data []byte) *Schema {
	if s := serverSchema(data, true); s != nil {
		return s
	}
	return serverSchema([]byte(`{"$ref":"#/unreadable"}`), true)
}

// ServerResult is like [ServerArguments] for a tool's result, beside whose fields
// Weir may put the added ones. It is nil if the schema cannot be read.
func ServerResult(data []byte, added ...string) *Schema {
	s := serverSchema(data, false)
	if s != nil {
		s.added = added
	}
	return s
}

func serverSchema(data []byte, arguments bool) *Schema {
	if CheckSize(data, MaxResult) != nil || !json.Valid(data) {
		return nil
	}
	s, _ := ParseSchema(dialect.Adapt(data, arguments))
	return s
}

// Unenforced names each keyword of a server's schema that [Schema.Fit] does not check, and says why.
func (s *Schema) Unenforced() []string { return s.rules.Unenforced() }

// MarshalJSON writes the JSON Schema.
func (s *Schema) MarshalJSON() ([]byte, error) {
	if s.source == nil {
		return []byte("null"), nil
	}
	return s.source, nil
}

// UnmarshalJSON calls [ParseSchema].
func (s *Schema) UnmarshalJSON(data []byte) error {
	parsed, err := ParseSchema(data)
	if err == nil {
		*s = *parsed
	}
	return err
}

// Fields returns the names of an object's fields, sorted, wherever the schema declares them.
func (s *Schema) Fields() []string { return s.rules.Fields() }

// Required returns the names of the fields that an object must have.
func (s *Schema) Required() []string { return s.rules.Required() }

// Open reports whether the schema provides for fields that it does not name, as additionalProperties does.
func (s *Schema) Open() bool { return s.rules.Open() }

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
// that is null counts as absent, unless a schema with no Go type lets it be
// null, which may mean "clear it". An error is always an [*InvalidError].
func (s *Schema) Fit(data json.RawMessage) (json.RawMessage, error) {
	data, problems := s.fit(data)
	if len(problems) > 0 {
		return nil, &InvalidError{problems[:min(len(problems), maxProblems)], s.Fields()}
	}
	return data, nil
}

// FitPartly finds the faults of an object that can be found without the fields
// named in unread, which data must leave out. Its error is that of [Schema.Fit].
func (s *Schema) FitPartly(data json.RawMessage, unread []string) error {
	plain := *s
	plain.goType = nil // A type's own validation may compare one field with another.
	_, err := plain.Fit(data)
	e, invalid := errors.AsType[*InvalidError](err)
	if !invalid {
		return nil
	}
	if e.Problems = slices.DeleteFunc(e.Problems, func(p Problem) bool { return p.Field == "" || slices.Contains(unread, p.Field) }); len(e.Problems) == 0 {
		return nil
	}
	return e
}

func (s *Schema) fit(data json.RawMessage) (_ json.RawMessage, problems []Problem) {
	defer func() { // The type's own methods run here.
		if p := recover(); p != nil {
			problems = []Problem{{Detail: fmt.Sprintf("validating it panicked: %v", p), quotes: true}}
		}
	}()
	instance, ok := dialect.Decode(data)
	if !ok {
		return nil, []Problem{{Detail: "it is not valid JSON, or holds a number that is out of range"}}
	}
	if object, ok := instance.(map[string]any); ok {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(data, &fields) // It has just been decoded.
		for name, value := range object {
			if value == nil && s.rules.Declares(name) && !slices.Contains(s.Required(), name) && (s.goType != nil || !s.rules.FieldTakes(name, nil)) {
				delete(object, name)
				delete(fields, name)
			}
		}
		var b bytes.Buffer
		encoder := json.NewEncoder(&b)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(fields)
		data = bytes.TrimSpace(b.Bytes())
	}
	if !s.rules.Takes(instance) {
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
// errors quote the data.
func (s *Schema) problemsOf(instance any) []Problem {
	var problems []Problem
	object, isObject := instance.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		switch {
		case len(problems) >= maxProblems:
		case !s.rules.Declares(name) && closed(s.root) && !s.Open():
			problems = append(problems, Problem{Field: fmt.Sprintf("%.60s", name), Detail: "is not a known field; " + Suggest(name, s.Fields()), quotes: true})
		case s.rules.Declares(name) && !s.rules.FieldTakes(name, object[name]):
			problems = append(problems, Problem{Field: name, Detail: s.rules.FieldExpectation(name)})
		}
	}
	for _, name := range s.Required() {
		if _, ok := object[name]; isObject && !ok {
			problems = append(problems, Problem{Field: name, Detail: "is required"})
		}
	}
	if problems == nil {
		return []Problem{{Detail: "it " + s.rules.Expectation()}}
	}
	return problems
}

// CheckPath refuses a path that no data of this schema can have. A nil Schema allows any.
func (s *Schema) CheckPath(path security.Path) error {
	if s == nil || len(path) > 0 && slices.Contains(s.added, path[0]) {
		return nil
	}
	at := s.root
	for i, key := range path {
		_, notIndex := strconv.Atoi(key)
		switch types := typesOf(at); {
		case at.Properties[key] != nil:
			at = at.Properties[key]
		case at.PrefixItems != nil:
			return nil
		case at.Items != nil && (key == "*" || notIndex == nil):
			at = at.Items
		case at.Items != nil:
			return fmt.Errorf("%q needs an index or * before %q, since that is a list", path, key)
		case closed(at) && key != "*" && len(at.PatternProperties) == 0:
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
	return s.rules.ForModel(func(name string) bool { _, ok := bound[name]; return ok }, references)
}
