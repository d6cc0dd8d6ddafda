package activities

import (
	"slices"

	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

const variablesNotice = `Hidden data appears as {"variable":"[var_abc]",…}. To pass it on unread, write [var_abc] as an argument, ` +
	`inside one, or in your answer, and it is filled in afterwards. A refused call will be refused again: do without it, and say so.`

// request returns a conversation as a model is sent it. Its system message holds
// the author's words and Weir's, and never any data.
//
// Neither that message nor the tools depend on anything after the first turn, so
// each request begins with the whole of the one before, and a provider can cache it.
func (w *work) request(agent *spec.Agent, t transcript) llm.Request {
	var request llm.Request
	references := w.expectsReferences(agent, t)
	for _, name := range agent.Tools {
		if tool := w.Graph.Tools[name]; tool != nil {
			request.Tools = append(request.Tools, llm.Function{Name: name, Description: tool.Description, Parameters: tool.Input.ForModel(tool.Binds, references)})
		}
	}
	system := agent.Instructions + "\n\n" + guard.Notice
	if len(agent.Tools) > 0 || references { // Any call can give a variable, by an error or a long result.
		system, request.Tools = system+"\n\n"+variablesNotice, append(request.Tools, builtins...)
	}
	if agent.Answer != nil {
		request.Answer = agent.Answer.ForModel(nil, references)
	}
	request.Messages = append([]wire.Message{{Role: wire.SystemRole, Content: system + answerFormat(agent.Answer, references)}}, t.messages()...)
	return request
}

// expectsReferences reports whether an agent's schemas take a reference in place of
// any part. That lengthens them, so it is only for an agent that is meant to get variables.
func (w *work) expectsReferences(agent *spec.Agent, t transcript) bool {
	if len(agent.Tools) > 0 && w.remembers(agent) ||
		slices.ContainsFunc(t, func(turn *store.Turn) bool { return turn.Previous == "" && len(turn.Variables) > 0 }) {
		return true
	}
	reader := security.Reader{Cap: agent.Model.Cap, AutoHide: *agent.AutoHide}
	hides := func(m spec.Mark) bool { return m.Hidden || reader.Hides(m.Label) }
	return slices.ContainsFunc(agent.Tools, func(name string) bool {
		tool := w.Graph.Tools[name]
		return tool != nil && (reader.Hides(tool.Source) || slices.ContainsFunc(tool.Marks, hides) || tool.TrustLabels || tool.Agent != nil)
	})
}

func answerFormat(schema *spec.Schema, references bool) string {
	if schema == nil {
		return ""
	}
	return "\n\nYour final answer must be only JSON that fits this schema: " + string(schema.ForModel(nil, references))
}
