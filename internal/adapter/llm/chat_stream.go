package llm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// growing lists the fields of a message or a call whose strings come in pieces.
var growing = strings.Fields(`refusal arguments reasoning reasoning_content reasoning_text text summary`)

// A partial is a JSON object that arrives in pieces. A field that does not grow keeps its last value that is not empty.
type partial struct {
	fields map[string]json.RawMessage
	grown  map[string][]byte
}

func (p *partial) add(delta map[string]json.RawMessage) {
	if p.fields == nil {
		p.fields, p.grown = map[string]json.RawMessage{}, map[string][]byte{}
	}
	for key, value := range delta {
		var piece string
		switch {
		case string(value) == "null":
		case slices.Contains(growing, key) && json.Unmarshal(value, &piece) == nil:
			p.grown[key] = append(p.grown[key], piece...)
		case string(value) != `""` || p.fields[key] == nil:
			p.fields[key] = value
		}
	}
}

// differs reports whether delta gives a field another value than it has.
func (p *partial) differs(delta map[string]json.RawMessage, key string) bool {
	had, given := string(p.fields[key]), string(delta[key])
	return had != given && len(had) > 0 && had != `""` && given != "" && given != `""` && given != "null"
}

func (p *partial) object() object {
	out := object{}
	for key, value := range p.grown {
		out[key] = string(value)
	}
	for key, value := range p.fields {
		out[key] = value
	}
	return out
}

type partialCall struct{ call, function partial }

// chatStream assembles a chat completion from its chunks.
type chatStream struct {
	text    strings.Builder
	message partial
	calls   []*partialCall
	// byIndex holds the latest call with each index.
	byIndex map[string]*partialCall
	details []*partial
	finish  string
	usage   json.RawMessage
}

func (s *chatStream) add(data []byte) (string, *Error) {
	var chunk struct {
		Choices []struct {
			Delta  json.RawMessage
			Finish string `json:"finish_reason"`
			Error  *wireError
		}
		Usage *json.RawMessage
		Error *wireError
	}
	err := json.Unmarshal(data, &chunk)
	if chunk.Usage != nil {
		s.usage = *chunk.Usage
	}
	var text string
	if err == nil && len(chunk.Choices) > 0 {
		choice := chunk.Choices[0]
		s.finish, chunk.Error = cmp.Or(choice.Finish, s.finish), cmp.Or(chunk.Error, choice.Error)
		if choice.Delta != nil {
			text, err = s.addDelta(choice.Delta)
		}
	}
	switch {
	case chunk.Error != nil:
		return "", chunk.Error.classify()
	case err != nil:
		return "", newError(Unreadable, fmt.Sprintf("%v: %s", err, data))
	}
	return text, nil
}

func (s *chatStream) addDelta(data []byte) (string, error) {
	var delta struct {
		Content content
		Calls   []map[string]json.RawMessage `json:"tool_calls"`
		Details []map[string]json.RawMessage `json:"reasoning_details"`
	}
	var fields map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(data, &delta), json.Unmarshal(data, &fields)); err != nil {
		return "", err
	}
	s.text.WriteString(delta.Content.text)
	s.message.add(fields)
	s.message.grown["refusal"] = append(s.message.grown["refusal"], delta.Content.refusal...)
	for _, detail := range delta.Details {
		if n := len(s.details); n == 0 || detail["data"] != nil || s.details[n-1].differs(detail, "type") || s.details[n-1].differs(detail, "index") {
			s.details = append(s.details, new(partial))
		}
		s.details[len(s.details)-1].add(detail)
	}
	for _, call := range delta.Calls {
		s.addCall(call)
	}
	return delta.Content.text, nil
}

// addCall adds to the call with the same index, unless the piece has another id,
// or names a tool after that call's arguments are whole: some providers give every call one index.
func (s *chatStream) addCall(delta map[string]json.RawMessage) {
	var function map[string]json.RawMessage
	_ = json.Unmarshal(delta["function"], &function) // A piece may have none.
	var name, arguments string
	_, _ = json.Unmarshal(function["name"], &name), json.Unmarshal(function["arguments"], &arguments)
	index := string(delta["index"])
	c := s.byIndex[index]
	if c == nil || name != "" && (c.call.differs(delta, "id") || arguments != "" && json.Valid(c.function.grown["arguments"])) {
		c = new(partialCall)
		s.calls, s.byIndex[index] = append(s.calls, c), c
	}
	c.call.add(delta)
	c.function.add(function)
}

func (s *chatStream) whole(done bool) []byte {
	if s.finish == "" && !done {
		return nil
	}
	var calls, details []object
	for _, c := range s.calls {
		call := c.call.object()
		call["function"] = c.function.object()
		calls = append(calls, call)
	}
	for _, detail := range s.details {
		details = append(details, detail.object())
	}
	message := s.message.object()
	message["content"], message["tool_calls"], message["reasoning_details"] = s.text.String(), calls, details
	body, _ := json.Marshal(object{"choices": []object{{"message": message, "finish_reason": s.finish}}, "usage": s.usage}) // Each part has just been decoded.
	return body
}
