package llm

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/internal/testenv/need"
)

// TestRecordedReplies serves bodies that real providers sent, as recorded by
// the pydantic-ai, ruby_llm and Mirascope projects.
func TestRecordedReplies(t *testing.T) {
	want := map[string]string{
		"01-openai-parallel-calls.json":       `71+46 delete_file{"path": ".env"} create_file{"path": "test.txt"}`,
		"02-openai-refusal.json":              `64+12 refusal retry=false 0s`,
		"03-azure-tool-calls.json":            `159+191 secret_retrieval_tool{"password": "mellon"} secret_retrieval_tool{"password": "radiance"}`,
		"04-ollama-local-parallel.json":       `152+134 dice_roll{} dice_roll{} dice_roll{} extra=1`,
		"06-gemini-empty-id.json":             `35+74 get_current_time{} extra=2`,
		"08-deepseek-reasoning-content.json":  `875+79 text get_player_name{} roll_dice{} extra=1`,
		"09-openrouter-no-arguments.json":     `568+48 text find_education_content{}`,
		"10-mistral-no-type.json":             `77+12 get_weather{"city": "Paris"}`,
		"13-huggingface-length.json":          `4+100 cut_off retry=false 0s`,
		"14-azure-400-content-filter.json":    `0+0 content_filter retry=false 0s`,
		"15-azure-429.json":                   `0+0 rate_limit retry=true 1s`,
		"18-mistral-401.json":                 `0+0 bad_key retry=false 0s`,
		"19-deepseek-400-context-length.json": `0+0 context_overflow retry=false 0s`,
		"20-openai-400-null-code.json":        `0+0 bad_request retry=false 0s`,
	}
	dir := need.Data(t, "chat-completions")
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	var index []struct {
		File   string
		Status int
		Header http.Header `json:"retry_after"`
	}
	if err := json.Unmarshal(read("index.json"), &index); err != nil || len(index) != len(want) {
		t.Fatalf("the index has %d entries, want %d: %v", len(index), len(want), err)
	}
	for _, entry := range index {
		p := newProvider(t, entry.Status, entry.Header, string(read(entry.File)))
		reply, err := Complete(t.Context(), p.model, hello)
		if got := outcome(reply, err); got != want[entry.File] {
			t.Errorf("%s:\n got %s\nwant %s", entry.File, got, want[entry.File])
		}
		if err == nil {
			p.complete(t, next(t, hello, reply))
			for name := range reply.Message.Extra {
				p.wantSent(t, `"`+name+`":`)
			}
		}
	}
}

func outcome(reply Reply, err error) string {
	out := fmt.Sprintf("%d+%d", reply.InputTokens, reply.OutputTokens)
	if e, ok := errors.AsType[*Error](err); ok {
		return fmt.Sprintf("%s %s retry=%v %v", out, e.Kind, e.Retry, e.RetryAfter)
	}
	if reply.Message.Content != "" {
		out += " text"
	}
	for _, call := range reply.Message.Calls {
		out += " " + call.Name + call.Arguments
	}
	if n := len(reply.Message.Extra); n > 0 {
		out += fmt.Sprintf(" extra=%d", n)
	}
	return out
}
