package llm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/internal/engine/wire"
)

// response is the part of a reply of the Responses API that Weir reads.
// go-openai's own type refuses a whole reply for a fractional time or a numeric
// error code, and rounds the numbers in its items.
type response struct {
	Status     openai.ResponseStatus            `json:"status"`
	Error      *wireError                       `json:"error"`
	Incomplete openai.ResponseIncompleteDetails `json:"incomplete_details"`
	Output     []outputItem                     `json:"output"`
	Usage      openai.ResponseUsage             `json:"usage"`
}

// An outputItem is go-openai's, with what that lacks or reads too strictly.
type outputItem struct {
	openai.ResponseOutputItem
	Content   content `json:"content"`
	Arguments literal `json:"arguments"`
	Phase     string  `json:"phase"`
	Encrypted string  `json:"encrypted_content"`

	fields map[string]json.RawMessage
}

func (o *outputItem) UnmarshalJSON(data []byte) error {
	type plain outputItem
	if err := json.Unmarshal(data, &o.fields); err != nil {
		return err
	}
	return json.Unmarshal(data, (*plain)(o))
}

func readResponse(body []byte, earlier []wire.Message) (Reply, *Error) {
	var r response
	if err := json.Unmarshal(body, &r); err != nil {
		return Reply{}, newError(Unreadable, fmt.Sprintf("%v: %s", err, body))
	}
	reply := Reply{InputTokens: max(r.Usage.InputTokens, 0), OutputTokens: max(r.Usage.OutputTokens, 0)}
	reply.CachedTokens = cmp.Or(r.Usage.InputTokensDetails, &openai.ResponseInputTokensDetails{}).CachedTokens
	reply.ReasoningTokens = cmp.Or(r.Usage.OutputTokensDetails, &openai.ResponseOutputTokensDetails{}).ReasoningTokens
	if failure := r.failure(body); failure != nil {
		return reply, failure
	}
	message, used, keep := wire.Message{Role: wire.AssistantRole}, usedIDs(earlier), r.reasoningCanGoBack()
	var said, answered []string
	var items []any
	phased := slices.ContainsFunc(r.Output, func(o outputItem) bool { return o.Phase != "" })
	for _, item := range r.Output {
		if !keep {
			item.ID = "" // An id stands for the reasoning that came before its item.
		}
		switch item.Type {
		case reasoningItem:
			if keep {
				items = append(items, item.reasoning())
			}
		case callItem:
			if !keep && !phased {
				item.CallID = ""
			}
			call := used.newCall(item.CallID, item.Name, item.Arguments)
			message.Calls, items = append(message.Calls, call), append(items, responsesCall(call, item.ID))
		case messageItem:
			if item.Content.refusal != "" {
				return reply, newError(Refusal, item.Content.refusal)
			}
			said, items = append(said, item.Content.text), append(items, item.message())
			if item.Phase != "commentary" {
				answered = append(answered, item.Content.text)
			}
		}
	}
	if keep || phased {
		for _, item := range items {
			encoded, _ := json.Marshal(item) // Each part has just been decoded.
			message.Items = append(message.Items, encoded)
		}
	}
	message.Content = strings.Join(said, "\n\n")
	reply.Message, reply.Answer = message, strings.Join(answered, "\n\n")
	return reply, nil
}

func (r response) failure(body []byte) *Error {
	if r.Error != nil && readProblem(r.Error.body) != (problem{}) {
		return r.Error.classify()
	}
	switch r.Status {
	case openai.ResponseStatusIncomplete:
		return newError(cmp.Or(finishReasons[r.Incomplete.Reason], CutOff), "incomplete: "+r.Incomplete.Reason)
	case openai.ResponseStatusFailed, openai.ResponseStatusCancelled, openai.ResponseStatusCancelling,
		openai.ResponseStatusQueued, openai.ResponseStatusInProgress:
		return newError(ServerError, "status: "+string(r.Status))
	}
	if r.Output == nil {
		return newError(Unreadable, "no output: "+string(body))
	}
	for _, item := range r.Output {
		if item.Status == string(openai.ResponseStatusIncomplete) {
			return newError(CutOff, "an item is incomplete")
		}
	}
	return nil
}

// reasoningCanGoBack reports whether the reply has reasoning that a provider
// would take back. As it stores nothing, each reasoning item must carry its
// content, and be followed by the item that it led to.
func (r response) reasoningCanGoBack() (found bool) {
	for i, item := range r.Output {
		switch item.Type {
		case messageItem, callItem:
		case reasoningItem:
			var parts []json.RawMessage
			_ = json.Unmarshal(item.fields["content"], &parts) // Most have none.
			if found = true; item.Encrypted == "" && len(parts) == 0 || i+1 == len(r.Output) {
				return false
			}
		default:
			return false
		}
	}
	return found
}

// reasoning returns a reasoning item with all that a provider may have signed.
func (o outputItem) reasoning() object {
	out := object{"summary": []string{}}
	for key, value := range o.fields {
		if key != "status" && string(value) != "null" {
			out[key] = value
		}
	}
	return out
}

// message returns a message item as it is sent back.
func (o outputItem) message() object {
	text := cmp.Or(o.Content.text, emptyContent)
	out := object{"role": wire.AssistantRole, "content": text}
	if o.ID != "" {
		out["type"], out["id"], out["status"] = messageItem, o.ID, openai.ResponseStatusCompleted
		out["content"] = []object{{"type": outputText, "text": text, "annotations": []string{}, "logprobs": []string{}}}
	}
	if o.Phase != "" {
		out["phase"] = o.Phase
	}
	return out
}
