package llm

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// A flaw continues the sentence "Your answer was not accepted:".
const (
	flawEmpty    = "it has neither a tool call nor a final answer"
	flawTextCall = "it has a tool call written as text, which runs nothing; make a real tool call, or give a final answer"
	flawBadCall  = "it could not be parsed; call only the tools that you were given, with JSON arguments that fit their schemas"
)

var (
	// A server without a parser for the model's thinking leaves it in the answer, between tags.
	thinkingStarts = regexp.MustCompile(`(?i)^\s*(<(think|thinking|thought)>|\[think\]|◁think▷)`)
	thinkingEnds   = regexp.MustCompile(`(?i)</(think|thinking|thought)>|\[/think\]|◁/think▷`)
	// Some templates put the opening tag in the prompt, so the answer has only the closing one.
	loneEnd = regexp.MustCompile(`(?m)^</think>\r?$`)

	codeBlock = regexp.MustCompile("(?s)```.*?```")
	// The marks that models' templates put around a tool call, at the start of a line.
	callMark = regexp.MustCompile(`(?m)^\s*(<tool_call>|<function[=_]|\[TOOL_CALLS\]|<\|(tool_call|python_tag|channel)|<｜(tool▁call|DSML))`)
)

// readAnswer returns the answer in a reply that has no calls, or else its flaw.
func readAnswer(text string, req Request) (answer, flaw string) {
	if len(req.Answer) > 0 {
		if answer, found := findJSON(text); found {
			return answer, "" // The caller holds it to its schema.
		}
	}
	switch answer = withoutThinking(text); {
	case strings.TrimSpace(answer) == "":
		return "", flawEmpty
	case isTextCall(answer, req.Tools):
		return "", flawTextCall
	}
	return answer, ""
}

// findJSON returns the JSON that is all of text, or all that follows the model's
// thinking. JSON amid other prose may be only an example, and is not taken.
func findJSON(text string) (string, bool) {
	starts := []int{0}
	for _, end := range thinkingEnds.FindAllStringIndex(text, 10) {
		starts = append(starts, end[1])
	}
	for _, start := range starts {
		if bare := unfenced(text[start:]); json.Valid([]byte(bare)) {
			return bare, true
		}
	}
	return "", false
}

// unfenced removes a Markdown fence from around text.
func unfenced(text string) string {
	text = strings.TrimSpace(text)
	if inner, fenced := strings.CutPrefix(text, "```"); fenced {
		if len(inner) >= 4 && strings.EqualFold(inner[:4], "json") {
			inner = inner[4:]
		}
		return strings.TrimSpace(strings.TrimSuffix(inner, "```"))
	}
	return text
}

// withoutThinking removes the thinking that text opens with. Thinking that never ends is all of it.
func withoutThinking(text string) string {
	end := loneEnd.FindStringIndex(text)
	switch {
	case thinkingStarts.MatchString(text):
		if end == nil {
			end = thinkingEnds.FindStringIndex(text)
		}
		if end == nil {
			return ""
		}
	case end == nil || strings.Contains(text[:end[0]], "<think>") || strings.Count(text[:end[0]], "```")%2 == 1:
		return text // It only speaks of such tags.
	}
	return strings.TrimLeft(text[end[1]:], " \t\r\n")
}

// isTextCall reports whether text is a call of one of the tools that the
// provider failed to recognise. It is never run: it may be quoted from data.
func isTextCall(text string, tools []Function) bool {
	if len(tools) == 0 {
		return false
	}
	var call struct {
		Name                  string
		Arguments, Parameters json.RawMessage
	}
	if json.Unmarshal([]byte(unfenced(text)), &call) == nil {
		return (call.Arguments != nil || call.Parameters != nil) && slices.ContainsFunc(tools, func(f Function) bool { return f.Name == call.Name })
	}
	prose := codeBlock.ReplaceAllString(text, "")
	mark := callMark.FindStringIndex(prose)
	return mark != nil && slices.ContainsFunc(tools, func(f Function) bool { return strings.Contains(prose[mark[0]:], f.Name) })
}
