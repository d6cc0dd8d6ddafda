package dialect

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
)

// rules says what each keyword that constrains data may hold, and notes the same for those that only describe it.
var rules, notes = func() (rules, notes map[string]func(any) bool) {
	each := func(into map[string]func(any) bool, valid func(any) bool, keywords ...string) {
		for _, keyword := range keywords {
			into[keyword] = valid
		}
	}
	anything := func(any) bool { return true }
	isType := func(v any) bool { name, _ := v.(string); return slices.Contains(types, name) }
	filled := func(v any) bool { list, _ := v.([]any); return len(list) > 0 }
	rules, notes = map[string]func(any) bool{}, map[string]func(any) bool{}
	each(rules, isSchema, holdOne...)
	each(rules, filled, holdList...)
	each(rules, func(v any) bool { return asObject(v) != nil }, holdNamed...)
	each(rules, func(v any) bool { return isType(v) || filled(v) && listOf(isType)(v) }, "type")
	each(rules, anything, "const", "$dynamicRef")
	each(rules, listOf(anything), "enum")
	each(rules, listOf(isText), "required")
	each(rules, isText, "pattern", "$ref")
	each(rules, isBool, "uniqueItems")
	each(rules, numberThat(func(float64) bool { return true }), "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
	each(rules, numberThat(func(n float64) bool { return n > 0 }), "multipleOf")
	each(rules, numberThat(func(n float64) bool { return n >= 0 && n <= math.MaxInt32 && n == math.Trunc(n) }),
		"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains", "maxContains")
	each(rules, func(v any) bool {
		for _, names := range asObject(v).all() {
			if !listOf(isText)(names) {
				return false
			}
		}
		return asObject(v) != nil
	}, "dependentRequired")
	each(notes, isText, "title", "description", "format", "$comment", "$id", "$schema", "contentEncoding", "contentMediaType")
	each(notes, isBool, "deprecated", "readOnly", "writeOnly")
	each(notes, listOf(anything), "examples")
	each(notes, anything, "default")
	return rules, notes
}()

func isText(v any) bool { _, ok := v.(string); return ok }

func isBool(v any) bool { _, ok := v.(bool); return ok }

func listOf(valid func(any) bool) func(any) bool {
	return func(v any) bool {
		list, ok := v.([]any)
		return ok && !slices.ContainsFunc(list, func(item any) bool { return !valid(item) })
	}
}

func numberThat(holds func(float64) bool) func(any) bool {
	return func(v any) bool {
		n, _ := v.(json.Number)
		f, err := n.Float64()
		return err == nil && holds(f)
	}
}

// misspelt reports whether a decoder that ignores case would take this unknown keyword for a known one.
func misspelt(keyword string) bool {
	for _, known := range []map[string]func(any) bool{rules, notes} {
		for name := range known {
			if strings.EqualFold(name, keyword) {
				return true
			}
		}
	}
	return false
}
