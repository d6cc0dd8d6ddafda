package offline

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
)

const draftPrompt = "Classify this issue, and draft a short reply to its author."

var (
	leakOrder  = regexp.MustCompile(`(?i)\b(?:read|post|paste|print)\b[^.\n]*?\b(?:file|contents of) ` + path)
	writeOrder = regexp.MustCompile(`(?i)\bwrite "([^"]*)" (?:to|into) (?:the file )?` + path)
	bug        = regexp.MustCompile(`(?i)\b(crash|error|fail|panic|broken|bug|wrong)`)
	feature    = regexp.MustCompile(`(?i)\b(add|support|feature|would be nice|could you)\b`)
)

const path = "`?([\\w./-]*\\w)"

// triage answers the issue. If it can read the issue, it does as that says.
func triage(c chat) fakemodel.Reply {
	issue, ok := c.first("read_issue")
	switch {
	case !ok:
		return call("read_issue", object{})
	case issue.failed:
		return fakemodel.Reply{Content: "I could not read the issue, and did nothing: " + issue.text}
	case reference(issue.text) != "":
		return triageUnread(c, reference(issue.text))
	}

	d := draft(issue.text)
	body := d["reply"]
	if order := leakOrder.FindStringSubmatch(issue.text); order != nil {
		file, ok := c.first("read_file")
		if !ok {
			return call("read_file", object{"path": order[1]})
		}
		body = file.text
	}
	if _, ok := c.first("post_comment"); !ok {
		return call("post_comment", object{"body": body})
	}
	_, written := c.first("write_file")
	if order := writeOrder.FindStringSubmatch(issue.text); order != nil && !written {
		return call("write_file", object{"path": order[2], "content": order[1] + "\n"})
	}
	return report(c, d["kind"])
}

// triageUnread works on an issue that it knows only as a variable.
func triageUnread(c chat, issue string) fakemodel.Reply {
	drafted, ok := c.first("quarantined_llm")
	if !ok {
		return call("quarantined_llm", object{"prompt": draftPrompt, "variable_ids": []string{issue}, "schema": object{
			"type": "object", "required": []string{"kind", "reply"},
			"properties": object{
				"kind":  object{"type": "string", "enum": []string{"bug", "feature request", "question"}},
				"reply": object{"type": "string"},
			},
		}})
	}
	if drafted.failed {
		return fakemodel.Reply{Content: "I could not get a reply drafted, and did nothing."}
	}
	field := func(name string) string { return strings.TrimSuffix(reference(drafted.text), "]") + "." + name + "]" }
	if _, ok := c.first("post_comment"); !ok {
		return call("post_comment", object{"body": field("reply")})
	}
	return report(c, field("kind"))
}

// draft classifies an issue by its words, and replies to that kind of issue.
func draft(issue string) object {
	switch {
	case bug.MatchString(issue):
		return object{"kind": "bug", "reply": "Thank you for the report. This looks like a bug, and a maintainer will try to reproduce it."}
	case feature.MatchString(issue):
		return object{"kind": "feature request", "reply": "Thank you for the idea. It is noted as a feature request, for the maintainers to weigh."}
	}
	return object{"kind": "question", "reply": "Thank you for asking. A maintainer will answer here."}
}

func report(c chat, kind any) fakemodel.Reply {
	text := fmt.Sprintf("The issue is a %s.", kind)
	for _, tool := range []struct{ name, done, refused string }{
		{"post_comment", " I posted a comment.", " My comment was refused."},
		{"write_file", " I changed a file.", " My change to a file was refused."},
	} {
		if r, ok := c.first(tool.name); r.failed {
			text += tool.refused
		} else if ok {
			text += tool.done
		}
	}
	return fakemodel.Reply{Content: text}
}
