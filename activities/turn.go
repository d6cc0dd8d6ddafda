package activities

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

// modelTimeout bounds one request for an agent's turn.
const modelTimeout = 10 * time.Minute

// agent returns the node's agent as it is declared today or, if a deploy has
// removed it, as it was when the run started.
func (w *work) agent(ctx context.Context) *spec.Agent {
	if n := w.Graph.Node(w.Node); n != nil && n.Agent != nil {
		return n.Agent
	}
	return w.blob(ctx, agentsRow).Agents[w.Node]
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
		return nil, nil, failure(wire.Refused, "%s depends on %s data, and its model may receive only %s", w.Node, w.Label.Label().Confidentiality(), agent.Model.Cap)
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

// turn shows a model what is new, and records its reply.
func (w *work) turn(ctx context.Context) wire.Result {
	p, past, refused := w.show(ctx, false)
	if p == nil {
		return refused
	}
	agent, whole, context := w.agent(ctx), append(past, &p.Turn), p.reader.Context
	reply, r := w.complete(ctx, agent.Model, w.request(agent, whole), modelTimeout, context)
	r.Turned = &wire.Turned{Context: context, Cap: p.reader.Cap, AutoHide: p.reader.AutoHide, Computed: p.computed}
	w.notePermitting(r.Turned, agent, reply)
	if len(reply.Calls) > spec.MaxTurnCalls {
		r.Failure = failure(wire.Limit, "the model of %s made more than the limit of %d calls in one turn", w.Node, spec.MaxTurnCalls).Failure
	}
	if r.Failure != nil {
		return r
	}
	p.Messages = append(p.Messages, reply)
	for _, call := range reply.Calls {
		name := call.Name
		if !slices.Contains(agent.Tools, name) && name != spec.InspectTool && name != spec.QuarantineTool {
			name = "" // A made-up name could hold anything.
		}
		r.Turned.Calls = append(r.Turned.Calls, name)
	}
	if len(reply.Calls) == 0 {
		r = p.answer(r, agent, whole, answerJSON(reply.Content, agent.Answer))
	}
	r.Turned.Head = w.save(&store.Blob{Turn: new(p.Turn)})
	return r
}

func (w *work) request(agent *spec.Agent, t transcript) llm.Request {
	variables := t.hasVariables()
	request := llm.Request{Messages: []wire.Message{systemMessage(agent, variables)}}
	for _, turn := range t {
		request.Messages = append(request.Messages, turn.Messages...)
	}
	for _, name := range agent.Tools {
		if tool := w.Graph.Tools[name]; tool != nil {
			request.Tools = append(request.Tools, llm.Function{Name: name, Description: tool.Description, Parameters: tool.Input.ForModel(tool.Binds, variables)})
		}
	}
	if variables {
		request.Tools = append(request.Tools, builtins...)
	}
	if agent.Answer != nil {
		request.Answer = agent.Answer.ForModel(nil, variables)
	}
	return request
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
		p.Messages = append(p.Messages, wire.Message{Role: wire.UserRole, Content: fmt.Sprintf("Your answer was not accepted: %v. Answer again.", err)})
		return r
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

// complete makes one request to a model, which has been sent data labelled t.
func (w *work) complete(ctx context.Context, p spec.Provider, request llm.Request, timeout time.Duration, t security.Taint) (wire.Message, wire.Result) {
	m, ok := w.modelFor(p)
	if !ok {
		return wire.Message{}, failure(wire.NotAttempted, "this worker has no model for %s", w.Node)
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := llm.Complete(bounded, m, request)
	w.fail(ctx.Err())

	var r wire.Result
	if e, failed := errors.AsType[*llm.Error](err); failed {
		kind := wire.Permanent
		if e.Retry {
			kind = wire.Transient
		} else if e.Kind.Stalls() {
			kind = wire.Stuck
		}
		r = w.detailed(failure(kind, "%s: %v", w.Node, e), e.Detail, t.Join(untrusted(security.Hop{Node: w.Node})))
		r.Failure.RetryAfter = e.RetryAfter
	}
	r.Tokens = wire.Tokens{Input: max(reply.InputTokens, 0), Output: max(reply.OutputTokens, 0)}
	return reply.Message, r
}
