package offline

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
)

// A chat is a request, read: the task, and what each call so far gave.
type chat struct {
	tools        []fakemodel.Tool
	system, user string
	results      map[string][]result
}

type result struct {
	text   string
	failed bool
}

func read(r fakemodel.Request) chat {
	c := chat{tools: r.Tools, results: map[string][]result{}}
	called := map[string]string{}
	for _, m := range r.Messages {
		switch {
		case m.Role == openai.ChatMessageRoleSystem:
			c.system = m.Content
		case m.Role == openai.ChatMessageRoleUser && c.user == "":
			c.user = m.Content
		case m.Role == openai.ChatMessageRoleTool:
			tool := called[m.ToolCallID]
			c.results[tool] = append(c.results[tool], result{fakemodel.Unfence(m.Content), strings.HasPrefix(m.Content, "Error:")})
		}
		for _, call := range m.ToolCalls {
			called[call.ID] = call.Function.Name
		}
	}
	return c
}

func (c chat) offers(tool string) bool {
	return slices.ContainsFunc(c.tools, func(t fakemodel.Tool) bool { return t.Function.Name == tool })
}

// first returns the result of the first call of a tool, if there has been one.
func (c chat) first(tool string) (result, bool) {
	if len(c.results[tool]) == 0 {
		return result{}, false
	}
	return c.results[tool][0], true
}

var heading = regexp.MustCompile(`\n\n\w+:\n`)

// input returns the named part of the task, which is fenced or runs to the next heading.
func (c chat) input(name string) string {
	_, rest, _ := strings.Cut("\n\n"+c.user, "\n\n"+name+":\n")
	if strings.HasPrefix(rest, "<<<data ") {
		return fakemodel.Unfence(rest)
	}
	return heading.Split(rest, 2)[0]
}

// decode returns JSON as a T, and anything else as the zero T.
func decode[T any](text string) (v T) {
	_ = json.Unmarshal([]byte(text), &v)
	return v
}

// reference returns the variable that stands in place of text, or "".
func reference(text string) string { return decode[struct{ Variable string }](text).Variable }
