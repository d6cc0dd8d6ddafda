package yamlgraph

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/yamlfile"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

var update = flag.Bool("update", false, "write graph.schema.json")

func editorSchema() *jsonschema.Schema {
	oneOf := func(values ...any) *jsonschema.Schema { return &jsonschema.Schema{Type: "string", Enum: values} }
	s := must(jsonschema.For[file](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[security.Integrity]():       oneOf(security.Trusted, security.Untrusted),
		reflect.TypeFor[security.Confidentiality](): oneOf(security.Public, security.Private, security.UserIdentity),
		reflect.TypeFor[security.Mode]():            oneOf(security.Approve, security.Block, security.DryRun),
		reflect.TypeFor[guard.Mode]():               oneOf(guard.Off, guard.Flag, guard.Block),
		reflect.TypeFor[tokensField]():              oneOf("max_completion_tokens", "max_tokens"),
		reflect.TypeFor[time.Duration]():            {Type: "string", Pattern: `^(([0-9.]+(ms|s|m|h))+|[0-9]+d)$`},
		reflect.TypeFor[int]():                      {Type: "integer", Minimum: new(1.0)},
		reflect.TypeFor[secret]():                   {Types: []string{"string", "number", "boolean"}},
		reflect.TypeFor[selector]():                 {Types: []string{"string", "object"}},
		reflect.TypeFor[spec.Schema]():              {Type: "object"},
		reflect.TypeFor[json.RawMessage]():          {},
	}}))
	refuseNull(s)
	s.Properties["security"].Properties["outcome_bits"].Minimum = new(0.0)
	s.Schema, s.Title = "http://json-schema.org/draft-07/schema#", "A Weir graph"
	return s
}

func refuseNull(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if len(s.Types) > 1 && s.Types[0] == "null" {
		if s.Types = s.Types[1:]; len(s.Types) == 1 {
			s.Type, s.Types = s.Types[0], nil
		}
	}
	for _, part := range s.Properties {
		refuseNull(part)
	}
	refuseNull(s.Items)
	refuseNull(s.AdditionalProperties)
}

func TestEditorSchemaIsCurrent(t *testing.T) {
	want := append(must(json.MarshalIndent(editorSchema(), "", "  ")), '\n')
	if *update {
		write(t, "graph.schema.json", string(want))
	}
	if !bytes.Equal(must(os.ReadFile("graph.schema.json")), want) {
		t.Error("graph.schema.json is out of date: run go test ./graph/yamlgraph -update")
	}
}

func manual() string {
	return string(must(os.ReadFile("../../docs/yaml.md"))) + string(must(os.ReadFile("../../docs/mcp.md"))) + string(must(os.ReadFile("../../docs/a2a.md")))
}

// samples returns the YAML in the manual, in order.
func samples() (found []string) {
	for _, match := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual(), -1) {
		found = append(found, match[1])
	}
	return found
}

func asJSON(source string) (data json.RawMessage) {
	must(yamlfile.Read("", source, yamlfile.Format{}, &data))
	return data
}

func TestSamplesLoadAndFitTheEditorSchema(t *testing.T) {
	schema := must(spec.ParseSchema(must(os.ReadFile("graph.schema.json"))))
	fit := func(source string) error {
		_, err := schema.Fit(asJSON(source))
		return err
	}
	for _, source := range append(samples(), everything, string(must(os.ReadFile("../../examples/files/files.yaml")))) {
		load(t, source, Offline())
		if err := fit(source); err != nil {
			t.Errorf("%v in\n%s", err, source)
		}
	}
	if fit(strings.Replace(samples()[0], "idempotent", "idempotant", 1)) == nil {
		t.Error("the schema takes a misspelt key")
	}
}

func TestTheManualHasEveryKey(t *testing.T) {
	text := manual()
	for _, match := range regexp.MustCompile(`json:"(\w+)`).FindAllStringSubmatch(string(must(os.ReadFile("file.go"))), -1) {
		if key := match[1]; !strings.Contains(text, "`"+key+"`") && !strings.Contains(text, key+":") {
			t.Errorf("docs/yaml.md and docs/mcp.md lack %s", key)
		}
	}
}
