package spec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/text"
)

// InputOfText returns the input for a message that a person has typed: the text
// itself, or an object with it in the one required field. It fails only for a
// graph that takes neither, and leaves all else to [Graph.Accept].
func (g *Graph) InputOfText(message string) (json.RawMessage, error) {
	schema := g.Input.Schema
	source, _ := json.Marshal(schema) // It was read from JSON.
	if schema == nil || takesText(source) {
		return text.Marshal(message)
	}
	var object struct{ Properties map[string]json.RawMessage }
	_ = json.Unmarshal(source, &object) // Any other schema has no properties.
	required := schema.Required()
	if len(required) == 1 && takesText(object.Properties[required[0]]) {
		return text.Marshal(map[string]string{required[0]: message})
	}
	return nil, fmt.Errorf("a chat needs an input that is a string, or an object whose one required field is a string. "+
		"That of %s is neither (it requires: %s)", g.Name, cmp.Or(strings.Join(required, ", "), "-"))
}

// takesText reports whether a JSON Schema has string as its type, or as one of them.
func takesText(schema json.RawMessage) bool {
	var s struct{ Type any }
	_ = json.Unmarshal(schema, &s) // Any other schema names no type.
	types, _ := s.Type.([]any)
	return s.Type == "string" || slices.Contains(types, "string")
}
