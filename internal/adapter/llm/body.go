package llm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/weir/weir/internal/text"
)

// object is a JSON object whose keys are partly the provider's choice.
type object map[string]any

// reserved lists the request fields that would change the model, the
// conversation or the form of the reply, or give the model a tool at the
// provider, where the gate cannot see its calls.
var reserved = strings.Fields(`model messages input instructions system prompt previous_response_id conversation
	context_management truncation store include background stream stream_options n
	tools tool_choice functions function_call web_search_options search_parameters enable_search plugins mcp_servers`)

// extraFields reads a model's ExtraBody. Its errors quote no value.
func extraFields(body string) (map[string]json.RawMessage, error) {
	if body == "" {
		return nil, nil
	}
	var fields map[string]json.RawMessage
	if text.CheckJSON([]byte(body)) != nil || json.Unmarshal([]byte(body), &fields) != nil || fields == nil {
		return nil, errors.New(`the extra body (WEIR_MODEL_EXTRA_BODY) must be one JSON object that repeats no key, such as {"seed":7}`)
	}
	for _, name := range reserved {
		for key := range fields {
			if strings.EqualFold(key, name) { // Servers written in Go ignore a key's case.
				return nil, fmt.Errorf("the extra body (WEIR_MODEL_EXTRA_BODY) must not set %s: Weir decides the model, the conversation, the tools and how the reply is sent", name)
			}
		}
	}
	return fields, nil
}

// completeBody returns the bytes that are sent: what go-openai encoded, the
// fields that its types cannot express, and the operator's extra fields. Weir's
// own win over the extra ones, also inside an object that both set.
func completeBody(encoded []byte, fields object, extraBody string) ([]byte, error) {
	extra, err := extraFields(extraBody)
	if err != nil || len(fields)+len(extra) == 0 {
		return encoded, err
	}
	var own map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &own); err != nil {
		return nil, err
	}
	body := object{}
	for key, value := range own {
		body[key] = value
	}
	maps.Copy(body, fields)
	for key, value := range extra {
		body[key] = merge(body[key], value)
	}

	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(body)
	return out.Bytes(), err
}

// merge returns Weir's own value for a field if it has one. If both values are
// objects, it also has the extra one's other keys.
func merge(own any, extra json.RawMessage) any {
	if own == nil {
		return extra
	}
	var both map[string]json.RawMessage
	encoded, err := json.Marshal(own)
	if err != nil || json.Unmarshal(extra, &both) != nil || json.Unmarshal(encoded, &both) != nil {
		return own
	}
	return both
}
