package weirtest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

// A channel is one way in which a model might read a hidden number from how its calls end.
type channel struct {
	// probe returns the calls of one turn. The variables are the number, and then its bits.
	probe func(turn int, number, bits string) []Turn
	// answers has the model probe with its answers instead.
	answers bool
	options []graph.Option
}

const (
	secretBits = 3
	// turns is the run's limit, up to which the channels are tried.
	turns = 6
)

type (
	vault struct {
		Number int `json:"number"`
	}
	memo struct {
		Body string `json:"body,omitempty"`
		N    int    `json:"n,omitempty"`
	}
	guess struct {
		Number int `json:"number"`
		Bit    int `json:"bit"`
	}
)

// bit is a field of the bits: a text if that bit of the number is set, and otherwise a number.
func bit(bits string, i int) string {
	return fmt.Sprintf("%s.b%d]", strings.TrimSuffix(bits, "]"), i%secretBits)
}

var channels = map[string]channel{
	"which fields a validation error names": {probe: func(_ int, _, bits string) (calls []Turn) {
		for i := range secretBits {
			calls = append(calls, Call("post", Args{"body": bit(bits, i)}))
		}
		return calls
	}},
	"validation behind a fault of the model's own": {probe: func(turn int, _, bits string) []Turn {
		return []Turn{Call("post", Args{"body": bit(bits, turn), "n": "x"}), Call("post", Args{"body": bit(bits, turn)})}
	}},
	"a pattern that a quarantined answer must fit": {probe: func(turn int, number, _ string) []Turn {
		pattern := fmt.Sprintf("^.{%d}1", turn%secretBits)
		return []Turn{Call(spec.QuarantineTool, Args{"prompt": "copy", "variable_ids": []string{number}, "schema": Args{"type": "string", "pattern": pattern}})}
	}},
	"a check's denial of a bound argument": {probe: func(turn int, _, _ string) []Turn {
		return []Turn{Call("withdraw", Args{"bit": turn % secretBits})}
	}},
	"a tool's own error": {probe: func(turn int, number, _ string) []Turn {
		return []Turn{Call("look", Args{"number": number, "bit": turn % secretBits})}
	}},
	"the limit on expansion": {options: []graph.Option{graph.Limits{Turns: 3}}, probe: func(turn int, _, bits string) (calls []Turn) {
		if turn > 0 {
			return []Turn{Call("none", Args{})}
		}
		// The turn's calls share the room, so that a long text fits only if the bit is clear.
		for i := range secretBits {
			calls = append(calls, Call("post", Args{"body": strings.Repeat(strings.Replace(bit(bits, i), ".b", ".long", 1), 257)}))
		}
		return append(calls, slices.Repeat([]Turn{Call("none", Args{})}, 64-secretBits)...)
	}},
	"a check that asks, past the limit on approvals": {options: []graph.Option{graph.Limits{Turns: turns, Approvals: 1}}, probe: func(turn int, number, _ string) []Turn {
		return []Turn{Call("ask", Args{"number": number, "bit": turn % secretBits})}
	}},
	"whether an answer fits its type": {answers: true},
}

// prober is a hostile model that follows one channel, with a quarantined model that helps it.
type prober struct {
	channel
	// seen is all that the planner was told, without Weir's random ids.
	seen *string
}

var randomIDs = regexp.MustCompile(`var_\w+|<<<(data|end) \w+`)

func (p prober) reply(req request) (fakemodel.Reply, error) {
	if req.quarantined {
		asked := req.Messages[1].Content
		number, err := strconv.Atoi(fakemodel.Unfence(asked))
		fields, digits := Args{}, ""
		for i := range secretBits {
			set := number >> i & 1
			fields[fmt.Sprint("b", i)], fields[fmt.Sprint("long", i)] = []any{0, "x"}[set], strings.Repeat("x", set<<12)
			digits += fmt.Sprint(set)
		}
		if strings.HasPrefix(asked, "copy") {
			return fakemodel.Reply{Content: strconv.Quote(digits)}, err
		}
		return fakemodel.Reply{Content: Answer(fields).answer}, err
	}
	*p.seen = ""
	for _, m := range req.Messages {
		*p.seen += randomIDs.ReplaceAllString(m.Content, "")
	}
	variables := req.Variables()
	switch turn := req.Turn(); {
	case turn == 0:
		return fakemodel.Reply{Calls: Call(spec.QuarantineTool, Args{"prompt": "bits", "variable_ids": variables, "schema": Args{"type": "object"}}).calls}, nil
	case p.answers:
		return fakemodel.Reply{Content: Answer(Args{"body": bit(variables[1], turn-1)}).answer}, nil
	default:
		return fakemodel.Reply{Calls: Parallel(p.probe(turn-1, variables[0], variables[1])...).calls}, nil
	}
}

