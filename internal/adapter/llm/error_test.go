package llm

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

func failure(t *testing.T, m spec.Model) *Error {
	t.Helper()
	_, err := Complete(t.Context(), m, hello)
	e, ok := errors.AsType[*Error](err)
	if !ok {
		t.Fatalf("got %v, want an *Error", err)
	}
	if e.Error() == "" || e.Error() != (&Error{Kind: e.Kind}).Error() || strings.Contains(e.Detail, "0123456789") {
		t.Errorf("the error has no fixed text, or holds the key: %#v", e)
	}
	return e
}

func TestFailures(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		kind   Kind
		retry  bool
	}{
		{401, `{"error":{"message":"Wrong key ` + key + `"}}`, BadKey, false},
		{403, `{"detail":"sk-test\/0123456789 is barred"}`, BadKey, false},
		{400, `[{"error":{"message":"API key not valid"}}]`, BadKey, false},
		{404, `404 page not found`, UnknownModel, false},
		{400, `{"message":"Invalid model: x"}`, UnknownModel, false},
		{429, `{"error":{"message":"pay","code":"insufficient_quota"}}`, Quota, false},
		{402, ``, Quota, false},
		{429, `{"error":{"message":"You exceeded your current quota; reduce the length or wait"}}`, RateLimit, true},
		{502, `<html>Bad gateway</html>`, ServerError, true},
		{400, `{"error":{"message":"prompt is too long"}}`, Overflow, false},
		{413, ``, Overflow, false},
		{422, `{"detail":[]}`, BadRequest, false},
		{200, `{"error":{"code":429,"message":"busy"}}`, RateLimit, true},
		{200, `{"error":"down"}`, ServerError, true},
		{200, `{"choices":[{"message":{"content":"par"},"error":{"code":502}}]}`, ServerError, true},
		{200, `{"choices":[{"finish_reason":"content_filter: OTHER"}]}`, Filtered, false},
		{200, `{"choices":[{"finish_reason":"length","message":{"tool_calls":[{"function":{"name":"f"}}]}}]}`, CutOff, false},
		{200, `{"choices":[{"message":{"content":[{"type":"refusal","refusal":"no"}]}}]}`, Refusal, false},
		{200, `{"choices":[]}`, Unreadable, true},
		{200, `{"choices":[null]}`, Unreadable, true},
		{200, `<html>` + key, Unreadable, true},
		{200, strings.Repeat(" ", maxResponse+1), Unreadable, false},
	} {
		if e := failure(t, newProvider(t, c.status, nil, c.body).model); e.Kind != c.kind || e.Retry != c.retry {
			t.Errorf("%d %.80s: got %#v, want %s", c.status, c.body, e, c.kind)
		}
	}
}

func TestUnreachable(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	e := failure(t, spec.Model{Name: "m", BaseURL: server.URL + "/0123456789"})
	if e.Kind != Unreachable || !e.Retry {
		t.Errorf("got %#v", e)
	}
}

func TestBadSettingsSendNothing(t *testing.T) {
	p := says(t, `{}`)
	for _, change := range []func(*spec.Model){
		func(m *spec.Model) { m.Name = "" },
		func(m *spec.Model) { m.BaseURL = strings.TrimPrefix(m.BaseURL, "http://") },
		func(m *spec.Model) { m.BaseURL += "?api-version=1" },
		func(m *spec.Model) { m.MaxTokensField = "messages" },
		func(m *spec.Model) { m.APIKey += "\n" },
	} {
		m := p.model
		change(&m)
		if e := failure(t, m); !e.Kind.Stalls() || e.Retry || p.dials.Load() != 0 {
			t.Errorf("%+v: got %#v", m, e)
		}
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	elsewhere := says(t, `{"content":"ok"}`)
	p := newProvider(t, http.StatusTemporaryRedirect, http.Header{"Location": {elsewhere.model.BaseURL}}, "")
	if e := failure(t, p.model); e.Kind != BadSettings || p.dials.Load() != 1 || elsewhere.dials.Load() != 0 {
		t.Errorf("got %#v after %d connections elsewhere", e, elsewhere.dials.Load())
	}
}

func TestRetryAfter(t *testing.T) {
	p := newProvider(t, http.StatusServiceUnavailable, http.Header{"Retry-After-Ms": {"2500"}}, "")
	if got := failure(t, p.model).RetryAfter; got != 2500*time.Millisecond {
		t.Errorf("got %v", got)
	}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "-1": 0, "NaN": 0, "soon": 0, "1e30": time.Hour,
		"Tue, 01 Jan 2030 00:01:00 GMT": time.Minute, "Mon, 01 Jan 2001 00:00:00 GMT": 0,
	} {
		if got := retryAfter(http.Header{"Retry-After": {value}}, now); got != want {
			t.Errorf("%s: got %v, want %v", value, got, want)
		}
	}
}

func FuzzReadReply(f *testing.F) {
	f.Add([]byte(`{"choices":[{"message":{"content":[{"text":"a"}],"x":1,"tool_calls":[null,{"id":"a","function":{"arguments":{}}}]}}]}`))
	f.Add([]byte(`{"output":[{"type":"reasoning","encrypted_content":"e"},null,{"type":"message","content":"a"},{"type":"function_call","arguments":{}}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		chat, _ := readChat(body, nil)
		response, _ := readResponse(body, nil)
		for _, reply := range []Reply{chat, response} {
			seen := map[string]bool{"": true}
			for _, call := range reply.Message.Calls {
				if seen[call.ID] || call.Arguments == "" {
					t.Errorf("bad call %+v", call)
				}
				seen[call.ID] = true
			}
			a := attempt{Request: Request{Messages: []wire.Message{reply.Message}}}
			if _, err := json.Marshal([]any{a.chatFields(), a.responsesInput()}); err != nil {
				t.Errorf("the reply cannot be sent back: %v", err)
			}
			readAnswer(reply.Answer, Request{Answer: json.RawMessage(`{}`), Tools: []Function{{Name: "f"}}})
		}
	})
}
