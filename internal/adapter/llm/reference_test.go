package llm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/sashabaranov/go-openai"
	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/engine/wire"
)

// referenceDir holds other people's files: OpenAI's openapi.json and, at any
// depth, VCR cassettes such as those in pydantic-ai's tests.
func referenceDir(t *testing.T) string {
	dir := os.Getenv("WEIR_OPENAI_REFERENCE")
	if dir == "" {
		t.Skip("opt-in: set WEIR_OPENAI_REFERENCE to a folder with OpenAI's openapi.json and recordings; see docs/models.md")
	}
	return dir
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// closedSchemas are the parts of a request in which a key that the specification lacks is an error.
var closedSchemas = strings.Fields(`EasyInputMessage InputMessage OutputMessage OutputTextContent ReasoningItem FunctionToolCall
	FunctionCallOutputItemParam FunctionTool InputTextContent InputImageContent InputTextContentParam InputImageContentParamAutoParam
	Reasoning ResponseTextParam TextResponseFormatJsonSchema`)

// published returns a check against one schema of the specification. Its oneOf
// is read as anyOf, since its alternatives overlap: a user's message with parts fits two.
func published(t *testing.T, name string) func(body string) error {
	var document struct {
		Components struct{ Schemas map[string]map[string]any }
	}
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(referenceDir(t), "openapi.json"))), &document); err != nil {
		t.Fatal(err)
	}
	defs := map[string]map[string]any{}
	var adapt func(any)
	adapt = func(node any) {
		list, _ := node.([]any)
		for _, item := range list {
			adapt(item)
		}
		schema, _ := node.(map[string]any)
		if ref, ok := schema["$ref"].(string); ok {
			target := strings.TrimPrefix(ref, "#/components/schemas/")
			if schema["$ref"] = "#/$defs/" + target; defs[target] == nil {
				defs[target] = document.Components.Schemas[target]
				adapt(defs[target])
			}
		}
		if alternatives, ok := schema["oneOf"]; ok {
			schema["anyOf"] = alternatives
			delete(schema, "oneOf")
		}
		for _, value := range schema {
			adapt(value)
		}
	}
	root := map[string]any{"$ref": "#/components/schemas/" + name, "unevaluatedProperties": false}
	adapt(root)
	for name, def := range defs {
		if slices.Contains(closedSchemas, name) {
			def["additionalProperties"] = false
		}
	}
	root["$defs"] = defs
	var schema jsonschema.Schema
	if err := json.Unmarshal(must(json.Marshal(root)), &schema); err != nil {
		t.Fatal(err)
	}
	resolved := must(schema.Resolve(nil))
	return func(body string) error {
		var instance any
		return errors.Join(json.Unmarshal([]byte(body), &instance), resolved.Validate(instance))
	}
}

func TestRequestsFitThePublishedSpecification(t *testing.T) {
	referenceDir(t)
	req := Request{Messages: []wire.Message{{Role: wire.SystemRole, Content: "Help."}, {Role: wire.UserRole, Content: "see img_1", Images: []wire.Image{picture}}}}
	for _, p := range []*provider{
		responds(t, output(thought, remark, lookup)), responds(t, output(remark, lookup)), responds(t, output(thought)), responds(t, output(thought, finalOK)),
		says(t, `{"content":"Next.","tool_calls":[{"function":{"name":"no such","arguments":"{oops"}}]}`),
	} {
		req = next(t, req, p.complete(t, req))
	}
	req.Messages = append(req.Messages, twoResults.Messages...)
	req.Tools = []Function{{Name: "f"}, {Name: "g", Description: "G.", Parameters: json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer"}}}`)}}
	req.Answer = json.RawMessage(`{"type":"object"}`)

	for api, name := range map[string]string{responsesAPI: "CreateResponse", chatAPI: "CreateChatCompletionRequest"} {
		fits := published(t, name)
		p := newPicky("gpt-5.4", nil)
		// The client's transport answers, so nothing goes to OpenAI's address.
		p.model.BaseURL, p.model.API, p.model.ReasoningEffort, p.model.MaxTokens, p.model.Temperature = "", api, "low", 500, new(0.0)
		_, body := p.ask(t, req)
		if err := fits(body); err != nil || !strings.Contains(body, "json_schema") {
			t.Errorf("%s: %.3000v\n%s", name, err, body)
		}
		for _, slip := range [][2]string{{`"temperature"`, `"heat"`}, {`"role":"system"`, `"role":"boss"`}, {`"arguments"`, `"args"`}} {
			if fits(strings.Replace(body, slip[0], slip[1], 1)) == nil {
				t.Errorf("%s takes %s", name, slip[1])
			}
		}
	}
	fits := published(t, "OutputItem")
	for _, item := range []string{thought, remark, lookup, finalOK} {
		if err := fits(item); err != nil {
			t.Errorf("the tests' own reply %s: %.1000v", item, err)
		}
	}
}

// A recording is one exchange of a cassette.
type recording struct {
	Request struct {
		URI, Method string
		Body        map[string]any `yaml:"parsed_body"`
	}
	Response struct {
		Status struct{ Code int }
		Body   map[string]any `yaml:"parsed_body"`
	}
}

func TestRecordedResponses(t *testing.T) {
	dir, fits, counts := referenceDir(t), published(t, "CreateResponse"), map[string]int{}
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		var cassette struct{ Interactions []recording }
		if err != nil || filepath.Ext(path) != ".yaml" {
			return err
		}
		if yaml.Unmarshal(must(os.ReadFile(path)), &cassette) != nil {
			counts["unreadable cassettes"]++
			return nil
		}
		for i, r := range cassette.Interactions {
			address := must(url.Parse(r.Request.URI))
			if r.Request.Method != http.MethodPost || !strings.HasSuffix(address.Path, "/responses") || r.Response.Body == nil {
				continue // A stream, or another API.
			}
			counts["exchanges"]++
			counts["from "+address.Host]++
			t.Run(fmt.Sprint(filepath.Base(path), "/", i), func(t *testing.T) {
				sent := readRecording(t, r, counts)
				if sent == "" {
					return
				}
				if address.Host == "api.openai.com" {
					if counts["next requests validated"]++; fits(sent) != nil {
						t.Errorf("the next request does not fit the specification: %.2000s", sent)
					}
				}
				if i+1 < len(cassette.Interactions) {
					compareReasoning(t, sent, cassette.Interactions[i+1], counts)
				}
			})
		}
		return nil
	})
	if err != nil || counts["exchanges"] == 0 {
		t.Fatalf("found no recording of the Responses API in %s: %v", dir, err)
	}
	t.Log(counts)
}

