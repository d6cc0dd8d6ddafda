package llm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
)

// heard writes | after each piece, and ! for each withdrawal.
type heard struct{ strings.Builder }

func (h *heard) Text(piece string) { h.WriteString(piece + "|") }
func (h *heard) Withdraw()         { h.WriteString("!") }

func listenTo(t *testing.T, m spec.Model) (string, Reply, Kind) {
	t.Helper()
	req, h := hello, new(heard)
	req.Listener = h
	reply, err := Complete(t.Context(), m, req)
	if e, failed := errors.AsType[*Error](err); failed {
		return h.String(), reply, e.Kind
	}
	return h.String(), reply, ""
}

func sse(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func chatDelta(delta string) string { return `{"choices":[{"delta":` + delta + `}]}` }

func chatPieces(pieces ...string) (stream string) {
	for _, piece := range pieces {
		quoted, _ := json.Marshal(piece)
		stream += sse(chatDelta(`{"content":` + string(quoted) + `}`))
	}
	return stream
}

var eventStream = http.Header{"Content-Type": {"text/event-stream; charset=utf-8"}}

func TestStreamedText(t *testing.T) {
	stop := sse(`{"choices":[{"delta":{},"finish_reason":"stop"}]}`)
	delta := func(text string) string { return sse(`{"type":"response.output_text.delta","delta":"` + text + `"}`) }
	item := `{"type":"message","content":[{"type":"output_text","text":"Hi there"}]}`
	for name, c := range map[string]struct {
		api, stream, heard string
		kind               Kind
	}{
		"pieces":                  {chatAPI, chatPieces("Hi", " there") + stop, "Hi| there|", ""},
		"done without a reason":   {chatAPI, chatPieces("Hi") + sse("[DONE]"), "Hi|", ""},
		"comments and CRLF":       {chatAPI, strings.ReplaceAll(strings.Repeat(": wait\n\n", 500)+"data:\n\n"+chatPieces("Hi")+stop, "\n", "\r\n"), "Hi|", ""},
		"thinking":                {chatAPI, chatPieces("\n<th", "ink>the plan is", " secret</th", "ink>", "\n\n", "Hi", "!") + stop, "Hi|!|", ""},
		"a bracket, not thinking": {chatAPI, chatPieces("[1]", " Hi") + stop, "[1] Hi|", ""},
		"thinking never opened":   {chatAPI, chatPieces("plan\n", "</think>\nHi") + stop, "plan\n|</think>\nHi|!Hi|", ""},
		"a dropped connection":    {chatAPI, chatPieces("Hi"), "Hi|!", Unreachable},
		"cut off":                 {chatAPI, chatPieces("Hi") + sse(`{"choices":[{"finish_reason":"length"}]}`), "Hi|!", CutOff},
		"an error":                {chatAPI, ": wait\n\n" + chatPieces("Hi") + sse(`{"error":{"code":429,"message":"slow down"}}`, "[DONE]"), "Hi|!", RateLimit},
		"an error as a string":    {chatAPI, chatPieces("Hi") + sse(`{"error":"it broke"}`), "Hi|!", ServerError},
		"a refusal":               {chatAPI, sse(chatDelta(`{"refusal":"I will"}`), chatDelta(`{"refusal":" not"}`)) + stop, "", Refusal},
		"not JSON":                {chatAPI, chatPieces("Hi") + sse("<html>"), "Hi|!", Unreadable},
		"responses":               {responsesAPI, "event: x\n" + delta("Hi") + delta(" there") + sse(`{"type":"response.completed","response":{"output":[`+item+`]}}`), "Hi| there|", ""},
		"items not repeated":      {responsesAPI, delta("Hi") + sse(`{"type":"response.output_item.done","item":`+item+`}`, `{"type":"response.completed","response":{"output":[]}}`), "Hi| there|", ""},
		"responses dropped":       {responsesAPI, delta("Hi"), "Hi|!", Unreachable},
		"responses incomplete":    {responsesAPI, delta("Hi") + sse(`{"type":"response.incomplete","response":{"status":"incomplete"}}`), "Hi|!", CutOff},
		"responses error":         {responsesAPI, delta("Hi") + sse(`{"type":"error","code":"server_error","message":"it broke"}`), "Hi|!", ServerError},
	} {
		p := newProvider(t, http.StatusOK, eventStream, c.stream)
		p.model.API = c.api
		if got, _, kind := listenTo(t, p.model); got != c.heard || kind != c.kind {
			t.Errorf("%s: heard %q and %q, want %q and %q", name, got, kind, c.heard, c.kind)
		}
		p.wantSent(t, `"stream":true`)
	}
}

func TestStreamedReplyEqualsTheWholeOne(t *testing.T) {
	call := func(fields string) string { return chatDelta(`{"tool_calls":[{` + fields + `}]}`) }
	two := `"tool_calls":[{"function":{"name":"a","arguments":"{\"n\":1}"}},{"function":{"name":"b","arguments":"{}"}}]`
	for name, c := range map[string]struct{ stream, whole string }{
		"interleaved calls": {sse(
			call(`"index":0,"id":"x","function":{"name":"a","arguments":""}`), call(`"index":1,"id":"y","function":{"name":"b"}`),
			call(`"index":0,"id":"","function":{"name":"","arguments":"{\"n\""}`), call(`"index":0,"function":{"name":null,"arguments":":1}"}`),
		), two},
		"calls with no index or id": {sse(call(`"function":{"name":"a","arguments":"{\"n\":1}"}`), call(`"function":{"name":"b","arguments":"{}"}`)), two},
		"calls with one index":      {sse(call(`"index":0,"id":"x","function":{"name":"a","arguments":{"n":1}}`), call(`"index":0,"id":"y","function":{"name":"b"}`)), two},
		"a provider's own fields": {sse(
			chatDelta(`{"reasoning_content":"so ","reasoning_details":[{"type":"reasoning.text","index":0,"text":"so "}]}`),
			chatDelta(`{"reasoning_content":"then","reasoning_details":[{"type":"reasoning.text","index":0,"text":"then","signature":"s"}]}`),
			call(`"index":0,"function":{"name":"a"},"extra_content":{"google":{"thought_signature":"t"}}`),
		), `"reasoning_content":"so then","reasoning_details":[{"index":0,"signature":"s","text":"so then","type":"reasoning.text"}],
			"tool_calls":[{"function":{"name":"a"},"extra_content":{"google":{"thought_signature":"t"}}}]`},
	} {
		_, got, kind := listenTo(t, newProvider(t, http.StatusOK, eventStream, c.stream+sse("[DONE]")).model)
		want := says(t, "{"+c.whole+"}").complete(t, hello)
		if got.Took, got.Body = want.Took, want.Body; kind != "" || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %s\n got %+v\nwant %+v", name, kind, got, want)
		}
	}
}

