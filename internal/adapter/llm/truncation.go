package llm

import (
	"cmp"

	"github.com/weir/weir/internal/engine/wire"
)

const warnTruncated = "the provider reports fewer prompt tokens than the conversation holds, so it may be dropping the start, with the task: " +
	"raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx)"

const (
	// No provider's context window is smaller, so a lower count is not a full window.
	smallestWindow = 256
	// Text has about four bytes to a token, and hardly ever this many.
	mostBytesPerToken = 12
)

// truncated reports whether a provider that counts so many tokens in a conversation
// seems to have dropped some of it, as Ollama does without an error.
func truncated(messages []wire.Message, tokens int) bool {
	if tokens == 0 || len(messages) == 0 {
		return false
	}
	size, earlier := 0, 0
	for _, m := range messages {
		size, earlier = size+len(m.Content), cmp.Or(m.InputTokens, earlier)
	}
	// After a user's message, providers drop the model's earlier thinking, so the count may fall.
	grew := messages[len(messages)-1].Role == wire.ToolRole
	stopped := grew && tokens <= earlier && earlier >= smallestWindow
	return stopped || tokens >= smallestWindow && size > mostBytesPerToken*tokens
}