// readRecording checks that Weir reads in a reply what go-openai's own types do,
// and returns the request that Weir sends next, if there is one.
func readRecording(t *testing.T, r recording, counts map[string]int) string {
	body := must(json.Marshal(r.Response.Body))
	p := newPicky("gpt-5.6", func(string, string) (int, string) { return r.Response.Status.Code, string(body) })
	reply, err := Complete(t.Context(), p.model, hello)
	if r.Response.Status.Code != http.StatusOK || r.Response.Body["status"] == "queued" {
		e, failed := errors.AsType[*Error](err)
		if !failed || e.Kind.Stalls() != (r.Response.Status.Code == http.StatusBadRequest) {
			t.Fatalf("got %#v for %.500s", err, body)
		}
		counts[string(e.Kind)]++
		return ""
	}
	var want struct {
		Output []any
		Usage  openai.ResponseUsage
	}
	if err := errors.Join(err, json.Unmarshal(body, &want)); err != nil {
		t.Fatalf("%#v", err)
	}
	var calls, wantCalls []string
	for _, call := range reply.Message.Calls {
		calls = append(calls, call.Name+call.Arguments)
	}
	for _, raw := range want.Output {
		var item openai.ResponseOutputItem
		if json.Unmarshal(must(json.Marshal(raw)), &item) == nil && item.Type == callItem {
			wantCalls = append(wantCalls, item.Name+item.Arguments)
		}
	}
	words := func(s string) string { return strings.ReplaceAll(s, "\n", "") }
	wantText := openai.CreateResponseResponse{Output: want.Output}.GetOutputText()
	if !slices.Equal(calls, wantCalls) || words(reply.Message.Content) != words(wantText) ||
		reply.InputTokens != want.Usage.InputTokens || reply.OutputTokens != want.Usage.OutputTokens || wantText != "" && reply.Flaw != "" {
		t.Errorf("got %.1000v\nfrom %.1000s", fmt.Sprint(reply), body)
	}
	counts["replies read"]++
	_, sent := newPicky("gpt-5.6", nil).ask(t, next(t, hello, reply))
	return sent
}

// compareReasoning checks that Weir passes a turn back as the recorded client
// did in its next request, if that passed it back whole and was accepted.
func compareReasoning(t *testing.T, sent string, following recording, counts map[string]int) {
	type item struct {
		Type, ID, Name, Phase string
		CallID                string `json:"call_id"`
		Encrypted             string `json:"encrypted_content"`
	}
	var ours, theirs struct{ Input []item }
	_ = json.Unmarshal(must(json.Marshal(following.Request.Body)), &theirs) // Its input may be a string.
	if err := json.Unmarshal([]byte(sent), &ours); err != nil {
		t.Fatal(err)
	}
	turn := slices.DeleteFunc(ours.Input[1:], func(i item) bool { return i.Type == callOutputItem })
	start := slices.IndexFunc(theirs.Input, func(i item) bool { return i.Type == reasoningItem && i.ID == turn[0].ID })
	if start < 0 || following.Response.Status.Code != http.StatusOK {
		return
	}
	recorded := theirs.Input[start:min(start+len(turn), len(theirs.Input))]
	if slices.ContainsFunc(recorded, func(i item) bool { return i.ID == "" }) {
		counts["turns that the recorded client changed"]++
		return
	}
	if counts["turns compared"]++; !reflect.DeepEqual(turn, recorded) {
		t.Errorf("sends back\n%.60v\nand the recorded client sent\n%.60v", turn, recorded)
	}
}
