package llm

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// A streamed is what a recorded stream holds, read in the plainest way.
type streamed struct {
	text, arguments string
	failed          bool
}

func readPlainly(body string) (s streamed) {
	for line := range strings.Lines(body) {
		var event struct {
			Type    string
			Delta   literal
			Error   *json.RawMessage
			Item    struct{ Type, Arguments string }
			Choices []struct {
				Finish string `json:"finish_reason"`
				Delta  struct {
					Content content
					Refusal string
					Calls   []struct{ Function struct{ Arguments string } } `json:"tool_calls"`
				}
			}
		}
		_ = json.Unmarshal([]byte(strings.TrimPrefix(line, "data:")), &event) // Other lines add nothing.
		s.failed = s.failed || event.Error != nil || event.Type == "error" || event.Type == "response.incomplete" || event.Type == "response.failed"
		if event.Type == "response.output_text.delta" {
			s.text += string(event.Delta)
		} else if event.Type == "response.output_item.done" && event.Item.Type == callItem {
			s.arguments += event.Item.Arguments
		}
		for _, choice := range event.Choices {
			s.text, s.failed = s.text+choice.Delta.Content.text, s.failed || finishReasons[choice.Finish] != "" || choice.Delta.Refusal != ""
			for _, call := range choice.Delta.Calls {
				s.arguments += call.Function.Arguments
			}
		}
	}
	return s
}

func TestRecordedStreams(t *testing.T) {
	dir, counts := referenceDir(t), map[string]int{}
	bare := strings.NewReplacer("\n", "", "{}", "").Replace
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		var cassette struct {
			Interactions []struct {
				Request  struct{ URI, Method string }
				Response struct{ Body struct{ String string } }
			}
		}
		if err != nil || filepath.Ext(path) != ".yaml" || yaml.Unmarshal(must(os.ReadFile(path)), &cassette) != nil {
			return err
		}
		for _, r := range cassette.Interactions {
			body, api := r.Response.Body.String, chatAPI
			if strings.HasSuffix(r.Request.URI, "/responses") {
				api = responsesAPI
			}
			if r.Request.Method != http.MethodPost || !strings.Contains(body, "data:") || api == chatAPI && !strings.Contains(r.Request.URI, "/chat/completions") {
				continue
			}
			counts[api]++
			counts[strings.Split(r.Request.URI, "/")[2]]++
			t.Run(filepath.Base(path), func(t *testing.T) {
				p := newProvider(t, http.StatusOK, eventStream, body)
				p.model.API = api
				heard, reply, kind := listenTo(t, p.model)
				got, want := streamed{text: reply.Message.Content, failed: kind != ""}, readPlainly(body)
				for _, call := range reply.Message.Calls {
					got.arguments += call.Arguments
				}
				if got.failed != want.failed || !got.failed && (bare(got.text) != bare(want.text) || bare(got.arguments) != bare(want.arguments)) {
					t.Errorf("%s\n got %.300v\nwant %.300v", kind, got, want)
				}
				if strings.Contains(heard, "|!") && !strings.Contains(want.text, "!") {
					counts["withdrawn"]++
				}
			})
		}
		return nil
	})
	if t.Log(counts); err != nil || counts[chatAPI]+counts[responsesAPI] == 0 {
		t.Fatalf("found no recorded stream in %s: %v", dir, err)
	}
}
