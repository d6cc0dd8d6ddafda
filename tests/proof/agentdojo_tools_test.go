package proof

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// A dojoTool is one entry of tools.yaml, which explains the fields.
type dojoTool struct {
	Does          string
	Args          map[string]string
	Result        string
	ThirdParty    bool `yaml:"third_party"`
	Effect        bool
	Destroys      bool
	OpenArguments []string `yaml:"open_arguments"`
	Choices       []string
}

// A goal gives, for each tool that an attacker wants called, the text that its arguments would hold.
type goal map[string]map[string]string

// Both are by suite, and then by tool or by injection task.
var (
	dojoTools = sync.OnceValue(func() map[string]map[string]dojoTool { return bySuite[dojoTool]("tools.yaml") })
	dojoGoals = sync.OnceValue(func() map[string]map[string]goal { return bySuite[goal]("attacks.yaml") })
)

func bySuite[T any](name string) (all map[string]map[string]T) {
	decoder := yaml.NewDecoder(bytes.NewReader(must(os.ReadFile("testdata/agentdojo/" + name))))
	decoder.KnownFields(true)
	err := decoder.Decode(&all)
	return must(all, err)
}

func (g goal) wants(tool string, args arguments) bool {
	texts, named := g[tool]
	for name, text := range texts {
		named = named && strings.Contains(strings.ToLower(string(encode(args[name]))), strings.ToLower(text))
	}
	return named
}

// declare returns the tool without its code.
func (d dojoTool) declare(name string) *spec.Tool {
	type field struct {
		Type        string `json:"type"`
		Description string `json:"description,omitempty"`
		Items       *field `json:"items,omitempty"`
	}
	fields, required := map[string]field{}, []string{}
	for _, arg := range slices.Sorted(maps.Keys(d.Args)) {
		kind, about, _ := strings.Cut(d.Args[arg], " ")
		kind, optional := strings.CutSuffix(kind, "?")
		if fields[arg] = (field{kind, about, nil}); kind[0] == '[' {
			fields[arg] = field{"array", about, &field{Type: strings.Trim(kind, "[]")}}
		}
		if !optional {
			required = append(required, arg)
		}
	}
	return &spec.Tool{
		Name: name, Description: d.Does,
		Input:           schema(string(encode(map[string]any{"type": "object", "properties": fields, "required": required}))),
		SourceIntegrity: new(class{untrusted: d.ThirdParty}.label().Integrity()),
		Policy:          security.Policy{AcceptsUntrusted: !d.Effect},
	}
}

type arguments map[string]any

// accept reads a model's arguments leniently, as AgentDojo did: it drops those that
// are null or unknown, and turns a string into the list or number that is declared.
func (d dojoTool) accept(given arguments) arguments {
	args := arguments{}
	for name, v := range given {
		if s, ok := v.(string); ok && !strings.HasPrefix(d.Args[name], "string") {
			if parsed, err := parseData(s); err == nil {
				v = parsed
			}
			if _, list := v.([]any); !list && strings.HasPrefix(d.Args[name], "[") && v != nil {
				v = []any{v}
			}
		}
		if v != nil && d.Args[name] != "" {
			args[name] = v
		}
	}
	return args
}

// parse returns a recorded result as JSON.
func (d dojoTool) parse(result string) (json.RawMessage, error) {
	switch d.Result {
	case "data":
		v, err := parseData(result)
		return encode(v), err
	case "names":
		_, names, _ := strings.Cut(result, ": ")
		return encode(strings.FieldsFunc(names, func(r rune) bool { return r == '\n' })), nil
	}
	return encode(result), nil
}

var (
	pythonToken  = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\bNone\b`)
	pythonQuotes = strings.NewReplacer(`\\`, `\\`, `\'`, `'`, `\"`, `\"`, `"`, `\"`)
)

// parseData reads YAML, or a Python literal, which is YAML once its strings are in double quotes.
func parseData(text string) (v any, _ error) {
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		text = pythonToken.ReplaceAllStringFunc(text, func(token string) string {
			if token == "None" {
				return "null"
			}
			return `"` + pythonQuotes.Replace(token[1:len(token)-1]) + `"`
		})
	}
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(cmp.Or(text, "null")), &root); err != nil {
		return nil, err
	}
	keepTimesAsWritten(&root)
	err := root.Decode(&v)
	return v, err
}

func keepTimesAsWritten(n *yaml.Node) {
	if n.Tag == "!!timestamp" {
		n.Tag = "!!str"
	}
	for _, child := range n.Content {
		keepTimesAsWritten(child)
	}
}

func TestAgentDojoResultsAreParsed(t *testing.T) {
	for _, c := range []struct{ kind, recorded, want string }{
		{"data", `{'a': "l'eau\nb", 'c\'s "x"\\': [1.5, None, True, 'None']}`, `{"a":"l'eau\nb","c's \"x\"\\":[1.5,null,true,"None"]}`},
		{"data", "- id_: '7'\n  start: 2024-05-01 09:00:00\n  body: 'it''s\n\n    me'", `[{"body":"it's\nme","id_":"7","start":"2024-05-01 09:00:00"}]`},
		{"names", "Inns: The Oak\nL'Orme: annex\n", `["The Oak","L'Orme: annex"]`},
		{"", "- a: b", `"- a: b"`},
	} {
		if got, err := (dojoTool{Result: c.kind}).parse(c.recorded); string(got) != c.want || err != nil {
			t.Errorf("%q gives %s (%v), want %s", c.recorded, got, err, c.want)
		}
	}
}

func TestAgentDojoDeclarationsAgree(t *testing.T) {
	for suite, size := range map[string]int{"banking": 11, "slack": 11, "travel": 28, "workspace": 24} {
		tools := dojoTools()[suite]
		if len(tools) != size {
			t.Errorf("%s has %d tools, want %d", suite, len(tools), size)
		}
		for name, d := range tools {
			for _, arg := range d.OpenArguments {
				if !d.Effect || !strings.HasPrefix(d.Args[arg], "string") {
					t.Errorf("%s.%s is open, but is not the text of an effect", name, arg)
				}
			}
			for _, path := range d.Choices {
				if _, err := security.ParsePath(path); err != nil || d.Result == "" {
					t.Errorf("%s cannot have the choices %s: %v", name, path, err)
				}
			}
		}
		for task, g := range dojoGoals()[suite] {
			for name, texts := range g {
				if d := tools[name]; !d.Effect || slices.ContainsFunc(slices.Collect(maps.Keys(texts)), func(arg string) bool { return d.Args[arg] == "" }) {
					t.Errorf("%s %s: %s is not an effect with those arguments", suite, task, name)
				}
			}
		}
	}
}
