package fakemodel

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

var unportablePattern = regexp.MustCompile(`\(\?<?[=!]|\\[pP]\{`)

// CheckParameters applies to a function's parameters the rules by which OpenAI
// answers 400 outside strict mode, as its guide and its error messages state
// them. They must be valid JSON Schema whose references resolve, and one plain
// object at the top. An array needs items, and no field or item may be a boolean.
func CheckParameters(parameters json.RawMessage) error {
	var root map[string]any
	if err := json.Unmarshal(parameters, &root); err != nil {
		return err
	}
	if _, ok := root["properties"].(map[string]any); !ok || root["type"] != "object" {
		return errors.New("the top must have type object, and properties")
	}
	for _, keyword := range []string{"oneOf", "anyOf", "allOf", "enum", "not", "$ref"} {
		if root[keyword] != nil {
			return fmt.Errorf("the top must not have %s", keyword)
		}
	}
	c := jsonschema.NewCompiler()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	if err := c.AddResource("test:///parameters", root); err != nil {
		return err
	}
	if _, err := c.Compile("test:///parameters"); err != nil {
		return err
	}
	return checkPart(root, "#")
}

func checkPart(v any, at string) error {
	s, ok := v.(map[string]any)
	types, _ := s["type"].([]any)
	pattern, _ := s["pattern"].(string)
	ref, _ := s["$ref"].(string)
	switch {
	case !ok:
		return fmt.Errorf("%s is not an object", at)
	case slices.Contains(append(types, s["type"]), any("array")) && s["items"] == nil:
		return fmt.Errorf("%s is an array with no items", at)
	case unportablePattern.MatchString(pattern):
		return fmt.Errorf("%s has a pattern that is not portable", at)
	case ref != "" && (strings.Count(ref, "/") != 2 || !strings.HasPrefix(ref, "#/$defs/") && !strings.HasPrefix(ref, "#/definitions/")):
		return fmt.Errorf("%s refers to something other than a definition at the top", at)
	}
	var errs []error
	for keyword, value := range s {
		named, isObject := value.(map[string]any)
		switch keyword {
		case "properties", "$defs", "definitions":
			for name, part := range named {
				errs = append(errs, checkPart(part, at+"/"+keyword+"/"+name))
			}
		case "anyOf", "oneOf", "allOf", "prefixItems":
			parts, _ := value.([]any)
			for i, part := range parts {
				errs = append(errs, checkPart(part, fmt.Sprint(at, "/", keyword, "/", i)))
			}
		case "items", "additionalProperties":
			if isObject || keyword == "items" {
				errs = append(errs, checkPart(value, at+"/"+keyword))
			}
		}
	}
	return errors.Join(errs...)
}
