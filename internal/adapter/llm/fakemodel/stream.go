package fakemodel

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/sashabaranov/go-openai"
)

// tokenLength is the number of characters in each piece of a streamed reply.
const tokenLength = 4

// stream sends a completion in pieces that split words, references and arguments, as a provider's do.
func stream(w http.ResponseWriter, whole openai.ChatCompletionResponse) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(choice openai.ChatCompletionStreamChoice, usage *openai.Usage) {
		data, _ := json.Marshal(openai.ChatCompletionStreamResponse{Model: whole.Model, Choices: []openai.ChatCompletionStreamChoice{choice}, Usage: usage})
		_, _ = fmt.Fprintf(w, "data: %s\n\n", data) // A failed write means that the client has gone.
		_ = http.NewResponseController(w).Flush()
	}
	delta := func(d openai.ChatCompletionStreamChoiceDelta) { send(openai.ChatCompletionStreamChoice{Delta: d}, nil) }
	choice := whole.Choices[0]
	for piece := range slices.Chunk([]rune(choice.Message.Content), tokenLength) {
		delta(openai.ChatCompletionStreamChoiceDelta{Content: string(piece)})
	}
	for i, call := range choice.Message.ToolCalls {
		arguments := []rune(call.Function.Arguments)
		call.Index, call.Function.Arguments = &i, ""
		delta(openai.ChatCompletionStreamChoiceDelta{ToolCalls: []openai.ToolCall{call}})
		for piece := range slices.Chunk(arguments, tokenLength) {
			delta(openai.ChatCompletionStreamChoiceDelta{ToolCalls: []openai.ToolCall{{Index: &i, Function: openai.FunctionCall{Arguments: string(piece)}}}})
		}
	}
	send(openai.ChatCompletionStreamChoice{FinishReason: choice.FinishReason}, &whole.Usage)
	_, _ = fmt.Fprint(w, "data: [DONE]\n\n")
}
