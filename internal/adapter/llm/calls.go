package llm

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/internal/engine/wire"
)

var (
	plainID      = regexp.MustCompile(`^[\w.:-]{1,64}$`)
	functionName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
)

// literal is a JSON string's value, or the source of any other JSON value.
type literal string

func (l *literal) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(l)) != nil {
		*l = literal(data)
	}
	return nil
}

// callIDs holds the ids of a conversation's calls.
type callIDs map[string]bool

func usedIDs(messages []wire.Message) callIDs {
	used := callIDs{}
	for _, message := range messages {
		for _, call := range message.Calls {
			used[call.ID] = true
		}
	}
	return used
}

// newCall returns a call whose id is wanted, if that is sound and unused.
// Otherwise it gets a number, since providers send empty and repeated ids. Nine
// letters and digits is the one form that all accept.
func (used callIDs) newCall(wanted, name string, written literal) wire.ToolCall {
	id := wanted
	for n := len(used) + 1; !plainID.MatchString(id) || used[id]; n++ {
		id = fmt.Sprintf("c%08d", n)
	}
	used[id] = true
	arguments := string(written)
	if trimmed := strings.TrimSpace(arguments); trimmed == "" || trimmed == "null" {
		arguments = "{}"
	}
	return wire.ToolCall{ID: id, Name: name, Arguments: arguments}
}

// tidy returns a call as it is sent back. Providers validate the calls in a
// transcript, so a malformed one sent as written would fail every later request.
func tidy(c wire.ToolCall) openai.FunctionCall {
	if !strings.HasPrefix(strings.TrimSpace(c.Arguments), "{") || !json.Valid([]byte(c.Arguments)) {
		c.Arguments = "{}"
	}
	if !functionName.MatchString(c.Name) {
		c.Name = "invalid_name"
	}
	return openai.FunctionCall{Name: c.Name, Arguments: c.Arguments}
}
