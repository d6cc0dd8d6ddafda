package spec_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
)

func field(schema string) string { return `{"type":"object","properties":{"a":` + schema + `}}` }

// serverSchemas are written as servers write them. A name cites the report that the form comes from.
var serverSchemas = map[string]struct {
	schema         string
	takes, refuses []string
	unenforced     string
}{
	"a lookahead: codefuturist/email-mcp 73": {
		field(`{"type":"string","pattern":"^(?!\\.)[^@]+@[^@]+$"}`), []string{`{"a":"b@c.d"}`}, []string{`{"a":1}`}, "properties.a.pattern"},
	"a pointer into a property: modelcontextprotocol/typescript-sdk 2100": {
		`{"type":"object","properties":{"to":{"type":"array","items":{"type":"string","minLength":3}},"a":{"type":"array","items":{"$ref":"#/properties/to/items"}}}}`,
		[]string{`{"a":["abc"]}`}, []string{`{"a":["b"]}`}, ""},
	"items of any kind: zed-industries/zed 47578": {field(`{"type":"array","items":{}}`), []string{`{"a":[1,"b"]}`}, []string{`{"a":1}`}, ""},
	"draft 4 bounds under 2020-12: Dokploy/mcp 74": {
		`{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","properties":{"a":{"type":"integer","exclusiveMinimum":true,"minimum":0}}}`,
		[]string{`{"a":1}`}, []string{`{"a":0}`}, ""},
	"a type among the properties: smallmain/vscode-unify-chat-provider 162": {
		`{"type":"object","properties":{"a":{"type":"array"},"type":"object"}}`, []string{`{"a":[]}`}, []string{`{"a":1}`}, "properties.type"},
	"no properties: github/github-mcp-server 1548": {`{"type":"object"}`, []string{`{}`}, []string{`{"a":1}`}, ""},
	"no schema": {`null`, []string{`{}`}, []string{`{"a":1}`}, ""},
	"alternatives at the top: langchain-ai/langchainjs 9804": {
		`{"anyOf":[{"properties":{"kind":{"const":"id"},"a":{"type":"integer"}},"required":["kind","a"]},{"properties":{"kind":{"const":"name"},"b":{"type":"string"}},"required":["kind","b"]}]}`,
		[]string{`{"a":1,"kind":"id"}`, `{"b":"x","kind":"name"}`}, []string{`{"kind":"id","b":"x"}`}, ""},
	"renamed definitions: mark3labs/mcp-go 949": {
		`{"type":"object","properties":{"a":{"allOf":[{"$ref":"#/definitions/__schema0"}]}},"$defs":{"__schema0":{"type":"string"}}}`, []string{`{"a":"b"}`}, []string{`{"a":1}`}, ""},
	"a missing definition: google-labs-code/stitch-sdk 367": {field(`{"$ref":"#/$defs/ScreenInstance"}`), []string{`{"a":{"b":1}}`}, nil, "properties.a.$ref"},
	"cents: spec-first/connexion 1211":                      {field(`{"type":"number","multipleOf":0.01}`), []string{`{"a":0.58}`, `{"a":19.99}`}, []string{`{"a":0.581}`}, ""},
	"zod's optional: TencentCloudBase/CloudBase-AI-Toolkit 626": {
		field(`{"anyOf":[{"not":{}},{"type":"object","additionalProperties":{}}]}`), []string{`{"a":{"b":1}}`}, []string{`{"a":1}`}, ""},
	"a reference at the top": {
		`{"$ref":"#/$defs/Args","$defs":{"Args":{"type":"object","properties":{"a":{"type":"integer"},"next":{"$ref":"#/$defs/Args"}},"required":["a"]}}}`,
		[]string{`{"a":1,"next":{"a":2}}`}, []string{`{"a":1,"next":{}}`}, ""},
	"recursion through the top": {`{"type":"object","properties":{"a":{"type":"array","items":{"$ref":"#"}},"to":{"type":"string"}}}`, []string{`{"a":[{"to":"x"}]}`}, []string{`{"a":[{"to":1}]}`}, ""},
	"definitions in a property": {field(`{"$defs":{"N":{"type":"integer"}},"type":"array","items":{"$ref":"#/$defs/N"}}`), []string{`{"a":[1]}`}, []string{`{"a":["b"]}`}, ""},
	"an id below the top": {
		`{"type":"object","properties":{"to":{"$id":"urn:n","type":"integer"},"a":{"$ref":"urn:n"}}}`, []string{`{"a":1}`}, []string{`{"a":"b"}`}, ""},
	"OpenAPI's components": {
		`{"type":"object","properties":{"a":{"$ref":"#/components/N"}},"components":{"N":{"type":"integer","nullable":true}}}`, []string{`{"a":null}`}, []string{`{"a":"b"}`}, ""},
	"another document": {field(`{"$ref":"other.json#/a"}`), []string{`{"a":1}`}, nil, "properties.a.$ref"},
	"a circle":         {`{"type":"object","properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{"allOf":[{"$ref":"#/$defs/a"}]}}}`, []string{`{"a":1}`}, nil, "leads back"},
	"a tuple of draft 7": {
		field(`{"type":"array","items":[{"type":"string"},{"type":"integer"}],"additionalItems":false}`), []string{`{"a":["b",1]}`}, []string{`{"a":[1,"b"]}`, `{"a":["b",1,2]}`}, ""},
	"required as in draft 3":  {field(`{"type":"Int","required":true}`), []string{`{"a":1}`}, []string{`{}`, `{"a":"b"}`}, ""},
	"nulls and empty lists":   {`{"type":"object","properties":[],"required":null,"description":7}`, []string{`{}`}, []string{`{"a":1}`}, ""},
	"required, not described": {`{"type":"object","required":["a"]}`, []string{`{"a":1}`}, []string{`{}`}, ""},
	"a bound as text":         {field(`{"type":"integer","maximum":"10"}`), []string{`{"a":11}`}, nil, "properties.a.maximum"},
	"letters of any script":   {field(`{"type":"string","pattern":"^\\p{L}+$"}`), []string{`{"a":"é"}`}, []string{`{"a":"1"}`}, ""},
	"a lookahead under not":   {field(`{"not":{"pattern":"(?=x)"}}`), []string{`{"a":"b"}`}, nil, "properties.a.not"},
	"lookaheads that choose": {
		`{"type":"object","properties":{"a":{"oneOf":[{"$ref":"#/$defs/x"},{"type":"string","pattern":"^y"}]}},"$defs":{"x":{"type":"string","pattern":"^(?=x)"}}}`,
		[]string{`{"a":"y"}`}, []string{`{"a":1}`}, "properties.a.oneOf"},
	"a lookahead for names": {`{"type":"object","patternProperties":{"^(?!_)":{}},"additionalProperties":false}`, []string{`{"a":1}`}, nil, "patternProperties"},
	"ids: modelcontextprotocol/go-sdk 1236": {
		field(`{"enum":[700000000000000123]}`), []string{`{"a":700000000000000123}`}, []string{`{"a":700000000000000100}`, `{"a":700000000000000124}`}, ""},
	"the largest int64": {field(`{"type":"integer","maximum":9223372036854775807}`),
		[]string{`{"a":9223372036854775807}`}, []string{`{"a":9223372036854775808}`, `{"a":9007199254740993.5}`, `{"a":1e-999999999}`, `{"a":-1e999999999}`}, ""},
	"null clears: getsentry/sentry-mcp 1302": {field(`{"type":["string","null"]}`), []string{`{"a":null}`, `{"a":"<b>&"}`}, nil, ""},
}

