package llm

import (
	"cmp"
	"regexp"

	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/internal/engine/wire"
)

// The types of the items and parts that Weir sends or reads.
const (
	messageItem    = "message"
	reasoningItem  = "reasoning"
	callItem       = "function_call"
	callOutputItem = "function_call_output"
	outputText     = "output_text"
)

// neverReasons matches OpenAI's models that refuse a request for encrypted reasoning.
var neverReasons = regexp.MustCompile(`^(gpt-[34]|chatgpt-)|^gpt-5-chat`)

// responsesRequest asks the provider to store nothing, so it holds the whole
// conversation, with the model's earlier reasoning in encrypted form.
func (a attempt) responsesRequest() (out openai.CreateResponseRequest, fields object) {
	m := a.model
	out = openai.CreateResponseRequest{Model: m.Name, Input: a.responsesInput(), Store: new(false), MaxOutputTokens: max(m.MaxTokens, 0)}
	if a.asksForReasoning() {
		out.Include = []openai.ResponseInclude{openai.ResponseIncludeReasoningEncryptedContent}
	}
	if m.ReasoningEffort != "" {
		out.Reasoning = &openai.ResponseReasoning{Effort: m.ReasoningEffort}
	}
	if m.Temperature != nil {
		out.Temperature = new(float32(*m.Temperature))
	}
	for _, f := range a.Tools {
		tool := openai.NewResponseFunctionTool(f.definition())
		// Unless told otherwise, this API makes every optional argument required.
		tool.Parameters["strict"] = false
		out.Tools = append(out.Tools, tool)
	}
	if a.sendsAnswerSchema() {
		// go-openai's own type for this field cannot say that strict is false.
		fields = object{"text": object{"format": object{"type": "json_schema", "name": "answer", "schema": a.Answer, "strict": false}}}
	}
	return out, fields
}

func (a attempt) asksForReasoning() bool {
	return !a.noReasoning && !neverReasons.MatchString(a.model.Name)
}

func (a attempt) responsesInput() []any {
	var input []any
	for _, m := range a.messages() {
		switch {
		case m.Role == wire.ToolRole:
			input = append(input, openai.ResponseFunctionCallOutput{Type: callOutputItem, CallID: m.CallID, Output: responsesContent(m)})
		case len(m.Items) > 0 && !a.noReasoning:
			for _, item := range m.Items {
				input = append(input, item)
			}
		default:
			if m.Content != "" || len(m.Calls) == 0 {
				input = append(input, openai.ResponseInputMessage{Role: m.Role, Content: responsesContent(m)})
			}
			for _, call := range m.Calls {
				input = append(input, responsesCall(call, ""))
			}
		}
	}
	return input
}

// responsesContent returns a string, or a list of parts if the message has images.
func responsesContent(m wire.Message) any {
	text := cmp.Or(m.Content, emptyContent)
	if len(m.Images) == 0 {
		return text
	}
	parts := []any{openai.ResponseInputText{Type: "input_text", Text: text}}
	for _, image := range m.Images {
		parts = append(parts,
			openai.ResponseInputText{Type: "input_text", Text: caption(image)},
			openai.ResponseInputImage{Type: "input_image", ImageURL: image.URL, Detail: string(openai.ImageURLDetailAuto)})
	}
	return parts
}

func responsesCall(call wire.ToolCall, itemID string) openai.ResponseOutputItem {
	f := tidy(call)
	return openai.ResponseOutputItem{Type: callItem, ID: itemID, CallID: call.ID, Name: f.Name, Arguments: f.Arguments}
}
