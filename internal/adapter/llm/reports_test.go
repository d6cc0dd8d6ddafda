package llm

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/wire"
)

// The inputs in this file are modelled on reports in other projects' trackers, which the comments name.

func TestAnswersAreReadWithoutThinking(t *testing.T) {
	const typed, plain = true, false
	for _, c := range []struct {
		typed            bool
		said, want, flaw string
	}{
		{typed, "<think>\n\n</think>\n\n{\"score\": 7}", `{"score": 7}`, ""},        // QwenLM/Qwen3 1396
		{typed, "Maybe {\"score\":1}.</think>{\"score\":7}", `{"score":7}`, ""},     // perplexityai/api-discussion 177
		{typed, "<think>a </think> tag ends it</think>\n[7]", `[7]`, ""},            // ggml-org/llama.cpp 27661
		{typed, `{"text":"<think>a</think>1"}`, `{"text":"<think>a</think>1"}`, ""}, // probelabs/probe 439
		{typed, "<THINK>hm</THINK>```JSON\n[7]\n```", `[7]`, ""},                    // nanobrowser/nanobrowser 325
		{typed, "[THINK]hm[/THINK][7]", `[7]`, ""},
		{typed, "<think>It may be {\"score\":1}", "", flawEmpty},
		{typed, "I cannot. The form is {\"score\":0}", "I cannot. The form is {\"score\":0}", ""},
		{plain, "<think>hm</think>\n\nParis.", "Paris.", ""},
		{plain, "The capital, then.\n</think>\n\nParis.", "Paris.", ""},
		{plain, "hello </think> world", "hello </think> world", ""}, // AAswordman/Operit 727
		{plain, "Like so:\n```\n</think>\n```", "Like so:\n```\n</think>\n```", ""},
		{plain, " spaces stay\n", " spaces stay\n", ""},
		{plain, "", "", flawEmpty}, // earendil-works/pi 8462
		{plain, "<think>hm</think>\n", "", flawEmpty},
		{plain, "On it.\n<tool_call>{\"name\":\"pay\",\"arguments\":{}}</tool_call>", "", flawTextCall}, // NousResearch/hermes-agent 742
		{plain, "<function=pay>{}</function>", "", flawTextCall},                                        // kdeps/kdeps 806
		{plain, `{"name":"pay","arguments":{"cents":1}}`, "", flawTextCall},                             // nugget/thane-ai-agent 21
		{plain, `{"name":"Ana","arguments":[]}`, `{"name":"Ana","arguments":[]}`, ""},
		{plain, "So:\n```\n<tool_call>pay\n```", "So:\n```\n<tool_call>pay\n```", ""},
	} {
		req := Request{Messages: hello.Messages, Tools: []Function{{Name: "pay"}}}
		if c.typed {
			req.Answer = json.RawMessage(`{}`)
		}
		reply := says(t, fmt.Sprintf(`{"content":%q}`, c.said)).complete(t, req)
		if reply.Answer != c.want || reply.Flaw != c.flaw || reply.Message.Content != c.said || len(reply.Message.Calls) > 0 {
			t.Errorf("%q: got %+v, want %q and the flaw %q", c.said, reply, c.want, c.flaw)
		}
	}
}

func TestACallThatTheProviderCouldNotParseIsTheModelsFlaw(t *testing.T) {
	for body, status := range map[string]int{
		`{"error":{"code":"tool_use_failed","message":"Failed to call a function.","failed_generation":"context window, credit balance"}}`: 400, // pydantic/pydantic-ai 2759
		`{"error":"error parsing tool call: raw='ls -R', err=invalid character 'l'"}`:                                                      500, // ollama/ollama 17638
		`{"error":{"code":"json_validate_failed","message":"Failed to generate JSON."}}`:                                                   400,
		`{"choices":[{"finish_reason":"MALFORMED_FUNCTION_CALL"}]}`:                                                                        200,
	} {
		m := newProvider(t, status, nil, body).model
		reply, _ := Complete(t.Context(), m, hello)
		if e := failure(t, m); e.Kind != BadCall || e.Kind.Stalls() || reply.Flaw != flawBadCall {
			t.Errorf("%s: got %#v and %+v", body, e, reply)
		}
	}
}