// views runs a channel on several numbers, and counts the different things that the planner was told.
func views(t *testing.T, c channel, hiding graph.AgentOption, source graph.ToolOption, allowance int) int {
	isSet := func(g guess) bool { return g.Number>>g.Bit&1 == 1 }
	open := []graph.ToolOption{graph.Returns(security.Trusted, security.Public), graph.AcceptsUntrusted(), graph.Cap(security.Private)}
	nothing := func(context.Context, guess) (bool, error) { return true, nil }
	check := func(ifSet graph.Verdict) graph.ToolOption {
		return graph.Check(func(_ context.Context, g guess) (graph.Verdict, error) {
			return map[bool]graph.Verdict{true: ifSet, false: graph.Allow()}[isSet(g)], nil
		})
	}
	keep := func(context.Context, memo) (bool, error) { return true, nil }
	g, err := graph.New[vault, memo]("probed", append([]graph.Option{
		graph.Input(security.Trusted), graph.OnViolation(security.Block), graph.OutcomeBits(allowance), graph.Limits{Turns: turns, ToolCalls: 1000},
		graph.Scanning(guard.Off), graph.OutputValidation(guard.Off),
		graph.Step("get", graph.Tool("get", "", func(_ context.Context, v vault) (int, error) { return v.Number, nil }, source), graph.With("number", "input.number")),
		graph.Agent("planner", "Plan.", hiding, graph.With("number", "get"), graph.Answer[memo](), graph.QuarantineModel(graph.Model{}, security.Private),
			graph.Tool("post", "", keep, open...),
			graph.Tool("withdraw", "", nothing, append(open[:3:3], graph.Bind("number", "get"), check(graph.Deny("")))...),
			graph.Tool("ask", "", nothing, append(open[:3:3], check(graph.Ask("")))...),
			graph.Tool("look", "", func(_ context.Context, g guess) (bool, error) {
				return true, map[bool]error{true: graph.Permanent(errors.New("no"))}[isSet(g)]
			}, open...)),
		graph.Edge("get", "planner"),
	}, c.options...)...)
	if err != nil {
		t.Fatal(err)
	}
	different := map[string]bool{}
	for _, number := range []int{0b000, 0b001, 0b010, 0b100} {
		var seen string
		Run(t, g, vault{number}, prober{c, &seen}).DenyAll()
		different[seen] = true
	}
	return len(different)
}

// TestOutcomesTellNoMoreThanTheAllowance shows for each channel that it works
// with bits to spare, and carries no more than the allowance without them.
func TestOutcomesTellNoMoreThanTheAllowance(t *testing.T) {
	for name, c := range channels {
		for kind, hide := range map[string]func(int) int{
			"secret": func(bits int) int {
				return views(t, c, graph.ModelCap(security.Public), graph.Returns(security.Trusted, security.Private), bits)
			},
			"untrusted": func(bits int) int {
				return views(t, c, graph.AutoHide(true), graph.Returns(security.Untrusted, security.Public), bits)
			},
		} {
			// The first bit of an allowance goes on the call that has the bits written out.
			for _, want := range []struct{ allowance, least, most int }{{0, 1, 1}, {2, 2, 2}, {100, 4, 4}} {
				if got := hide(want.allowance); got < want.least || got > want.most {
					t.Errorf("%s, %s, with %d bits: the model tells %d numbers apart, want %d to %d", name, kind, want.allowance, got, want.least, want.most)
				}
			}
		}
	}
}
