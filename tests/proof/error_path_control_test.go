package proof

import (
	"net/http"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// With no bits to spend, an error path carries the label of all that decided how its node ended.
func TestAnErrorPathCarriesAllThatDecidedAFailure(t *testing.T) {
	number := schema(`{"type":"object","properties":{"n":{"type":"number"}}}`)
	misfit := withVariable(says, `{"n":"[$]"}`)
	asks := answers(spec.Verdict{Answer: security.CheckAsk})
	approve := func(b *bench) {
		b.settle()
		b.Decide(wire.Decision{ID: b.Approvals()[0].ID, Approve: new(true)})
	}
	bindSecret := func(b *bench) {
		b.tool.Check, b.tool.Binds = asks, map[string]spec.Selector{"b": selector("input.secret")}
	}
	replaceSecret := func(b *bench) {
		approve(b)
		b.tool.Binds["b"] = selector("input.plain")
		approve(b)
	}
	for name, c := range map[string]struct {
		set, meanwhile func(*bench)
		want           security.Label
	}{
		"what a model was sent, if its provider fails": {want: private, set: func(b *bench) {
			b.agent().Model.Model = providerFails(http.StatusBadRequest)
			b.reads("input.secret")
		}},
		"the context and the variables of an answer that does not fit": {want: both, set: func(b *bench) {
			b.agent(misfit).Answer = number
			b.reads("input.secret", "input.text")
		}},
		"the variables of the last of too many such answers": {want: untrusted, set: func(b *bench) {
			b.agent(says("no"), says("no"), says("no"), misfit).Answer = number
			b.reads("input.text")
		}},
		"what an inner agent read": {want: both, set: func(b *bench) {
			b.innerAgent(calls("plain", "{}"), says(injection))
			b.tool.Agent.AutoHide, b.graph.Tools["plain"].Marks = new(false), []spec.Mark{{Label: both}}
		}},
		"the arguments and the source of a wait that times out": {want: both, meanwhile: (*bench).waitAnHour, set: func(b *bench) {
			b.awaitsEvent()
			b.reads("input.secret")
		}},
		"what a check read, if the call then reaches a limit": {want: private, meanwhile: approve, set: func(b *bench) {
			b.graph.Input.Marks, b.graph.Limits.Approvals, b.graph.Tools["plain"].Check = nil, 1, asks
			b.tool.Confidentiality, b.tool.Check = new(security.Private), asks
		}},
		"an argument that a deploy has replaced": {want: private, meanwhile: replaceSecret, set: func(b *bench) {
			b.tool.Run = returns("", &spec.PermanentError{Err: &spec.VouchedError{Err: errTool}})
			bindSecret(b)
		}},
		"such an argument of an inner agent": {want: private, meanwhile: replaceSecret, set: func(b *bench) {
			b.innerAgent(says(injection))
			bindSecret(b)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.graph.Security.OutcomeBits = 0
			b.then(spec.OnError, "input.plain")
			b.graph.Tools["after"], b.graph.Nodes[2].Tool = &spec.Tool{Name: "after", Input: openArgs, Run: returns("1", nil), Policy: b.tool.Policy}, "after"
			if c.set(b); c.meanwhile != nil {
				c.meanwhile(b)
			}
			if b.expect(value, c.want); b.count(func(task wire.Task) bool { return task.Node == "last" && task.Call != nil }) != 1 {
				t.Errorf("the error path was not taken; the run is %s", b.Machine.Run.Status)
			}
		})
	}
}

// The expression could have failed, so that it did not says something of the secret.
func TestAnErrorPathSpendsABitOnAnExpressionHiddenFromItsAgent(t *testing.T) {
	b := newBench(t)
	b.agent(calls("tool", "{}"), says("done")).Model.Cap = security.Public
	b.step.Inputs["a"] = spec.Arg{From: compute(`size(%s)`, selector("input.secret"))}
	b.then(spec.OnError, "input.plain")
	b.graph.Output = selector("step")
	if b.settle(); b.Machine.Run.Status != wire.Completed || b.Machine.Run.SecretBits != 1 {
		t.Errorf("the run is %s, and has spent %d bits", b.Machine.Run.Status, b.Machine.Run.SecretBits)
	}
}
