package llm

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

// Output items, and whole bodies that answer "ok".
const (
	thought  = `{"id":"rs_1","type":"reasoning","summary":[],"encrypted_content":"c2VjcmV0"}`
	remark   = `{"id":"msg_1","type":"message","role":"assistant","status":"completed","phase":"commentary","content":[{"type":"output_text","text":"Looking.","annotations":[],"logprobs":[]}]}`
	lookup   = `{"id":"fc_1","type":"function_call","status":"completed","call_id":"call_abc","name":"f","arguments":"{\"n\":9007199254740993}"}`
	finalOK  = `{"id":"msg_2","type":"message","role":"assistant","status":"completed","content":[{"type":"output_text","text":"ok","annotations":[],"logprobs":[]}]}`
	chatOK   = `{"choices":[{"message":{"content":"ok"}}]}`
	outputOK = `{"status":"completed","output":[` + finalOK + `]}`
)

func output(items ...string) string {
	return `{"status":"completed","created_at":1.5,"error":null,"incomplete_details":null,"output":[` + strings.Join(items, ",") + `],"usage":{"input_tokens":30,"output_tokens":7}}`
}

func responds(t testing.TB, body string) *provider {
	p := newProvider(t, http.StatusOK, nil, body)
	p.model.Name = "gpt-5.6"
	return p
}

// A picky provider answers "ok" on both APIs, unless refuse gives a status and a body.
type picky struct {
	model         spec.Model
	paths, bodies []string
	refuse        func(path, body string) (int, string)
}

func newPicky(name string, refuse func(path, body string) (int, string)) *picky {
	p := &picky{refuse: refuse}
	p.model = spec.Model{Name: name, BaseURL: "http://model.invalid/v1", HTTPClient: &http.Client{Transport: p}}
	return p
}

func (p *picky) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	p.paths, p.bodies = append(p.paths, r.URL.RequestURI()), append(p.bodies, string(body))
	status, reply := 0, ""
	if p.refuse != nil {
		status, reply = p.refuse(r.URL.Path, string(body))
	}
	if status == 0 {
		if status, reply = http.StatusOK, chatOK; strings.HasSuffix(r.URL.Path, "/responses") {
			reply = outputOK
		}
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(reply))}, nil
}

// ask returns the reply, which must be "ok", and the last body that was sent.
func (p *picky) ask(t testing.TB, req Request) (Reply, string) {
	t.Helper()
	reply, err := Complete(t.Context(), p.model, req)
	if err != nil || reply.Answer != "ok" {
		t.Fatalf("got %+v, %#v", reply, err)
	}
	return reply, p.bodies[len(p.bodies)-1]
}

func wantJSON(t *testing.T, got, want string) {
	t.Helper()
	var a, b any
	if err := errors.Join(json.Unmarshal([]byte(got), &a), json.Unmarshal([]byte(want), &b)); err != nil || !reflect.DeepEqual(a, b) {
		t.Errorf("%v\n got %s\nwant %s", err, got, want)
	}
}

var withTool = Request{Messages: hello.Messages, Tools: []Function{{Name: "f"}}}

func TestTheAPIIsChosenByNameOrSetting(t *testing.T) {
	for want, models := range map[string][]spec.Model{
		"/v1/responses": {
			{Name: "gpt-5.6"}, {Name: "gpt-5.6-terra"}, // BerriAI/litellm 34569
			{Name: "gpt-5.4", ReasoningEffort: "medium"}, // openai/openai-openapi 541
			{Name: "gpt-6-astra"}, {Name: "gpt-6.1-sol"}, {Name: "gpt-5.1-codex-max"}, {Name: "gpt-5-pro"}, {Name: "o3-pro"},
			{Name: "qwen3", API: "responses"},
		},
		"/v1/chat/completions": {
			{Name: "gpt-5.4-mini"}, {Name: "gpt-5.4", ReasoningEffort: "none"}, {Name: "gpt-4.1"}, {Name: "gpt-oss:20b"},
			{Name: "gemini-2.5-pro"}, {Name: "openai/gpt-5.6"}, {Name: "gpt-6-sol", API: "chat_completions", ReasoningEffort: "none"},
		},
		"/v1/openai/responses?api-version=preview": {{Name: "gpt-5.6", AzureAPIVersion: "preview"}},
	} {
		for _, m := range models {
			p := newPicky("", nil)
			m.BaseURL, m.HTTPClient = p.model.BaseURL, p.model.HTTPClient
			p.model = m
			if _, body := p.ask(t, withTool); !slices.Equal(p.paths, []string{want}) || m.ReasoningEffort != "" && !strings.Contains(body, `effort":"`+m.ReasoningEffort) {
				t.Errorf("%s went to %v, want %s: %s", m.Name, p.paths, want, body)
			}
		}
	}
}