func TestRateLimitsHoweverReported(t *testing.T) {
	says := func(message string) string { return fmt.Sprintf(`{"error":{"message":%q}}`, message) }
	for _, c := range []struct {
		status int
		body   string
		kind   Kind
		wait   string
	}{
		// dcdpr/jp 1061
		{429, `[{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","details":[{"retryDelay": "45.8s"}]}}]`, RateLimit, "45.8s"},
		// googleapis/python-genai 2114
		{429, `{"error":{"message":"Please retry in 58.9s.","details":[{"retryDelay":"58s"}]}}`, RateLimit, "58.9s"},
		// continuedev/continue 10920
		{429, says("Rate limit reached on tokens per day (TPD): Limit 100000, Used 97050, Requested 3619. Please try again in 9m38.016s."), RateLimit, "9m38.016s"},
		// assafelovic/gpt-researcher 985
		{413, `{"error":{"code":"rate_limit_exceeded","message":"Request too large on tokens per minute (TPM): Limit 6000, Requested 14368, please reduce your message size."}}`, OverRate, "0s"},
		// danielmiessler/Fabric 364
		{429, says("Rate limit reached on tokens per minute (TPM): Limit 7000, Used 0, Requested ~12903. Please try again in 50.5s."), OverRate, "0s"},
		// NousResearch/hermes-agent 70394
		{400, says("Throttling error: Too many tokens, please wait before trying again."), RateLimit, "0s"},
		// ranxianglei/billion-context-pi 169
		{200, `{"choices":[{"finish_reason":"error_finish","message":{"content":"{\"message\":\"Too many tokens, please wait before trying again.\"}"}}]}`, RateLimit, "0s"},
		{200, `{"error":{"code":"429","message":"Please retry after 6 seconds."}}`, RateLimit, "6s"},
		{403, `{"error":{"type":"rate_limit_error","message":"Try again in 250ms"}}`, RateLimit, "250ms"},
		{503, `Too Many Requests`, RateLimit, "0s"},
		{429, says("Try again in 900h"), RateLimit, "1h0m0s"},
		// What only quotes the conversation is no rate limit.
		{400, says("Invalid schema for function 'get_rate_limit'"), BadRequest, "0s"},
		{422, `{"detail":[{"input":"Rate limit exceeded, try again in 1h"}]}`, BadRequest, "0s"},
	} {
		e := failure(t, newProvider(t, c.status, nil, c.body).model)
		if e.Kind != c.kind || e.RetryAfter.String() != c.wait || !e.Retry && !e.Kind.Stalls() {
			t.Errorf("%d %s: got %#v, want %s and %s", c.status, c.body, e, c.kind, c.wait)
		}
	}
}

func TestTheWaitAfterARateLimitVariesAndIsNeverShort(t *testing.T) {
	for _, asked := range []time.Duration{0, 40 * time.Second} {
		seen := map[time.Duration]bool{}
		for range 50 {
			wait := (&Error{Kind: RateLimit, RetryAfter: asked}).Wait()
			if seen[wait] = true; wait < asked || wait > asked*5/4+5*time.Second {
				t.Errorf("asked for %v, and waits %v", asked, wait)
			}
		}
		if len(seen) < 40 {
			t.Errorf("50 runs wait for only %d different times", len(seen))
		}
	}
}

// Ollama's server/prompt.go drops the oldest messages that do not fit, and answers 200.
func TestDroppedContextIsWarnedOf(t *testing.T) {
	for _, c := range []struct {
		role                   string
		bytes, earlier, tokens int
		want                   bool
	}{
		{wire.ToolRole, 20_000, 4000, 3900, true},
		{wire.ToolRole, 20_000, 4096, 4096, true},
		{wire.UserRole, 60_000, 0, 4096, true},
		{wire.ToolRole, 20_000, 4000, 5000, false},
		{wire.UserRole, 20_000, 6000, 5000, false},
		{wire.ToolRole, 20_000, 4000, 0, false},
	} {
		p := newProvider(t, http.StatusOK, nil, fmt.Sprintf(`{"choices":[{"message":{"content":"ok"}}],"usage":{"prompt_tokens":%d}}`, c.tokens))
		reply := p.complete(t, Request{Messages: []wire.Message{{Role: wire.AssistantRole, InputTokens: c.earlier}, {Role: c.role, Content: strings.Repeat("x", c.bytes)}}})
		if slices.Contains(reply.Warnings, warnTruncated) != c.want {
			t.Errorf("%+v: got %v", c, reply.Warnings)
		}
	}
}