func TestFakeModelStreams(t *testing.T) {
	model := fakemodel.Model(func(fakemodel.Request) fakemodel.Reply {
		return fakemodel.Reply{Content: "Olá, já vejo", Calls: []fakemodel.Call{{Name: "look", Arguments: `{"city":"Porto"}`}}}
	})
	got, reply, _ := listenTo(t, *model.Spec())
	if got != "Olá,| já |vejo|" || len(reply.Message.Calls) != 1 || reply.Message.Calls[0].Arguments != `{"city":"Porto"}` || reply.OutputTokens == 0 {
		t.Errorf("heard %q, with the reply %+v", got, reply)
	}
}

func TestProviderThatDoesNotStream(t *testing.T) {
	if got, _, kind := listenTo(t, says(t, `{"content":"Hi there"}`).model); got != "Hi there|" || kind != "" {
		t.Errorf("from one that ignores the request, heard %q and %q", got, kind)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), `"stream_options"`) {
			http.Error(w, `{"error":{"message":"Unknown field stream_options"}}`, http.StatusBadRequest)
			return
		}
		_, _ = fmt.Fprint(w, `{"choices":[{"message":{"content":"Hi there"}}]}`)
	}))
	defer server.Close()
	if got, reply, _ := listenTo(t, spec.Model{Name: "m", BaseURL: server.URL}); got != "Hi there|" || !reflect.DeepEqual(reply.Warnings, []string{warnStream}) {
		t.Errorf("from one that refuses it, heard %q with the warnings %q", got, reply.Warnings)
	}
}