func TestReasoningGoesBackAndNothingIsStored(t *testing.T) {
	p := responds(t, output(thought, remark, lookup))
	p.model.ReasoningEffort, p.model.MaxTokens, p.model.Temperature = "low", 500, new(0.0)
	reply := p.complete(t, withTool)
	if want := []wire.ToolCall{{ID: "call_abc", Name: "f", Arguments: `{"n":9007199254740993}`}}; !reflect.DeepEqual(reply.Message.Calls, want) || reply.InputTokens != 30 || reply.OutputTokens != 7 {
		t.Fatalf("got %+v", reply)
	}
	req := next(t, withTool, reply)
	req.Tools = withTool.Tools
	if again := p.complete(t, req); again.Message.Calls[0].ID == "call_abc" {
		t.Error("a call's id was used twice")
	}
	_, body := p.sent()
	wantJSON(t, body, `{"model":"gpt-5.6","store":false,"include":["reasoning.encrypted_content"],
		"reasoning":{"effort":"low"},"max_output_tokens":500,"temperature":0,
		"tools":[{"type":"function","name":"f","strict":false,"parameters":{"type":"object","properties":{}}}],
		"input":[{"role":"user","content":"hello"},`+thought+`,`+remark+`,`+strings.Replace(lookup, `"status":"completed",`, "", 1)+`,
		{"type":"function_call_output","call_id":"call_abc","output":"(empty)"}]}`)
}

func TestWhatAProviderWouldRefuseDoesNotGoBack(t *testing.T) {
	for name, items := range map[string][]string{
		"reasoning that only the provider holds": {`{"id":"rs_1","type":"reasoning","summary":[]}`, remark, lookup}, // openai/openai-agents-js 546
		"reasoning that leads to nothing":        {thought},
		"reasoning that leads to a hosted tool":  {thought, `{"id":"ws_1","type":"web_search_call"}`, lookup},
		"a malformed call":                       {`{"id":"fc_1","type":"function_call","call_id":"","name":"no such","arguments":"{oops"}`},
	} {
		p := responds(t, output(items...))
		p.complete(t, next(t, hello, p.complete(t, hello)))
		if _, body := p.sent(); strings.Contains(body, `"id"`) || strings.Contains(body, "oops") || strings.Contains(body, `"call_id":""`) {
			t.Errorf("%s went back: %s", name, body)
		}
	}
}

func TestOnlyAFinalMessageIsAnAnswer(t *testing.T) {
	for want, items := range map[string][]string{"ok": {thought, remark, finalOK}, "": {thought, remark}} {
		if reply := responds(t, output(items...)).complete(t, hello); reply.Answer != want || (reply.Flaw == "") != (want != "") {
			t.Errorf("got %+v, want %q", reply, want)
		}
	}
}

func TestResponsesThatFailed(t *testing.T) {
	for body, want := range map[string]Kind{
		`{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[` + lookup + `]}`: CutOff,
		`{"status":"incomplete","incomplete_details":{"reason":"content_filter"},"output":[]}`:                  Filtered,
		`{"status":"failed","error":{"code":"rate_limit_exceeded","message":"Slow down."},"output":[]}`:         RateLimit,
		`{"status":"failed","error":{"code":"server_error","message":"Sorry."},"output":[]}`:                    ServerError,
		`{"status":"failed","error":{"code":"invalid_prompt","message":"No."},"output":[]}`:                     Filtered,
		`{"status":"queued","output":[]}`:                                           ServerError,
		output(strings.Replace(lookup, "completed", "incomplete", 1)):               CutOff,
		output(`{"type":"message","content":[{"type":"refusal","refusal":"No."}]}`): Refusal,
		chatOK: Unreadable,
	} {
		if e := failure(t, responds(t, body).model); e.Kind != want {
			t.Errorf("%s: got %#v, want %s", body, e, want)
		}
	}
}

func TestATranscriptGoesOnOnTheOtherAPI(t *testing.T) {
	chat := says(t, `{"content":"Next.","reasoning_content":"hm","tool_calls":[{"id":"x","function":{"name":"f"}}]}`)
	req := next(t, hello, responds(t, output(thought, remark, lookup)).complete(t, hello))
	req = next(t, req, chat.complete(t, req))
	_, body := chat.sent()
	wantJSON(t, body, `{"model":"m","stream":false,"messages":[{"role":"user","content":"hello"},
		{"role":"assistant","content":"Looking.","tool_calls":[{"id":"r00000001","type":"function","function":{"name":"f","arguments":"{\"n\":9007199254740993}"}}]},
		{"role":"tool","tool_call_id":"r00000001","content":"(empty)"}]}`)

	_, body = newPicky("gpt-5.6", nil).ask(t, req)
	var sent struct{ Input []json.RawMessage }
	if err := json.Unmarshal([]byte(body), &sent); err != nil || len(sent.Input) != 8 {
		t.Fatalf("%v: %s", err, body)
	}
	wantJSON(t, string(sent.Input[1]), thought)
	wantJSON(t, string(sent.Input[5]), `{"role":"assistant","content":"Next."}`)
	wantJSON(t, string(sent.Input[6]), `{"type":"function_call","call_id":"c00000002","name":"f","arguments":"{}"}`)
	wantJSON(t, string(sent.Input[7]), `{"type":"function_call_output","call_id":"c00000002","output":"(empty)"}`)
}

