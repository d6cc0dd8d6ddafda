package llm

import (
	"cmp"
	"fmt"

	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/internal/engine/wire"
)

const (
	maxCompletionTokens = "max_completion_tokens"
	maxTokens           = "max_tokens"
)

// emptyContent stands for no content: some providers refuse it when it is
// absent, and others when it is an empty string.
const emptyContent = "(empty)"

// chatRequest is the part of a chat completion request that go-openai's types can express.
func (a attempt) chatRequest() openai.ChatCompletionRequest {
	out := openai.ChatCompletionRequest{Model: a.model.Name, ReasoningEffort: a.model.ReasoningEffort}
	for _, f := range a.Tools {
		out.Tools = append(out.Tools, openai.Tool{Type: openai.ToolTypeFunction, Function: new(f.definition())})
	}
	if a.sendsAnswerSchema() {
		out.ResponseFormat = &openai.ChatCompletionResponseFormat{
			Type:       openai.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &openai.ChatCompletionResponseFormatJSONSchema{Name: "answer", Schema: a.Answer},
		}
	}
	return out
}

// chatFields is what go-openai would lose: provider fields in messages, and a temperature of 0.
func (a attempt) chatFields() object {
	fields := object{"messages": chatMessages(a.messages())}
	if a.model.Temperature != nil {
		fields["temperature"] = *a.model.Temperature
	}
	if a.model.MaxTokens > 0 {
		fields[cmp.Or(a.model.MaxTokensField, maxCompletionTokens)] = a.model.MaxTokens
	}
	return fields
}

func chatMessages(messages []wire.Message) []object {
	out := make([]object, 0, len(messages))
	// The Responses API's call ids are replaced by ones that every provider accepts.
	renamed := map[string]string{}
	var waiting []openai.ChatMessagePart
	for i, m := range messages {
		if len(m.Items) > 0 {
			for _, call := range m.Calls {
				renamed[call.ID] = fmt.Sprintf("r%08d", len(renamed)+1)
			}
		}
		encoded := chatMessage(m, renamed)
		out = append(out, encoded)
		images := chatImages(m.Images)
		if m.Role != wire.ToolRole {
			if len(images) > 0 {
				encoded["content"] = append([]openai.ChatMessagePart{chatText(m.Content)}, images...)
			}
			continue
		}
		// Only a user's message can hold images, and none may stand among the results of one turn.
		waiting = append(waiting, images...)
		if last := i+1 == len(messages) || messages[i+1].Role != wire.ToolRole; last && len(waiting) > 0 {
			out, waiting = append(out, object{"role": wire.UserRole, "content": waiting}), nil
		}
	}
	return out
}

func chatText(text string) openai.ChatMessagePart {
	return openai.ChatMessagePart{Type: openai.ChatMessagePartTypeText, Text: text}
}

func chatImages(images []wire.Image) (parts []openai.ChatMessagePart) {
	for _, image := range images {
		parts = append(parts, chatText(caption(image)),
			openai.ChatMessagePart{Type: openai.ChatMessagePartTypeImageURL, ImageURL: &openai.ChatMessageImageURL{URL: image.URL}})
	}
	return parts
}

func chatMessage(m wire.Message, renamed map[string]string) object {
	out := object{"role": m.Role, "content": cmp.Or(m.Content, emptyContent)}
	if m.CallID != "" {
		out["tool_call_id"] = cmp.Or(renamed[m.CallID], m.CallID)
	}
	if len(m.Calls) > 0 {
		if m.Content == "" {
			out["content"] = nil
		}
		calls := make([]object, len(m.Calls))
		for i, c := range m.Calls {
			calls[i] = withExtra(c.Extra, object{"id": cmp.Or(renamed[c.ID], c.ID), "type": openai.ToolTypeFunction, "function": tidy(c)})
		}
		out["tool_calls"] = calls
	}
	return withExtra(m.Extra, out)
}

func withExtra(extra wire.Extra, own object) object {
	for key, value := range extra {
		if !standard[key] {
			own[key] = value
		}
	}
	return own
}
