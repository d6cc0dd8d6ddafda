package llm

import "github.com/weir/weir/internal/engine/wire"

const warnTruncated = "the provider reports fewer prompt tokens than the conversation holds, so it may be dropping the start, with the task: " +
	"raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx)"

const (
	// No provider's context window is smaller, so a lower count is not a full window.
	smallestWindow = 256
	// Text has about four bytes to a token, and hardly ever this many.
	mostBytesPerToken = 12
)

// truncated reports whether a provider that counts so many tokens in a request
// seems to have dropped some of it, as Ollama does without an error.
func truncated(req Request, tokens int) bool {
	if tokens == 0 || len(req.Messages) == 0 {
		return false
	}
	size := 0
	for _, m := range req.Messages {
		size += len(m.Content)
	}
	// After a user's message, providers drop the model's earlier thinking, so the count may fall.
	grew := req.Messages[len(req.Messages)-1].Role == wire.ToolRole
	stopped := grew && tokens <= req.EarlierTokens && req.EarlierTokens >= smallestWindow
	return stopped || tokens >= smallestWindow && size > mostBytesPerToken*tokens
}
