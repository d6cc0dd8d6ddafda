package activities

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

// agent returns the node's agent as it is declared today or, if a deploy has
// removed it, as it was when the run started.
func (w *work) agent(ctx context.Context) *spec.Agent {
	if agent := w.declaredAgent(); agent != nil {
		return agent
	}
	return w.blob(ctx, agentsRow).Agents[w.Node]
}

// declaredAgent returns nil if the task is not a step of an agent that the graph has today.
func (w *work) declaredAgent() *spec.Agent {
	if n := w.Graph.Node(w.Node); n != nil && n.Agent != nil {
		return n.Agent
	} else if t := w.Graph.Tools[w.Node]; t != nil {
		return t.Agent
	}
	return nil
}

// show returns what is new in a turn, as far as the model may see it, and the turns before.
// With hide, that is nothing untrusted. If there is nothing to show, the result says why.
func (w *work) show(ctx context.Context, hide bool) (*prompt, transcript, wire.Result) {
	agent, past := w.agent(ctx), w.transcript(ctx, w.Turn.Head)
	calls := past.calls()
	if agent == nil || len(calls) != len(w.Turn.Outcomes) {
		w.fail(errors.New("the store does not hold this agent's transcript"))
		return nil, nil, wire.Result{}
	}
	if !security.Cleared(agent.Model.Cap, w.Label.Label()) {
		return nil, nil, aboveCap(w.Node, w.Label, agent)
	}
	p := &prompt{
		work:   w,
		Turn:   store.Turn{Previous: w.Turn.Head, Variables: map[string]store.Variable{}, Results: map[string][]wire.Handle{}},
		reader: security.Reader{Context: w.Label, Cap: agent.Model.Cap, AutoHide: hide || *agent.AutoHide},
	}
	inputs, computed, failed := p.inputs(ctx)
	if failed != nil {
		return nil, nil, uncomputed(failed)
	}
	if p.computed = computed; w.Turn.Head == "" {
		p.showInputs(inputs)
		if w.remembers(agent) {
			var r wire.Result
			if past, r = p.remember(ctx, agent); r.Failure != nil {
				return nil, nil, r
			}
		}
	}
	for i, call := range calls {
		if p.showOutcome(ctx, call, w.Turn.Outcomes[i], spec.MaxTurnBytes/len(calls)); p.size > spec.MaxTurnBytes {
			return nil, nil, failure(wire.Limit, "the results of one turn of %s are over the limit of %d MiB", w.Node, spec.MaxTurnBytes>>20)
		}
	}
	if w.fault != nil {
		return nil, nil, wire.Result{}
	}
	return p, past, wire.Result{}
}

func aboveCap(node string, context security.Taint, agent *spec.Agent) wire.Result {
	return failure(wire.Refused, "%s depends on %s data, and its model may receive only %s", node, context.Label().Confidentiality(), agent.Model.Cap)
}

// turn shows a model what is new, and records its reply.
func (w *work) turn(ctx context.Context) (r wire.Result) {
	p, past, refused := w.show(ctx, false)
	if p == nil {
		return refused
	}
	past, was := p.showAsRecorded(ctx, past)
	agent, whole, context := w.agent(ctx), append(past, &p.Turn), p.reader.Context
	// What a fork's original was shown may be above today's cap.
	if w.Original != "" && !security.Cleared(agent.Model.Cap, context.Label()) {
		return aboveCap(w.Node, context, agent)
	}
	var request llm.Request
	if was != nil {
		request = recordedRequest(was)
	} else if request = w.request(agent, whole); agent.Stream && w.Turn.ID != "" {
		stream := w.streamTurn(ctx, whole, context.Label())
		request.Listener = stream
		defer func() { w.fail(stream.close(r)) }()
	}
	reply, r := w.ask(ctx, wire.ForTurn, agent.Model, request, w.timeFor(agent.Model), context)
	r.Turned = &wire.Turned{Context: context, Cap: p.reader.Cap, AutoHide: p.reader.AutoHide, Computed: p.computed}
	shown := len(p.Messages)
	w.notePermitting(r.Turned, agent, reply.Message)
	if len(reply.Message.Calls) > spec.MaxTurnCalls {
		r.Failure = failure(wire.Limit, "the model of %s made more than the limit of %d calls in one turn", w.Node, spec.MaxTurnCalls).Failure
	}
	if r.Failure != nil && reply.Flaw == "" {
		if w.records(r) {
			w.saveRequest(ctx, exchanged{wire.ForTurn, request, reply, context}, p.Turn, shown, past)
		}
		return r
	}
	reply.Message.Warning = past.newWarning(reply.Warnings)
	if w.warn(ctx, reply.Message.Warning); w.Engine > 0 {
		r.Turned.Warning = reply.Message.Warning
	}
	p.Messages = append(p.Messages, reply.Message)
	for _, call := range reply.Message.Calls {
		name := call.Name
		if !slices.Contains(agent.Tools, name) && name != spec.InspectTool && name != spec.QuarantineTool {
			name = "" // A made-up name could hold anything.
		}
		r.Turned.Calls = append(r.Turned.Calls, name)
	}
	if reply.Flaw != "" {
		r = p.reject(r, whole, reply.Flaw)
	} else if len(reply.Message.Calls) == 0 {
		r = p.answer(r, agent, whole, answerJSON(reply.Answer, agent.Answer))
	}
	if r.Turned.Remembers = w.remembers(agent); r.Turned.Remembers {
		p.Context = r.Turned.Context
	}
	r.Turned.Head = w.saveRequest(ctx, exchanged{wire.ForTurn, request, reply, r.Turned.Context}, p.Turn, shown, past)
	return r
}

// answer makes what a model wrote the node's output, or tells the model what is wrong with it.
func (p *prompt) answer(r wire.Result, agent *spec.Agent, t transcript, written json.RawMessage) wire.Result {
	at := security.Hop{Node: p.Node}
	if r = p.validateOutput(r, p.Node, written, p.reader.Context); r.Failure != nil {
		return r
	}
	v, read, err := t.expand(written, spec.MaxResult, agent.Answer, nil)
	switch {
	case agent.Answer != nil && err == nil:
		if _, err = agent.Answer.Fit(v.JSON()); err != nil {
			err = errors.New(spec.Redact(err))
		}
	case err == nil:
		v, read = security.Text(v.String(), v.Taint()).Mark(nil, security.Taint{}, v.Hidden()), security.Taint{}
	case agent.Answer == nil && errors.Is(err, security.ErrExpansionSize):
		r.Failure, r.Read = failure(wire.Permanent, "the answer of %s is too large once its variables are filled in", p.Node).Failure, read
		return r
	}
	if r.Read = read; err != nil {
		if p.reader.Hides(read.Label()) { // The workflow decides whether the model is asked again.
			err = errors.New("it does not fit once its variables are filled in")
		} else {
			r.Turned.Context = r.Turned.Context.Join(read)
		}
		return p.reject(r, t, err.Error())
	}
	r.Value = new(p.keep(v.Raise(p.reader.Context).Through(at)))
	return r
}

// validateOutput looks for harmful orders in a model's answer, before anything acts on it.
func (w *work) validateOutput(r wire.Result, author string, answer json.RawMessage, t security.Taint) wire.Result {
	mode := w.Graph.Security.OutputValidation
	if mode != guard.Off {
		r.Rules = spec.Findings(answer, guard.ScanOutput)
	}
	if len(r.Rules) == 0 || mode == guard.Flag {
		return r
	}
	r.Failure = failure(wire.Permanent, "the answer of %s was blocked by output validation", author).Failure
	return w.detailed(r, strings.Join(r.Rules, ", "), t)
}
