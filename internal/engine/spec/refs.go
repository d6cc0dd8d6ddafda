package spec

import (
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// checkRefs refuses a JSON Schema whose references lead in a circle without
// descending into the data. Validating with one overflows the stack, which
// nothing can catch.
func checkRefs(data []byte) error {
	var root any
	if err := json.Unmarshal(data, &root); err != nil {
		return err
	}
	r := refs{root: root, entered: map[string]bool{}}
	r.visitAll(root, true)
	return r.err
}

type refs struct {
	root any
	// entered is true for a reference that is being followed, and false for one that has been.
	entered map[string]bool
	err     error
}

func (r *refs) visitAll(v any, top bool) {
	if s, ok := v.(map[string]any); ok {
		_, dynamic := s["$dynamicRef"].(string)
		if _, rebased := s["$id"].(string); dynamic || rebased && !top {
			r.err = errors.New("$dynamicRef, and $id below the top, are not supported; use $ref with #/$defs/NAME")
		}
		r.follow(s)
	}
	for _, part := range partsOf(v) {
		r.visitAll(part, false)
	}
}

// follow visits the schemas that apply to the same data as v.
func (r *refs) follow(v any) {
	s, _ := v.(map[string]any)
	for _, key := range []string{"allOf", "anyOf", "oneOf", "dependentSchemas", "dependencies"} {
		for _, part := range partsOf(s[key]) {
			r.follow(part)
		}
	}
	for _, key := range []string{"not", "if", "then", "else"} {
		if s[key] != nil {
			r.follow(s[key])
		}
	}
	ref, ok := s["$ref"].(string)
	if open, seen := r.entered[ref]; !ok || seen {
		if ok && open {
			r.err = errors.New("a $ref leads back to itself")
		}
		return
	}
	r.entered[ref] = true
	r.follow(r.target(ref))
	r.entered[ref] = false
}

func (r *refs) target(ref string) any {
	pointer, err := url.PathUnescape(ref)
	if err != nil || pointer != "#" && !strings.HasPrefix(pointer, "#/") {
		r.err = errors.New("a $ref must point into the same schema, as #/$defs/NAME does")
		return nil
	}
	at := r.root
	for _, key := range strings.Split(pointer, "/")[1:] {
		object, _ := at.(map[string]any)
		list, _ := at.([]any)
		at = object[strings.NewReplacer("~1", "/", "~0", "~").Replace(key)]
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(list) {
			at = list[i]
		}
	}
	return at
}

func partsOf(v any) []any {
	if object, ok := v.(map[string]any); ok {
		return slices.Collect(maps.Values(object))
	}
	list, _ := v.([]any)
	return list
}