func TestServerSchemas(t *testing.T) {
	for name, c := range serverSchemas {
		t.Run(name, func(t *testing.T) {
			// A graph's schemas are also stored as JSON, and must mean the same when read back.
			direct, stored := spec.ServerArguments([]byte(c.schema)), new(spec.Schema)
			if data, err := json.Marshal(direct); err != nil || json.Unmarshal(data, stored) != nil {
				t.Fatalf("%s cannot be read back: %v", data, err)
			}
			for _, s := range []*spec.Schema{direct, stored} {
				for _, data := range c.takes {
					if got, err := s.Fit([]byte(data)); string(got) != data {
						t.Errorf("%s became %s, %v", data, got, err)
					}
				}
				for _, data := range c.refuses {
					if _, err := s.Fit([]byte(data)); err == nil {
						t.Errorf("%s was taken", data)
					}
				}
				if got := strings.Join(s.Unenforced(), "; "); !strings.Contains(got, c.unenforced) || c.unenforced == "" && got != "" {
					t.Errorf("not enforced: %q, want %q", got, c.unenforced)
				}
			}
			for _, references := range []bool{false, true} {
				offered := direct.ForModel(map[string]spec.Selector{"to": {}}, references)
				if err := fakemodel.CheckParameters(offered); err != nil {
					t.Errorf("a model is offered %s: %v", offered, err)
				}
			}
		})
	}
}

