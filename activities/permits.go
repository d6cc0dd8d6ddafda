package activities

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/permit"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// toolsOf returns those of an agent's tools that this worker has.
func (w *work) toolsOf(agent *spec.Agent) permit.Tools {
	tools := permit.Tools{}
	for _, name := range agent.Tools {
		if tool := w.Graph.Tools[name]; tool != nil {
			tools[name] = tool
		}
	}
	return tools
}

// notePermitting tells the workflow whether an agent can have permits, and
// whether its reply passes a variable to a tool that takes them.
func (w *work) notePermitting(turned *wire.Turned, agent *spec.Agent, reply wire.Message) {
	for _, name := range agent.Tools {
		if tool := w.Graph.Tools[name]; tool != nil && tool.Permits != nil {
			turned.MayPermit = true
			turned.PassesVariable = turned.PassesVariable || slices.ContainsFunc(reply.Calls, func(c wire.ToolCall) bool {
				return c.Name == name && strings.Contains(c.Arguments, "var_")
			})
		}
	}
}

// writePermits asks the agent's model, with no tools, which calls the request
// allows. It is shown a turn that began in a trusted context, with hiding on.
func (w *work) writePermits(ctx context.Context) wire.Result {
	w.Turn = w.Permit
	p, past, refused := w.show(ctx, true)
	if p == nil {
		return refused
	}
	whole := append(past, &p.Turn)
	newest := slices.IndexFunc(whole, func(t *store.Turn) bool { return !t.Earlier })
	agent, label := w.agent(ctx), p.reader.Context
	tools, trusted := w.toolsOf(agent), permit.InThread(whole[:newest].messages(), whole[newest:].messages())
	reply, r := w.ask(ctx, wire.ForPermits, agent.Model, llm.Request{Messages: []wire.Message{
		{Role: wire.SystemRole, Content: permit.Request(agent.Instructions, tools)},
		{Role: wire.UserRole, Content: trusted},
	}, Answer: json.RawMessage(`{}`)}, w.timeFor(agent.Model), label)
	if r.Failure != nil {
		return r
	}
	set := permit.Read(answerJSON(reply.Answer, anyObject), tools, agent.Instructions+"\n"+trusted)
	r.Permits = &wire.Permits{Row: w.save(&store.Blob{Permits: &set})}
	described := []wire.Permit{}
	for i, written := range set.Permits {
		r.Permits.Uses = append(r.Permits.Uses, written.Times)
		described = append(described, wire.Permit{Name: r.Permits.Name(i), Text: written.String()})
	}
	data, err := json.Marshal(described)
	w.fail(err)
	r.Value = new(w.keep(security.NewValue(data, label)))
	return r
}

var anyObject = mustSchema(`{"type":"object"}`)

// fitPermits tests a call's real arguments against its agent's permits.
func (w *work) fitPermits(ctx context.Context, tool *spec.Tool, args json.RawMessage, label security.Taint, audience security.Readers) *wire.Fit {
	row := w.Prepare.Permits.Row
	if row == "" {
		return &wire.Fit{}
	}
	call := permit.Call{Tool: tool.Name, Label: label.Label(), Audience: audience, Results: func(source string) (results []security.Value) {
		for _, turn := range w.transcript(ctx, w.Prepare.Head) {
			for _, h := range turn.Results[source] {
				results = append(results, w.value(ctx, h))
			}
		}
		return results
	}}
	set, agent := w.blob(ctx, row).Permits, w.agent(ctx)
	if set == nil || agent == nil || json.Unmarshal(args, &call.Arguments) != nil {
		return &wire.Fit{}
	}
	fits, why := set.Fit(call, w.toolsOf(agent))
	keep := w.keep
	if tool.Input.Open() { // The text may hold a name that the model made up.
		keep = w.keepInStore
	}
	return &wire.Fit{Permits: fits, Departure: new(keep(security.Text(why, label)))}
}