func TestARefusedAPIFallsBackUnlessItWasSet(t *testing.T) {
	// GoogleChromeLabs/webmcp-tools 417, behind a deployment's name.
	needsResponses := func(path, _ string) (int, string) {
		if path == "/v1/responses" {
			return 0, ""
		}
		return 400, `{"error":{"message":"Function tools with reasoning_effort are not supported here. To use function tools, use /v1/responses."}}`
	}
	onlyChat := func(path, _ string) (int, string) {
		if path == "/v1/responses" {
			return 404, "404 page not found"
		}
		return 0, ""
	}
	for _, c := range []struct {
		p            *picky
		api, warning string
		kind         Kind
	}{
		{newPicky("prod", needsResponses), chatAPI, warnResponses, WrongAPI},
		{newPicky("gpt-5.6", onlyChat), responsesAPI, warnChat, UnknownModel},
	} {
		if reply, _ := c.p.ask(t, withTool); len(c.p.paths) != 2 || !slices.Equal(reply.Warnings, []string{c.warning}) {
			t.Errorf("%v: got %+v", c.p.paths, reply)
		}
		c.p.model.API = c.api
		if e := failure(t, c.p.model); e.Kind != c.kind || len(c.p.paths) != 3 {
			t.Errorf("%v: got %#v", c.p.paths, e)
		}
	}
	neither := newPicky("gpt-5.6", func(path, body string) (int, string) {
		if path == "/v1/responses" {
			return onlyChat(path, body)
		}
		return needsResponses(path, body)
	})
	if e := failure(t, neither.model); !e.Kind.Stalls() || len(neither.paths) != 2 {
		t.Errorf("%v: got %#v", neither.paths, e)
	}
}

// openai/codex 8145: once refused, the reasoning fails every later turn.
func TestRefusedReasoningIsLeftOut(t *testing.T) {
	req := next(t, hello, responds(t, output(thought, lookup)).complete(t, hello))
	p := newPicky("gpt-5.6", func(_, body string) (int, string) {
		if strings.Contains(body, "c2VjcmV0") {
			return 400, `{"error":{"code":"invalid_encrypted_content","message":"The encrypted content c2V...V0 could not be verified."}}`
		}
		return 0, ""
	})
	reply, body := p.ask(t, req)
	if len(p.bodies) != 2 || strings.Contains(body, "fc_1") || strings.Count(body, "call_abc") != 2 || !slices.Equal(reply.Warnings, []string{warnReasoning}) {
		t.Errorf("got %+v after %s", reply, body)
	}
}

func TestExtraBodyAddsAndNeverOverrides(t *testing.T) {
	for _, api := range []string{chatAPI, responsesAPI} {
		p := newPicky("m", nil)
		p.model.API, p.model.Temperature, p.model.ReasoningEffort = api, new(0.5), "low"
		p.model.ExtraBody = `{"seed":9007199254740993,"temperature":2,"reasoning":{"effort":"max","summary":"auto"}}`
		_, body := p.ask(t, hello)
		if !strings.Contains(body, `"seed":9007199254740993`) || !strings.Contains(body, `"temperature":0.5`) ||
			api == responsesAPI && !strings.Contains(body, `"reasoning":{"effort":"low","summary":"auto"}`) {
			t.Errorf("%s was sent %s", api, body)
		}
		for _, extra := range []string{
			`{"messages":[]}`, `{"Messages":[]}`, `{"\u0069nput":"x"}`, `{"tools":[]}`, `{"instructions":"x"}`, `{"previous_response_id":"x"}`,
			`{"web_search_options":{}}`, `{"store":true}`, `{"stream":true}`, `{"model":"x"}`, `{"a":1,"a":2}`, `[]`, `null`, `{`,
		} {
			p.model.ExtraBody = extra
			if e := failure(t, p.model); e.Kind != BadSettings || len(p.bodies) != 1 {
				t.Errorf("%s: got %#v", extra, e)
			}
		}
	}
}

func TestTimeout(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer silent.Close()
	if e := failure(t, spec.Model{Name: "m", BaseURL: silent.URL, Timeout: 20 * time.Millisecond}); e.Kind != Unreachable || !e.Retry || e.Unwrap() != nil {
		t.Errorf("got %#v", e)
	}
}
