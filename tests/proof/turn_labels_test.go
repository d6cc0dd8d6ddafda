package proof

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

func TestWhyAnAnswerWasRejectedHasItsAgentsContext(t *testing.T) {
	b := newBench(t)
	b.agent(says("not JSON")).Answer = openArgs
	b.reads("input.secret")
	b.expect(detail, private)
}

func TestTheVariableToReadOnInHasTheLabelOfWhatWasShown(t *testing.T) {
	readOn := regexp.MustCompile(`with (\[var_\w+\]) and offset`)
	h := hold(t, func(b *bench) {
		b.input.Value = encode(map[string]any{"text": []string{strings.Repeat("a ", spec.MinShownBytes)}})
		agent := b.agent(func(r fakemodel.Request) fakemodel.Reply {
			return calls("tool", `{"a":"`+readOn.FindStringSubmatch(r.Messages[1].Content)[1]+`"}`)(r)
		})
		agent.AutoHide, agent.Model.Model.ShownBytes = new(false), spec.MinShownBytes
		b.reads("input.text")
	})
	if !slices.ContainsFunc(h.approval.Violations, func(v wire.Explained) bool { return v.Kind == security.UntrustedArgument }) {
		t.Errorf("the violations are %s", encode(h.approval.Violations))
	}
}

func TestAStreamedVariableKeepsItsLabel(t *testing.T) {
	b := newBench(t)
	agent := b.agent(withVariable(says, "see [$]"))
	agent.Stream, agent.Model.Cap = true, security.Public
	b.reads("input.secret")
	if b.settle(); b.Machine.Run.Status != wire.Completed {
		t.Fatalf("the run is %s", b.Machine.Run.Status)
	}
	texts := map[security.Label]string{}
	for e, err := range b.env.Store.Follow(t.Context(), b.Machine.Run.Key, wire.StreamID{}) {
		if err != nil {
			t.Fatal(err)
		}
		if e.Text != nil {
			texts[e.Label.Join(e.Text.Taint().Label())] += e.Text.String()
		}
	}
	if texts[low] != "see " || texts[private] != "s" {
		t.Errorf("the stream has %q", texts)
	}
}

func TestAForksLabelRisesWithWhatItsAgentRemembers(t *testing.T) {
	thread := &wire.Address{Name: wire.NewID()}
	first := newBench(t)
	first.agent(says("Noted.")).Remember, first.input.Thread = &spec.Remember{}, thread
	first.reads("input.secret")
	first.settle()

	holdsACall := func(b *bench) {
		b.agent(calls("tool", "{}")).Remember = &spec.Remember{}
		b.graph.Input.Marks, b.tool.Policy.Cap, b.input.Value = nil, security.Public, json.RawMessage(`{"plain":"p"}`)
	}
	second := hold(t, func(b *bench) { holdsACall(b); b.input.Thread = thread })
	fork := hold(t, func(b *bench) {
		holdsACall(b)
		b.fork = &wire.Fork{Key: second.Machine.Run.Key, Step: 1, Repeat: []string{"plain", "tool"}}
	})
	if fork.approval.Label != private || fork.Machine.Run.Label != private {
		t.Errorf("the call is %s, and the fork %s", fork.approval.Label, fork.Machine.Run.Label)
	}
}
