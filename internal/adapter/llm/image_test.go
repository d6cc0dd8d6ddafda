package llm

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/wire"
)

var (
	pngData = base64.StdEncoding.EncodeToString([]byte("\x89PNG\r\n\x1a\npixels"))
	picture = wire.Image{ID: "img_1", URL: ImageURL(pngData)}
	// twoResults has an image in the first of a turn's two results.
	twoResults = Request{Messages: []wire.Message{
		{Role: wire.AssistantRole, Calls: []wire.ToolCall{{ID: "a", Name: "f"}, {ID: "b", Name: "f"}}},
		{Role: wire.ToolRole, CallID: "a", Content: "see img_1", Images: []wire.Image{picture}},
		{Role: wire.ToolRole, CallID: "b", Content: "text"},
	}}
)

func TestImagesAreSentAsParts(t *testing.T) {
	url := "data:image/png;base64," + pngData
	for api, wants := range map[string][]string{
		chatAPI:      {`"tool_call_id":"b"},{"content":[{"type":"text","text":"This is the image img_1.`, `{"type":"image_url","image_url":{"url":"` + url + `"}}],"role":"user"}]`},
		responsesAPI: {`"call_id":"a","output":[{"type":"input_text","text":"see img_1"}`, `{"type":"input_image","detail":"auto","image_url":"` + url + `"}]`},
	} {
		p := newPicky("m", nil)
		p.model.API = api
		_, body := p.ask(t, twoResults)
		for _, want := range wants {
			if !strings.Contains(body, want) {
				t.Errorf("%s lacks %s:\n%s", api, want, body)
			}
		}
		p.model.TextOnly = true
		if _, body := p.ask(t, twoResults); strings.Contains(body, pngData) || !strings.Contains(body, "img_1 was left out: this model takes no images") {
			t.Errorf("%s, text only: %s", api, body)
		}
	}
}

func TestRefusedImagesAreLeftOut(t *testing.T) {
	for refusal, status := range map[string]int{
		`{"error":{"message":"unknown variant image_url, expected text"}}`:               400, // liliMozi/openhanako 701
		`{"error":{"message":"No endpoints found that support image input","code":404}}`: 404, // HKUDS/OpenHarness 225
		`{"error":{"code":"400","message":"Param Incorrect"}}`:                           400, // Gitlawb/openclaude 1421
		`{"error":{"message":"image input is not supported"}}`:                           500,
		`<html>Too large</html>`: 413,
	} {
		p := newPicky("m", func(_, body string) (int, string) {
			if strings.Contains(body, pngData) {
				return status, refusal
			}
			return 0, ""
		})
		if reply, body := p.ask(t, twoResults); len(p.bodies) != 2 || !strings.Contains(body, "img_1 was left out") || !slices.Equal(reply.Warnings, []string{warnImages}) {
			t.Errorf("%s: got %+v after %s", refusal, reply, body)
		}
	}
}

// anthropics/claude-code 36712 and openai/codex 5346: one broken image ends a conversation.
func TestOnlySoundAndRecentImagesAreSent(t *testing.T) {
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	for _, data := range []string{"", "not base64", encode("<svg/>"), encode("GIF89a" + strings.Repeat("x", maxImageBytes))} {
		if url := ImageURL(data); url != "" {
			t.Errorf("%.40q became %.40s", data, url)
		}
	}
	req := Request{Messages: []wire.Message{{Role: wire.UserRole, Images: []wire.Image{{ID: "img_broken"}}}}}
	for i := range maxImages + 1 {
		req.Messages = append(req.Messages, wire.Message{Role: wire.UserRole, Content: "x", Images: []wire.Image{{ID: fmt.Sprint("img_", i), URL: picture.URL}}})
	}
	_, body := newPicky("m", nil).ask(t, req)
	if strings.Count(body, pngData) != maxImages || !strings.Contains(body, "img_0 was left out: the conversation") || !strings.Contains(body, "img_broken was left out: it is not") {
		t.Errorf("sent %s", body)
	}
}
