package dialect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// An adapter rewrites a schema of any draft or dialect as draft 2020-12. What it
// cannot enforce it drops and reports, in such a way that all data that fitted still does.
type adapter struct {
	root *object
	// places says where each schema is, and loose that it may take more than its author meant.
	places  map[*object]string
	loose   map[*object]bool
	dropped []string
}

// adapt changes root in place, and returns a line for each keyword that it dropped.
func adapt(root *object) []string {
	a := &adapter{root: root, places: map[*object]string{}, loose: map[*object]bool{}}
	gatherRefs(root)
	a.repair(root, "")
	a.cutCircles()
	if len(a.loose) > 0 {
		walk(root, a.loosen)
	}
	return a.dropped
}

func (a *adapter) report(s *object, keyword, why string) {
	a.loose[s] = true
	a.dropped = append(a.dropped, fmt.Sprintf("%.200s %s", a.places[s]+keyword, why))
}

func (a *adapter) drop(s *object, keyword, why string) {
	s.remove(keyword)
	a.report(s, keyword, why)
}

func (a *adapter) repair(s *object, place string) {
	a.places[s] = place
	upgrade(s)
	for keyword, value := range s.all() {
		valid, isRule := rules[keyword]
		switch note, isNote := notes[keyword]; {
		case keyword == "$ref" && value == false:
			a.drop(s, keyword, "leads to nothing in this schema")
		case keyword == "$dynamicRef" || keyword == "$recursiveRef":
			a.drop(s, keyword, "is not supported")
		case keyword == "pattern" && isText(value) && !compiles(s.text(keyword)):
			a.drop(s, keyword, notRE2)
		case isRule && (!valid(value) || !holdsSchemas(keyword) && !inRange(value)):
			a.drop(s, keyword, "has a value that JSON Schema does not allow there")
		case isRule:
		case isNote && !note(value) || !inRange(value):
			s.remove(keyword)
		case !isNote && misspelt(keyword):
			a.drop(s, keyword, "is not a keyword in this case of letters")
		}
	}
	for pattern := range s.object("patternProperties").all() {
		if !compiles(pattern) {
			s.object("patternProperties").remove(pattern)
			s.set("additionalProperties", true)
			a.report(s, "patternProperties", notRE2)
		}
	}
	rewrite(s, func(keyword, name string, part any) any {
		at := strings.TrimSuffix(keyword+"."+name, ".")
		if !isSchema(part) {
			a.report(s, at, "is not a schema")
			return true
		}
		if o := asObject(part); o != nil {
			a.repair(o, place+at+".")
		}
		return part
	})
}

func holdsSchemas(keyword string) bool {
	return slices.Contains(holdOne, keyword) || slices.Contains(holdList, keyword) || slices.Contains(holdNamed, keyword)
}

const notRE2 = "has a pattern that Go's regexp cannot run, such as one with a lookahead"

func compiles(pattern string) bool {
	_, err := regexp.Compile(pattern)
	return err == nil
}

// loosen drops the keywords under which a schema that takes more would make s take less.
func (a *adapter) loosen(s *object) {
	for _, keyword := range []string{"not", "if", "oneOf", "maxContains", "unevaluatedProperties", "unevaluatedItems"} {
		if !s.has(keyword) {
			continue
		}
		affected := objectOf(keyword, s.get(keyword))
		if strings.HasPrefix(keyword, "unevaluated") || keyword == "maxContains" {
			affected = s
		}
		if !reach(a.root, affected, map[*object]bool{}, func(part *object) bool { return a.loose[part] }) {
			continue
		}
		if keyword == "oneOf" && !s.has("anyOf") {
			s.set("anyOf", s.get(keyword))
		}
		a.drop(s, keyword, "rests on a keyword that is not enforced")
	}
}

var (
	types = []string{"object", "array", "string", "integer", "number", "boolean", "null"}
	// typeNames are what schemas written by hand call the types.
	typeNames = map[string]string{"dict": "object", "list": "array", "str": "string", "int": "integer", "float": "number", "bool": "boolean"}
)

// upgrade rewrites what drafts 3 to 7, OpenAPI 3.0 and careless encoders say in other words.
func upgrade(s *object) {
	for keyword, value := range s.all() {
		list, isList := value.([]any)
		if value == nil && keyword != "const" && keyword != "default" || isList && len(list) == 0 && (keyword == "items" || slices.Contains(holdNamed, keyword)) {
			s.remove(keyword)
		}
	}
	upgradeType(s)
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if flag, isBool := s.get(exclusive).(bool); flag && s.has(bound) {
			s.set(exclusive, s.get(bound))
			s.remove(bound)
		} else if isBool {
			s.remove(exclusive)
		}
	}
	if tuple := s.list("items"); tuple != nil {
		s.set("prefixItems", tuple)
		if s.remove("items"); s.has("additionalItems") {
			s.set("items", s.get("additionalItems"))
		}
	}
	for name, needs := range s.object("dependencies").all() {
		if _, isList := needs.([]any); isList {
			s.ensure("dependentRequired").set(name, needs)
		} else {
			s.ensure("dependentSchemas").set(name, needs)
		}
	}
	s.remove("additionalItems", "dependencies")
	for name := range s.object("dependentRequired").all() {
		if needs := s.object("dependentRequired").list(name); needs != nil {
			s.object("dependentRequired").set(name, distinct(needs))
		}
	}

	if isBool(s.get("required")) {
		s.remove("required") // The schema that holds s has read it.
	}
	required := s.list("required")
	for name, field := range s.object("properties").all() {
		if asObject(field).get("required") == true {
			required = append(required, name)
		}
	}
	if len(required) > 0 {
		s.set("required", distinct(required))
	}
}

func upgradeType(s *object) {
	names := s.list("type")
	if isText(s.get("type")) {
		names = []any{s.get("type")}
	}
	for i, name := range names {
		if name, ok := name.(string); ok {
			name = strings.ToLower(name)
			if names[i] = name; typeNames[name] != "" {
				names[i] = typeNames[name]
			}
		}
	}
	if s.get("nullable") == true {
		if len(names) > 0 {
			names = append(names, "null")
		}
		if values := s.list("enum"); values != nil {
			s.set("enum", distinct(append(values, nil)))
		}
		s.remove("nullable")
	}
	switch names = distinct(names); {
	case slices.Contains(names, any("any")):
		s.remove("type")
	case len(names) == 1 && isText(s.get("type")):
		s.set("type", names[0])
	case len(names) > 0:
		s.set("type", names)
	}
}

func distinct(values []any) []any {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(values), func(v any) bool {
		key := string(encode(v))
		defer func() { seen[key] = true }()
		return seen[key]
	})
}
