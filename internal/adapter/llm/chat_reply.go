package llm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/engine/wire"
)

// standard lists the keys of a message or a call that are never kept as Extra:
// Weir writes them itself, or they belong only in a response.
var standard = map[string]bool{
	"role": true, "content": true, "name": true, "tool_calls": true, "tool_call_id": true,
	"refusal": true, "annotations": true, "audio": true, "function_call": true,
	"id": true, "type": true, "function": true, "index": true,
}

type chatCompletion struct {
	Choices []struct {
		Message      *replyMessage `json:"message"`
		FinishReason string        `json:"finish_reason"`
		Error        *wireError    `json:"error"`
	} `json:"choices"`
	Usage struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
		Total      int `json:"total_tokens"`
		OfPrompt   struct {
			Cached int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
		OfCompletion struct {
			Reasoning int `json:"reasoning_tokens"`
		} `json:"completion_tokens_details"`
	} `json:"usage"`
	Error *wireError `json:"error"`
}

type replyMessage struct {
	Content content     `json:"content"`
	Refusal string      `json:"refusal"`
	Calls   []replyCall `json:"tool_calls"`
	extra   wire.Extra
}

func (m *replyMessage) UnmarshalJSON(data []byte) error {
	type plain replyMessage
	return decodeWithExtra(data, (*plain)(m), &m.extra)
}

type replyCall struct {
	ID       literal `json:"id"`
	Function struct {
		Name      string  `json:"name"`
		Arguments literal `json:"arguments"`
	} `json:"function"`
	extra wire.Extra
}

func (c *replyCall) UnmarshalJSON(data []byte) error {
	type plain replyCall
	return decodeWithExtra(data, (*plain)(c), &c.extra)
}

func decodeWithExtra[T any](data []byte, known *T, extra *wire.Extra) error {
	if err := json.Unmarshal(data, extra); err != nil {
		return err
	}
	for key, value := range *extra {
		if standard[key] || string(value) == "null" {
			delete(*extra, key)
		}
	}
	if len(*extra) == 0 {
		*extra = nil
	}
	return json.Unmarshal(data, known)
}

// content is a string, null or a list of parts.
type content struct{ text, refusal string }

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []struct{ Type, Text, Refusal string }
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	var text strings.Builder
	for _, part := range parts {
		if part.Type == "text" || part.Type == "output_text" || part.Type == "" {
			text.WriteString(part.Text)
		}
		c.refusal = cmp.Or(c.refusal, part.Refusal)
	}
	c.text = text.String()
	return nil
}

func readChat(body []byte, earlier []wire.Message) (Reply, *Error) {
	var r chatCompletion
	if err := json.Unmarshal(body, &r); err != nil {
		return Reply{}, newError(Unreadable, fmt.Sprintf("%v: %s", err, body))
	}
	// Gemini counts thinking only in the total.
	input := max(r.Usage.Prompt, 0)
	reply := Reply{InputTokens: input, OutputTokens: max(r.Usage.Completion, max(r.Usage.Total, 0)-input, 0)}
	reply.CachedTokens = r.Usage.OfPrompt.Cached
	reply.ReasoningTokens = max(r.Usage.OfCompletion.Reasoning, reply.OutputTokens-max(r.Usage.Completion, 0))
	if len(r.Choices) == 0 {
		if r.Error != nil {
			return reply, r.Error.classify()
		}
		return reply, newError(Unreadable, "no choices: "+string(body))
	}
	choice := r.Choices[0]
	if choice.Error != nil {
		return reply, choice.Error.classify()
	}
	reason, _, _ := strings.Cut(strings.ToLower(choice.FinishReason), ":")
	if kind, failed := finishReasons[reason]; failed {
		return reply, newError(kind, "finish_reason: "+choice.FinishReason)
	}
	message := choice.Message
	if strings.Contains(reason, "error") {
		// Some relays put the provider's error where the answer would be.
		if message != nil && saysRateLimit.MatchString(opening(message.Content.text)) {
			return reply, classify(http.StatusTooManyRequests, []byte(message.Content.text))
		}
		return reply, newError(ServerError, "finish_reason: "+choice.FinishReason)
	}
	if message == nil {
		return reply, newError(Unreadable, "no message: "+string(body))
	}
	if refusal := cmp.Or(message.Refusal, message.Content.refusal); refusal != "" {
		return reply, newError(Refusal, refusal)
	}
	reply.Message = wire.Message{Role: wire.AssistantRole, Content: message.Content.text, Calls: message.calls(earlier), Extra: message.extra}
	reply.Answer = message.Content.text
	return reply, nil
}

// finishReasons lists those that mean failure, besides any that says "error".
// Any other, or none, is a whole turn, and the presence of calls says which kind.
var finishReasons = map[string]Kind{
	"length":                       CutOff,
	"max_tokens":                   CutOff,
	"model_length":                 CutOff,
	"content_filter":               Filtered,
	"safety":                       Filtered,
	"refusal":                      Refusal,
	"abort":                        ServerError,
	"insufficient_system_resource": ServerError,
	"function_call_filter":         BadCall,
	"malformed_function_call":      BadCall,
}

// calls numbers the calls afresh. An id stays only if the provider's own fields
// refer to it, as OpenRouter's signatures do.
func (m *replyMessage) calls(earlier []wire.Message) (calls []wire.ToolCall) {
	used, referred := usedIDs(earlier), m.referredIDs()
	for _, written := range m.Calls {
		id := string(written.ID)
		if !referred[id] {
			id = ""
		}
		call := used.newCall(id, written.Function.Name, written.Function.Arguments)
		call.Extra = written.extra
		calls = append(calls, call)
	}
	return calls
}

func (m *replyMessage) referredIDs() map[string]bool {
	var details []struct{ ID string }
	_ = json.Unmarshal(m.extra["reasoning_details"], &details) // Absent at most providers.
	ids := map[string]bool{}
	for _, detail := range details {
		ids[detail.ID] = true
	}
	return ids
}
