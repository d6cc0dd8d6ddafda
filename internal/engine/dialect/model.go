package dialect

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// ForModel returns the schema in a form that providers accept: without the
// fields for which omit is true and, with references, taking a variable's
// reference in place of any part. It may take more than the schema does.
func (s *Schema) ForModel(omit func(field string) bool, references bool) json.RawMessage {
	root := asObject(clone(s.root))
	root.remove("$schema", "$id", droppedKeyword)
	if s.isObject() {
		s.flattenRoot(root, omit)
	}
	used := map[*object]bool{}
	reach(root, root, used, func(*object) bool { return false })
	for _, keyword := range defKeywords {
		for name, def := range root.object(keyword).all() {
			if o := asObject(def); o != nil && !used[o] {
				root.object(keyword).remove(name)
			}
		}
		if defs := root.object(keyword); defs != nil && len(defs.keys) == 0 {
			root.remove(keyword)
		}
	}
	walk(root, simplify)
	if references {
		allowReferences(root)
	}
	return encode(root)
}

func (s *Schema) isObject() bool {
	return s.root.get("type") == "object" || slices.Equal(slices.DeleteFunc(slices.Clone(s.root.list("type")), func(t any) bool { return t == "null" }), []any{"object"})
}

// flattenRoot makes root one plain object, which is all that providers take at the top.
func (s *Schema) flattenRoot(root *object, omit func(string) bool) {
	root.set("type", "object")
	fields := objectOf()
	for name, field := range s.flat.fields.all() {
		if !omit(name) {
			fields.set(name, clone(field))
		}
	}
	root.set("properties", fields)
	var required []any
	for _, name := range s.flat.required {
		if !omit(name) {
			required = append(required, name)
		}
	}
	if root.set("required", required); required == nil {
		root.remove("required")
	}
	if s.flat.open && !root.has("additionalProperties") {
		root.set("additionalProperties", true)
	}
	if len(s.flat.choices) > 1 {
		root.set("description", strings.TrimSpace(root.text("description")+" Give one of these sets of fields: "+strings.Join(s.flat.choices, " or ")+"."))
	}
	root.remove("$ref", "enum", "const", "dependentRequired", "unevaluatedProperties")
	root.remove(sameData...)
}

// localPattern matches the syntax of a pattern that Go reads and a provider's own check of patterns may not.
var localPattern = regexp.MustCompile(`\\[pPzQ]|\(\?<`)

// simplify rewrites what is valid JSON Schema, but is refused by a provider.
func simplify(s *object) {
	for name, field := range s.object("properties").all() {
		if takesNothing(field) {
			s.object("properties").remove(name)
		}
	}
	if takesNothing(s.get("items")) && !s.has("maxItems") {
		s.set("maxItems", len(s.list("prefixItems")))
	}
	if takesNothing(s.get("items")) || !s.has("items") && (s.get("type") == "array" || slices.Contains(s.list("type"), any("array"))) {
		s.set("items", true)
	}
	if localPattern.MatchString(s.text("pattern")) {
		s.remove("pattern")
	}
	rewrite(s, func(keyword, _ string, part any) any {
		switch {
		case keyword == "additionalProperties" || keyword == "unevaluatedProperties" || asObject(part) != nil:
			return part
		case part == true:
			return objectOf()
		}
		return objectOf("not", objectOf())
	})
}

func allowReferences(s *object) {
	rewrite(s, func(keyword, _ string, v any) any {
		part := asObject(v)
		if part == nil || keyword == "not" || keyword == "if" {
			return v
		}
		allowReferences(part)
		if !slices.Contains([]string{"properties", "additionalProperties", "items", "prefixItems"}, keyword) || takesAnyText(part) {
			return part
		}
		widened := objectOf()
		if part.has("description") {
			widened.set("description", part.get("description"))
			part.remove("description")
		}
		widened.set("anyOf", []any{part, objectOf("type", "string", "pattern", `^\[var_.+\]$`)})
		return widened
	})
}

func takesAnyText(s *object) bool {
	limits := append([]string{"enum", "const", "pattern", "format", "minLength", "maxLength", "$ref"}, sameData...)
	return (s.get("type") == "string" || !s.has("type")) && !slices.ContainsFunc(limits, s.has)
}
