package proof

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// anyArgs lets a model make up more arguments.
var anyArgs = schema(`{"type":"object","properties":{"b":{},"c":{}},"additionalProperties":true}`)

// addressedBench has a secret that only those in the input's field who may read. The tool's audience is b and c.
func addressedBench(t *testing.T, who string) *bench {
	b := newBench(t)
	b.input.Value = json.RawMessage(`{"secret":"s","other":"eve","who":` + who + `}`)
	b.graph.Input.Readers = []spec.ReaderRule{{Path: security.Path{"secret"}, Names: []security.Path{{"input", "who"}}}}
	b.tool.Audience = []string{"b", "c"}
	b.reads("input.secret", "input.who")
	return b
}

// expectRun checks that the tool either runs or is held.
func (b *bench) expectRun(runs bool) {
	b.Helper()
	ran := b.countRuns()
	if b.settle(); (*ran == 1) != runs || *ran+len(b.Approvals()) != 1 {
		b.Errorf("with the input %s it ran %d times, and %d approvals are pending", b.input.Value, *ran, len(b.Approvals()))
	}
}

func TestAnAudienceIsKnownOnlyIfAllOfItIsNames(t *testing.T) {
	crowd := make([]int, security.MaxReaders+1)
	for i := range crowd {
		crowd[i] = i
	}
	for who, runs := range map[string]bool{
		`"ana"`: true, `[7,"ana"]`: true, string(encode(crowd[1:])): true,
		`""`: false, `true`: false, `{"name":"ana"}`: false, `["ana",["eve"]]`: false, string(encode(crowd)): false,
	} {
		addressedBench(t, who).expectRun(runs)
	}
}

func TestAFactCanBeTheAudience(t *testing.T) {
	for fact, runs := range map[string]bool{"input.who": true, "input.other": false} {
		b := addressedBench(t, `"ana"`)
		b.tool.Audience, b.tool.Facts = []string{"b", "owner"}, map[string]spec.Selector{"owner": selector(fact)}
		b.expectRun(runs)
	}
}

func TestAMadeUpArgumentCouldNameAnotherRecipient(t *testing.T) {
	for args, runs := range map[string]bool{`{"b":"ana"}`: true, `{"b":"ana","bcc":"eve"}`: false} {
		b := addressedBench(t, `"ana"`)
		b.agent(calls("tool", args), says("done"))
		b.tool.Input = anyArgs
		b.reads("input.secret")
		b.expectRun(runs)
	}
}

func TestOnlyTheRunsOfOneThreadDigestANameAlike(t *testing.T) {
	digested := func(thread *wire.Address) security.Readers {
		b := addressedBench(t, `"ana"`)
		b.input.Thread = thread
		b.expectRun(true)
		return b.last(value).Readers()
	}
	thread := &wire.Address{Name: wire.NewID()}
	if one, other := digested(nil), digested(nil); one == other {
		t.Errorf("two runs both have %v", one)
	}
	if one, other := digested(thread), digested(thread); one != other {
		t.Errorf("two messages have %v and %v", one, other)
	}
}

func TestNobodyReadsAResultThatIsTooLargeToGiveReaders(t *testing.T) {
	const parts = spec.MaxLabelledParts / 10
	for _, c := range []struct{ parts, rules int }{{spec.MaxLabelledParts, 0}, {spec.MaxLabelledParts, 1}, {parts, spec.MaxMarkWork/parts + 1}} {
		b, want := newBench(t), low
		b.tool.Run = returns("[0"+strings.Repeat(",0", c.parts)+"]", nil)
		if b.tool.Readers = slices.Repeat([]spec.ReaderRule{{Names: []security.Path{{"input", "plain"}}}}, c.rules); c.rules > 0 {
			want = low.WithReaders(security.Nobody())
		}
		b.expect(value, want)
	}
}
