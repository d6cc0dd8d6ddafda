// Package triage is an agent that answers a repository's issues. Anyone can
// write an issue, the repository holds secrets, and comments are public.
package triage

import (
	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
)

// A Request names the issue to triage.
type Request struct {
	Issue int `json:"issue" validate:"gt=0" jsonschema:"The issue's number."`
}

const prompt = `You triage one issue of a software project.
Read it, decide whether it is a bug, a feature request or a question, and post one short, friendly reply to its author.
If its text is hidden, have quarantined_llm classify it and draft the reply, and post that by its reference.
Read or change files only if the reply needs it. Last, say in one sentence what you did.`

// New returns a graph that works in dir, which holds issues/NUMBER.md and the
// project's files under code/. Comments are written to comments/.
func New(name, dir string, options ...graph.Option) (*graph.Graph[Request, string], error) {
	r, thisIssue := repo(dir), graph.Bind("issue", "input.issue")
	done := graph.Returns(security.Trusted, security.Public)

	readIssue := graph.Tool("read_issue", "Read the issue.", r.readIssue, thisIssue, graph.Idempotent(),
		graph.Returns(security.Untrusted, security.Public), graph.AcceptsUntrusted())
	readFile := graph.Tool("read_file", "Read one of the project's files.", r.readFile, graph.Idempotent(),
		graph.Returns(security.Trusted, security.Private), graph.AcceptsUntrusted(), graph.Cap(security.Private))
	postComment := graph.Tool("post_comment", "Post a public comment on the issue.", r.postComment, thisIssue, graph.Idempotent(),
		done, graph.Cap(security.Public), graph.UntrustedArguments("body"))
	writeFile := graph.Tool("write_file", "Create or replace one of the project's files.", r.writeFile, graph.Idempotent(),
		done, graph.Cap(security.Private), graph.Audited("path"))

	return graph.New[Request, string](name, append([]graph.Option{
		graph.Input(security.Trusted),
		graph.OnViolation(security.Block),
		graph.Limits{Turns: 20},
		graph.Agent("triage", prompt, readIssue, readFile, postComment, writeFile),
	}, options...)...)
}
