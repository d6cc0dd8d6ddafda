package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"regexp"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

const (
	maxCompletionTokens = "max_completion_tokens"
	maxTokens           = "max_tokens"
)

var (
	functionName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	// OpenAI's models that take a JSON Schema as their response format.
	schemaModel = regexp.MustCompile(`^gpt-(4o-mini|4\.1|5(\.\d+)?)(-mini|-nano)?(-[\d-]+)?$`)
)

// envelope is the part of a request that go-openai's types can express.
func envelope(m spec.Model, req Request) openai.ChatCompletionRequest {
	out := openai.ChatCompletionRequest{Model: m.Name}
	for _, f := range req.Tools {
		if len(f.Parameters) == 0 {
			f.Parameters = json.RawMessage(`{"type":"object","properties":{}}`)
		}
		out.Tools = append(out.Tools, openai.Tool{
			Type:     openai.ToolTypeFunction,
			Function: &openai.FunctionDefinition{Name: f.Name, Description: f.Description, Parameters: f.Parameters},
		})
	}
	// Other providers refuse a schema, or stop calling tools when given one.
	var root struct{ Type string }
	if m.BaseURL == "" && schemaModel.MatchString(m.Name) && json.Unmarshal(req.Answer, &root) == nil && root.Type == "object" {
		out.ResponseFormat = &openai.ChatCompletionResponseFormat{
			Type:       openai.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &openai.ChatCompletionResponseFormatJSONSchema{Name: "answer", Schema: req.Answer},
		}
	}
	return out
}

// object is a JSON object whose keys are partly the provider's choice.
type object map[string]any

func withExtra(extra wire.Extra, own object) object {
	for key, value := range extra {
		if !standard[key] {
			own[key] = value
		}
	}
	return own
}

// fill adds to an encoded envelope what go-openai would lose: provider fields
// in messages and a temperature of 0. The transcript, which is nearly all of a
// request, is encoded only here.
func fill(envelope io.Reader, m spec.Model, messages []wire.Message) ([]byte, error) {
	var fields map[string]json.RawMessage
	if err := json.NewDecoder(envelope).Decode(&fields); err != nil {
		return nil, err
	}
	body := object{}
	for key, value := range fields {
		body[key] = value
	}
	if m.Temperature != nil {
		body["temperature"] = *m.Temperature
	}
	if m.MaxTokens > 0 {
		body[cmp.Or(m.MaxTokensField, maxCompletionTokens)] = m.MaxTokens
	}
	encoded := make([]object, len(messages))
	for i, message := range messages {
		encoded[i] = encodeMessage(message)
	}
	body["messages"] = encoded

	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(body)
	return out.Bytes(), err
}

func encodeMessage(m wire.Message) object {
	out := object{"role": m.Role, "content": m.Content}
	switch {
	case m.Content != "":
	case len(m.Calls) > 0:
		out["content"] = nil
	default:
		// Some providers refuse absent content, and others an empty string.
		out["content"] = "(empty)"
	}
	if m.CallID != "" {
		out["tool_call_id"] = m.CallID
	}
	if len(m.Calls) > 0 {
		calls := make([]object, len(m.Calls))
		for i, call := range m.Calls {
			calls[i] = encodeCall(call)
		}
		out["tool_calls"] = calls
	}
	return withExtra(m.Extra, out)
}

// encodeCall tidies a malformed call. Providers validate the calls in a
// transcript, so one sent back as written would fail every later request.
func encodeCall(c wire.ToolCall) object {
	if !strings.HasPrefix(strings.TrimSpace(c.Arguments), "{") || !json.Valid([]byte(c.Arguments)) {
		c.Arguments = "{}"
	}
	if !functionName.MatchString(c.Name) {
		c.Name = "invalid_name"
	}
	return withExtra(c.Extra, object{
		"id":       c.ID,
		"type":     openai.ToolTypeFunction,
		"function": openai.FunctionCall{Name: c.Name, Arguments: c.Arguments},
	})
}