func TestWhatAModelIsOffered(t *testing.T) {
	for name, want := range map[string]string{
		"ids: modelcontextprotocol/go-sdk 1236": `{"type":"object","properties":{"a":{"enum":[700000000000000123]}},"additionalProperties":false}`,
		"alternatives at the top: langchain-ai/langchainjs 9804": `{"type":"object","properties":{"a":{"type":"integer"},"kind":{"anyOf":[{"const":"id"},{"const":"name"}]},"b":{"type":"string"}},` +
			`"required":["kind"],"description":"Give one of these sets of fields: (kind=\"id\", a) or (kind=\"name\", b)."}`,
	} {
		if got := spec.ServerArguments([]byte(serverSchemas[name].schema)).ForModel(nil, false); string(got) != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
	typed, err := spec.SchemaFor(reflect.TypeFor[struct {
		Z any   `json:"z"`
		A []any `json:"a"`
	}]())
	const want = `{"type":"object","properties":{"z":{},"a":{"type":["null","array"],"items":{}}},"required":["z","a"],"additionalProperties":false}`
	if got := typed.ForModel(nil, false); err != nil || string(got) != want {
		t.Errorf("a Go type is offered as %s, %v", got, err)
	}
}

func TestANullThatTheSchemaForbidsIsDropped(t *testing.T) {
	s := spec.ServerArguments([]byte(`{"$ref":"#/$defs/A","$defs":{"A":{"properties":{"no":{"type":"string"},"yes":{"anyOf":[{"type":"string"},{"type":"null"}]}}}}}`))
	if got, err := s.Fit([]byte(`{"no":null,"yes":null}`)); string(got) != `{"yes":null}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAModelsSchemaIsBounded(t *testing.T) {
	for _, schema := range []string{
		`{"allOf":[{"$ref":"#/$defs/a"},{"$ref":"#/$defs/a"}],"$defs":{"a":{}}}`, `{"\u0024ref":"#"}`, `{"items":{"$recursiveRef":"#"}}`,
		`{"$dynamicAnchor":"a","items":{"$dynamicRef":"#a"}}`, `{"multipleOf":1e-999999}`, `{"anyOf":[` + strings.Repeat("{},", 6000) + `{}]}`,
	} {
		if _, err := spec.ParseModelSchema([]byte(schema)); err == nil {
			t.Errorf("%.80s was accepted", schema)
		}
	}
	if _, err := spec.ParseModelSchema([]byte(field(`{"type":"string"}`))); err != nil {
		t.Error(err)
	}
}

// Whatever a server writes, its tool keeps its arguments and can be offered.
func TestAnySchemaLoads(t *testing.T) {
	keywords := strings.Fields(`type properties items required enum const $ref $defs definitions $id $anchor allOf anyOf oneOf not if then pattern minimum
		exclusiveMinimum additionalProperties additionalItems patternProperties dependencies prefixItems nullable description maxLength multipleOf Type a`)
	leaves := strings.Fields(`true false null 0 -1 1.5 1e999 "a" "string" "array" "object" "#" "#a" "#/$defs/a" "#/properties/a" "#/properties/a/items" "(?=" [] {}`)
	r := rand.New(rand.NewPCG(13, 0))
	var value func(depth int) string
	value = func(depth int) string {
		if depth == 0 || r.IntN(3) == 0 {
			return leaves[r.IntN(len(leaves))]
		}
		if r.IntN(4) == 0 {
			return "[" + value(depth-1) + "," + value(depth-1) + "]"
		}
		var fields []string
		for range 1 + r.IntN(4) {
			fields = append(fields, fmt.Sprintf("%q:%s", keywords[r.IntN(len(keywords))], value(depth-1)))
		}
		return "{" + strings.Join(fields, ",") + "}"
	}
	for range 1000 {
		schema := fmt.Sprintf(`{%q:%s,"properties":{"a":%s,"kept":{}},"$defs":{"a":%s}}`, keywords[r.IntN(len(keywords))], value(2), value(4), value(3))
		s := spec.ServerArguments([]byte(schema))
		_, _ = s.Fit([]byte(`{"a":[{"a":"b"}]}`))
		if offered := s.ForModel(nil, true); !strings.Contains(string(offered), `"kept"`) || fakemodel.CheckParameters(offered) != nil {
			t.Fatalf("%s is offered as %s: %v", schema, offered, fakemodel.CheckParameters(offered))
		}
	}
}
