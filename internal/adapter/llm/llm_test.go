package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

const key = "sk-test/0123456789"

var hello = Request{Messages: []wire.Message{{Role: wire.UserRole, Content: "hello"}}}

// provider answers every request alike, and keeps the last one.
type provider struct {
	model spec.Model
	dials atomic.Int32

	mu   sync.Mutex
	last *http.Request
	body []byte
}

func newProvider(t testing.TB, status int, header http.Header, body string) *provider {
	t.Helper()
	p := &provider{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.last = r
		p.body, _ = io.ReadAll(r.Body)
		for name, values := range header {
			w.Header()[http.CanonicalHeaderKey(name)] = values
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			p.dials.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	p.model = spec.Model{Name: "m", BaseURL: server.URL + "/v1", APIKey: key}
	return p
}

func says(t testing.TB, message string) *provider {
	t.Helper()
	return newProvider(t, http.StatusOK, nil, `{"choices":[{"message":`+message+`}]}`)
}

func (p *provider) complete(t testing.TB, req Request) Reply {
	t.Helper()
	reply, err := Complete(t.Context(), p.model, req)
	if err != nil {
		t.Fatalf("%#v", err)
	}
	return reply
}

// sent returns the last request and its body.
func (p *provider) sent() (*http.Request, string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last, string(p.body)
}

func (p *provider) wantSent(t *testing.T, parts ...string) {
	t.Helper()
	_, body := p.sent()
	for _, part := range parts {
		if !strings.Contains(body, part) {
			t.Errorf("the request lacks %s:\n%s", part, body)
		}
	}
}

// next is the request after a reply, by way of a stored transcript.
func next(t *testing.T, req Request, reply Reply) Request {
	t.Helper()
	messages := append(append([]wire.Message{}, req.Messages...), reply.Message)
	for _, call := range reply.Message.Calls {
		messages = append(messages, wire.Message{Role: wire.ToolRole, CallID: call.ID})
	}
	stored, err := json.Marshal(messages)
	if err != nil {
		t.Fatal(err)
	}
	var out Request
	if err := json.Unmarshal(stored, &out.Messages); err != nil {
		t.Fatal(err)
	}
	return out
}

func TestRepliesInEveryShape(t *testing.T) {
	call := func(arguments string) []wire.ToolCall {
		return []wire.ToolCall{{ID: "c00000001", Name: "f", Arguments: arguments}}
	}
	for message, want := range map[string]wire.Message{
		`{"content":"hi","tool_calls":null}`: {Content: "hi"},
		`{"content":null,"refusal":""}`:      {},
		`{"role":"system","tool_calls":[]}`:  {},
		`{"content":[{"type":"thinking","thinking":[]},{"type":"text","text":"a"},{"type":"text","text":"b"}]}`: {Content: "ab"},
		`{"tool_calls":[{"function":{"name":"f"}}]}`:                                                            {Calls: call("{}")},
		`{"tool_calls":[{"id":null,"type":"","function":{"name":"f","arguments":" "}}]}`:                        {Calls: call("{}")},
		`{"tool_calls":[{"id":7,"function":{"name":"f","arguments":null}}]}`:                                    {Calls: call("{}")},
		`{"tool_calls":[{"function":{"name":"f","arguments":{"n":9007199254740993}}}]}`:                         {Calls: call(`{"n":9007199254740993}`)},
		`{"tool_calls":[{"function":{"name":"f","arguments":"{\"a\":"}}]}`:                                      {Calls: call(`{"a":`)},
	} {
		want.Role = wire.AssistantRole
		if got := says(t, message).complete(t, hello).Message; !reflect.DeepEqual(got, want) {
			t.Errorf("%s\n got %+v\nwant %+v", message, got, want)
		}
	}
}

func TestEmptyAndRepeatedCallIDsAreReplaced(t *testing.T) {
	p := says(t, `{"tool_calls":[{"id":"","function":{"name":"f"}},{"id":"x","function":{"name":"f"}},{"id":"x","function":{"name":"f"}}]}`)
	req := Request{Messages: []wire.Message{{Role: wire.AssistantRole, Calls: []wire.ToolCall{{ID: "c00000002", Name: "f"}}}}}
	seen := map[string]bool{"c00000002": true}
	for range 3 {
		reply := p.complete(t, req)
		for _, call := range reply.Message.Calls {
			if seen[call.ID] || !regexp.MustCompile(`^[a-zA-Z0-9]{9}$`).MatchString(call.ID) {
				t.Errorf("id %q is repeated or malformed", call.ID)
			}
			seen[call.ID] = true
		}
		req = next(t, req, reply)
	}
	p.complete(t, req)
	p.wantSent(t, `"id":"c00000010"`, `"tool_call_id":"c00000010"`)
	if n := p.dials.Load(); n != 1 {
		t.Errorf("four turns made %d connections", n)
	}
}

func TestProviderFieldsGoBackUnchanged(t *testing.T) {
	fields := []string{
		`"reasoning_content":"think"`,
		`"reasoning_details":[{"id":"tool_1","data":"c2ln"}]`,
		`"extra_content":{"google":{"thought_signature":"a+b/c=","n":9007199254740993}}`,
	}
	p := says(t, fmt.Sprintf(`{"annotations":[],%s,%s,"tool_calls":[{"id":"tool_1","index":0,"function":{"name":"f"},%s}]}`, fields[0], fields[1], fields[2]))
	req := next(t, hello, p.complete(t, hello))
	if id := p.complete(t, req).Message.Calls[0].ID; id == "tool_1" {
		t.Error("a signed id was used twice")
	}
	p.wantSent(t, append(fields, `"tool_call_id":"tool_1"`)...)
	if _, body := p.sent(); strings.Contains(body, "annotations") || strings.Contains(body, "index") {
		t.Errorf("fields of a response went back: %s", body)
	}
}

func TestMalformedCallAndEmptyResultLeaveAValidRequest(t *testing.T) {
	p := says(t, `{"tool_calls":[{"function":{"name":"no such<|tool|>","arguments":"{oops"}}]}`)
	p.complete(t, next(t, hello, p.complete(t, hello)))
	p.wantSent(t, `"function":{"name":"invalid_name","arguments":"{}"}`, `"type":"function"`, `{"content":"(empty)","role":"tool"`)
}

func TestSettingsAreSent(t *testing.T) {
	p := says(t, `{"content":"ok"}`)
	p.complete(t, Request{Messages: hello.Messages, Tools: []Function{{Name: "f"}}, Answer: json.RawMessage(`{"type":"object"}`)})
	p.wantSent(t, `"parameters":{"type":"object","properties":{}}`)
	r, body := p.sent()
	if regexp.MustCompile(`temperature|max_|response_format`).MatchString(body) || r.Header.Get("Authorization") != "Bearer "+key {
		t.Errorf("by default sent %v %s", r.Header, body)
	}

	p.model.Temperature, p.model.MaxTokens = new(0.0), 50
	p.complete(t, hello)
	p.wantSent(t, `"temperature":0`, `"max_completion_tokens":50`)

	p.model.MaxTokensField = "max_tokens"
	p.model.Name, p.model.AzureAPIVersion = "my-gpt-3.5", "2024-10-21"
	p.model.BaseURL = strings.TrimSuffix(p.model.BaseURL, "v1")
	p.complete(t, hello)
	p.wantSent(t, `"max_tokens":50`)
	r, _ = p.sent()
	if r.RequestURI != "/openai/deployments/my-gpt-3.5/chat/completions?api-version=2024-10-21" || r.Header.Get("Api-Key") != key {
		t.Errorf("to Azure sent %s %v", r.RequestURI, r.Header)
	}
}

func TestAnswerSchemaGoesOnlyWhereItIsAccepted(t *testing.T) {
	for _, c := range []struct {
		name, schema string
		want         bool
	}{
		{"gpt-5.4-mini", `{"type":"object"}`, true},
		{"gpt-4.1-2025-04-14", `{"type":"object"}`, true},
		{"gpt-5.4-mini", `{"type":"array"}`, false},
		{"gpt-5.4-mini", ``, false},
		{"gpt-4-turbo", `{"type":"object"}`, false},
	} {
		got := attempt{model: spec.Model{Name: c.name}, Request: Request{Answer: json.RawMessage(c.schema)}}.chatRequest().ResponseFormat != nil
		if got != c.want {
			t.Errorf("%s with %s: sent is %v", c.name, c.schema, got)
		}
	}
}

func TestEndedContextIsVisible(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Complete(ctx, says(t, `{}`).model, hello); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestFromEnv(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL", "OPENAI_API_VERSION"} {
		t.Setenv(name, "")
	}
	for _, name := range strings.Fields("API REASONING_EFFORT TIMEOUT EXTRA_BODY TEXT_ONLY SHOWN_BYTES") {
		t.Setenv("WEIR_MODEL_"+name, "")
	}
	if _, ok := FromEnv(); ok {
		t.Error("found a model in an empty environment")
	}
	t.Setenv("OPENAI_API_KEY", "k\r")
	if m, ok := FromEnv(); !ok || m != (spec.Model{Name: "gpt-5.4-mini", APIKey: "k"}) {
		t.Errorf("got %+v", m)
	}
	for name, values := range map[string][2]string{
		"API": {"chat", "responses"}, "REASONING_EFFORT": {`"low"`, "low\r"}, "TIMEOUT": {"90", "90s"},
		"EXTRA_BODY": {"seed=7", `{"seed":7}`}, "SHOWN_BYTES": {"8k", "8000"},
	} {
		name = "WEIR_MODEL_" + name
		t.Setenv(name, values[0])
		if m, _ := FromEnv(); !strings.Contains(fmt.Sprint(Check(m)), name) {
			t.Errorf("%s=%s: got %v", name, values[0], Check(m))
		}
		t.Setenv(name, values[1])
	}
	t.Setenv("WEIR_MODEL_TEXT_ONLY", "1")
	want := spec.Model{
		Name: "gpt-5.4-mini", APIKey: "k", API: "responses", ReasoningEffort: "low",
		Timeout: 90 * time.Second, ExtraBody: `{"seed":7}`, TextOnly: true, ShownBytes: 8000,
	}
	if m, _ := FromEnv(); m != want || Check(m) != nil {
		t.Errorf("got %+v, %v", m, Check(m))
	}
}

func BenchmarkThousandTurns(b *testing.B) {
	var req Request
	for i := range 1000 {
		id := fmt.Sprintf("c%08d", i)
		req.Messages = append(req.Messages,
			wire.Message{Role: wire.AssistantRole, Calls: []wire.ToolCall{{ID: id, Name: "f", Arguments: `{"n":1}`}}},
			wire.Message{Role: wire.ToolRole, CallID: id, Content: strings.Repeat("word ", 1000)})
	}
	p := says(b, `{"content":"ok"}`)
	b.ReportAllocs()
	for b.Loop() {
		p.complete(b, req)
	}
}
