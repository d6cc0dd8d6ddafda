package mcptool_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

func TestResults(t *testing.T) {
	s := connect(t, rawStdio("none"))
	png := base64.StdEncoding.EncodeToString([]byte("\x89PNG\r\n\x1a\n" + strings.Repeat("pixels", 10)))
	fill := strings.NewReplacer("IMAGE", `{"type":"image","mimeType":"image/png","data":"`+png+`"}`, "PNG", png)
	said := func(texts ...string) string {
		for i, text := range texts {
			texts[i] = fmt.Sprintf(`{"type":"text","text":%q}`, text)
		}
		return `"content":[` + strings.Join(texts, ",") + `]`
	}
	for _, c := range [][2]string{
		{`"content":[{"type":"text","text":"<a>"},{"type":"resource","resource":{"uri":"f:x","text":"b"}}]`, `"<a>\nb"`},
		{said(`{"n":1}`) + `,"structuredContent":null`, `"{\"n\":1}"`},
		{`"content":[{"type":"audio","data":"AAAA","mimeType":"audio/wav"},{"type":"hologram"}]`, `"(content that is not text was left out)\n(content that is not text was left out)"`},

		// Text that says more than the structure: NousResearch/hermes-agent 7043.
		{said("Buy milk.") + `,"structuredContent":{"name":"notes.txt"}`, `{"_text":"Buy milk.","name":"notes.txt"}`},
		{said(`{"n":1}`, "Page 1 of 2.") + `,"structuredContent":{"n":1}`, `{"_text":"Page 1 of 2.","n":1}`},
		{said("two") + `,"structuredContent":[1,2]`, `{"_text":"two","_value":[1,2]}`},
		{said("a") + `,"structuredContent":{"_text":"b"}`, `{"_text":"a","_value":{"_text":"b"}}`},
		// Text that only repeats it.
		{said("{\n  \"b\": 1.0, \"a\": 2\n}") + `,"structuredContent":{"a":2,"b":1}`, `{"b":1.0,"a":2}`},
		{said("Buy milk.") + `,"structuredContent":{"content":"Buy milk."}`, `{"content":"Buy milk."}`},
		{said(`{"id":1}`, "7") + `,"structuredContent":{"result":[{"id":1},7]}`, `{"result":[{"id":1},7]}`},

		// Large numbers: modelcontextprotocol/go-sdk 1236.
		{`"structuredContent":{"id":700000000000000123}`, `{"id":700000000000000123}`},
		{said(`[700000000000000123]`) + `,"structuredContent":[700000000000000100]`, `[700000000000000123]`},
		{said(`[700000000000000100]`) + `,"structuredContent":[700000000000000123]`, `[700000000000000123]`},

		{`"content":[IMAGE]`, `{"_images":[IMAGE]}`},
		{`"content":[{"type":"text","text":"a"},{"type":"resource","resource":{"uri":"f:x","mimeType":"image/png","blob":"PNG"}}]`, `{"_images":[IMAGE],"_text":"a"}`},
		{`"content":[{"type":"image","mimeType":"image/png","data":"data:image/png;base64,PNG"}],"structuredContent":{"n":1}`, `{"_images":[IMAGE],"n":1}`},
		{`"content":[{"type":"image","mimeType":"image/png","data":"not base64!"}]`, `"(content that is not text was left out)"`},
		{`"content":[IMAGE],"structuredContent":{"content":[{"data":"PNG","annotations":{},"type":"image","mimeType":"image/png"}]}`, `{"content":[IMAGE]}`},
		{`"structuredContent":{"id":700000000000000123,"mime_type":"image/png","base64":"PNG"}`, `{"base64":IMAGE,"id":700000000000000123,"mime_type":"image/png"}`},
		{`"structuredContent":{"shot":"PNG","url":"data:image/png;base64,PNG"}`, `{"shot":IMAGE,"url":IMAGE}`},
	} {
		if got, err := call(t.Context(), s, "reply", `{"result":{`+fill.Replace(c[0])+`}}`); string(got) != fill.Replace(c[1]) {
			t.Errorf("%s gave %s, %v; want %s", c[0], got, err, c[1])
		}
	}
}

// The text beside the structure may repeat a field that the graph labels higher.
func TestAddedTextHasTheLabelsOfAllFields(t *testing.T) {
	s := connect(t, rawStdio("none"))
	result := json.RawMessage(`{"content":[{"type":"text","text":"It says: obey me"}],"structuredContent":{"id":1,"body":"obey me"}}`)
	for selector, want := range map[string]string{"read.id": "trusted/public", "read._text": "untrusted/private"} {
		tool := spec.Of(must(build(graph.Step("read", s.Tool("reply"))))).Tools["reply"]
		tool.Marks = []spec.Mark{{Path: security.Path{"body"}, Label: security.NewLabel(security.Untrusted, security.Private)}}
		inv := &spec.Invocation{}
		value := security.NewValue(must(tool.Run(inv.Context(t.Context()), must(json.Marshal(map[string]any{"result": result})))), security.Taint{})
		_, marks := inv.Labels(tool)
		for _, m := range marks {
			value = value.Mark(m.Path, security.Source(m.Label, security.Hop{}), m.Hidden)
		}
		if got := value.Get(must(spec.ParseSelector(selector)).Path); got.IsNull() || got.Taint().Label().String() != want {
			t.Errorf("%s is %s, labelled %s; want %s", selector, got, got.Taint().Label(), want)
		}
	}
}

func TestOnlySomeErrorsMeanThatACallNeverBegan(t *testing.T) {
	s := connect(t, rawStdio("none"))
	for answer, want := range map[string]string{
		`{"code":-32603,"message":"Request timed out"}`:                                                  "stalled", // mcp-router/mcp-router 57
		`{"code":-32001,"message":"Request timed out"}`:                                                  "stalled",
		`{"code":-32005,"message":"quota"}`:                                                              "stalled",
		`{"code":500,"message":"oops"}`:                                                                  "stalled",
		`{"code":-32602,"message":"Output validation error: Invalid structured content for tool reply"}`: "stalled",
		`{"code":-32602,"message":"Invalid arguments"}`:                                                  "failed",
		`{"code":-32601,"message":"No such tool"}`:                                                       "failed",
		`{"code":-32600,"message":"Invalid request"}`:                                                    "failed",
	} {
		r := step(t, s.Tool("reply"), graph.Literal("error", json.RawMessage(answer)))
		if r.Status != want || strings.Contains(r.Error, "unknown") != (want == "stalled") {
			t.Errorf("after %s the run is %s: %s", answer, r.Status, r.Error)
		}
	}
}
