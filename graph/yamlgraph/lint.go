package yamlgraph

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/yamlfile"
)

var (
	schemaTypes  = []string{"object", "array", "string", "integer", "number", "boolean", "null"}
	schemaDrafts = []string{"https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-07/schema#"}
	// commonKeywords are those offered in place of a misspelt one.
	commonKeywords = strings.Fields(`type properties required additionalProperties items enum const description
		default pattern format minimum maximum minLength maxLength minItems maxItems anyOf oneOf allOf`)
)

// lintSchema refuses the slips that JSON Schema lets pass: a misspelt keyword
// would check nothing, and a misspelt type or draft would refuse all data.
func lintSchema(r *yamlfile.Report, data json.RawMessage, path string) {
	var root jsonschema.Schema
	if json.Unmarshal(data, &root) != nil {
		return // Reported when it is parsed for use.
	}
	if root.Schema != "" && !slices.Contains(schemaDrafts, root.Schema) {
		r.At(join(path, "$schema"), "unknown draft; %s", spec.Suggest(root.Schema, schemaDrafts))
	}
	lint(r, &root, path)
}

func lint(r *yamlfile.Report, s *jsonschema.Schema, path string) {
	if s == nil {
		return
	}
	for _, keyword := range slices.Sorted(maps.Keys(s.Extra)) {
		if !strings.HasPrefix(keyword, "x-") {
			r.At(join(path, keyword), "unknown JSON Schema keyword; %s", spec.Suggest(keyword, commonKeywords))
		}
	}
	for _, name := range append(s.Types, s.Type) {
		if name != "" && !slices.Contains(schemaTypes, name) {
			r.At(join(path, "type"), "unknown type %.60q; %s", name, spec.Suggest(name, schemaTypes))
		}
	}
	lint(r, s.Items, join(path, "items"))
	lint(r, s.AdditionalProperties, join(path, "additionalProperties"))
	for keyword, parts := range map[string]map[string]*jsonschema.Schema{"properties": s.Properties, "$defs": s.Defs, "definitions": s.Definitions} {
		for name, part := range parts {
			lint(r, part, join(path, keyword, name))
		}
	}
	for keyword, parts := range map[string][]*jsonschema.Schema{"anyOf": s.AnyOf, "oneOf": s.OneOf, "allOf": s.AllOf} {
		for i, part := range parts {
			lint(r, part, join(path, keyword, strconv.Itoa(i)))
		}
	}
}
