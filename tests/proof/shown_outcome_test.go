package proof

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// keepsLastMessage is a model that keeps the last message it is sent, and then says that it is done.
func keepsLastMessage(message *string) fakemodel.Model {
	return func(r fakemodel.Request) fakemodel.Reply {
		*message = r.Messages[len(r.Messages)-1].Content
		return fakemodel.Reply{Content: "done"}
	}
}

// finalValue runs the graph, and returns the last value that a task gave.
func (b *bench) finalValue() security.Value {
	b.Helper()
	b.settle()
	for _, r := range slices.Backward(b.results) {
		if r.Value != nil && b.Machine.Run.Status == wire.Completed {
			return must(b.env.Store.Resolve(b.Context(), b.Machine.Run.Key, *r.Value))
		}
	}
	b.Fatalf("the run is %s: %+v", b.Machine.Run.Status, b.Machine.Run.Failure)
	return security.Value{}
}

func TestWhatAModelIsToldOfACall(t *testing.T) {
	const notJSON = "Error: the result of tool is not JSON."
	for name, c := range map[string]struct {
		call fakemodel.Model
		set  func(*bench)
		want string
	}{
		"a failure with no detail": {calls("tool", "{}"), func(*bench) {}, notJSON},
		"a name that was not at fault": {calls("tool", `{"b":1}`), func(b *bench) {
			b.tool.Binds = map[string]spec.Selector{"b": selector("input.plain")}
		}, notJSON},
		"a name that was at fault": {calls("tol", "{}"), func(*bench) {},
			"Error: there is no tool of that name.\nYou wrote \"tol\". Your tools are: tool, inspect_variable, quarantined_llm."},
	} {
		t.Run(name, func(t *testing.T) {
			b, told := newBench(t), ""
			b.agent(c.call, keepsLastMessage(&told))
			b.tool.Run = returns("not JSON", nil)
			c.set(b)
			if b.settle(); told != c.want {
				t.Errorf("it was told %q, want %q", told, c.want)
			}
		})
	}

	t.Run("a hidden success is no error", func(t *testing.T) {
		b, told := newBench(t), ""
		b.agent(calls("tool", "{}"), keepsLastMessage(&told))
		b.givesLabel(untrusted)
		if b.settle(); !strings.HasPrefix(told, "<<<data ") || !strings.Contains(told, `"variable"`) {
			t.Errorf("it was told %q", told)
		}
	})
	t.Run("an approver's reason that is in the store", func(t *testing.T) {
		told := ""
		h := hold(t, func(b *bench) {
			b.agent(calls("tool", "{}"), keepsLastMessage(&told))
			b.controlledBy(untrusted)
		})
		row := must(store.NewRow(&store.Blob{Supplied: encode("at most 40")}))
		if err := h.env.Store.Record(t.Context(), h.Machine.Run.Key, nil, row); err != nil {
			t.Fatal(err)
		}
		h.Decide(wire.Decision{ID: h.approval.ID, Approve: new(false), ReasonRow: row.ID})
		if h.settle(); fakemodel.Unfence(told) != "at most 40" {
			t.Errorf("it was told %q", told)
		}
	})
}

// TestTheVariableOfAHiddenOutcome has the model answer with it.
func TestTheVariableOfAHiddenOutcome(t *testing.T) {
	crowded := append([]string{"tool"}, slices.Repeat([]string{"unknown"}, spec.MaxTurnCalls-1)...)
	large := string(encode(strings.Repeat("x", spec.MaxTurnBytes/spec.MaxTurnCalls)))
	for name, c := range map[string]struct {
		calls  []string
		result string
		err    error
		label  security.Label
		want   string
	}{
		"a failure with no detail": {crowded[:1], "not JSON", nil, untrusted, "Error: the result of tool is not JSON."},
		"an error":                 {crowded[:1], "", &spec.PermanentError{Err: errTool}, both, "Error: tool failed.\nit broke"},
		"too large a result":       {crowded, large, nil, both, "Error: tool ran, but its result is over its share of the 64 MiB that one turn may give."},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.agent(callsAtOnce(c.calls...), func(r fakemodel.Request) fakemodel.Reply {
				return fakemodel.Reply{Content: strings.Join(r.Variables(), "")}
			})
			b.givesLabel(untrusted)
			b.tool.Run = returns(c.result, c.err)
			b.tool.Marks = []spec.Mark{{Path: security.Path{"x"}, Label: private}}
			if got := b.finalValue(); got.String() != c.want || got.Taint().Label() != c.label {
				t.Errorf("it is %s %.200q, want %s %q", got.Taint().Label(), got.String(), c.label, c.want)
			}
		})
	}
}

func TestAnArgumentNamedSchemaGivesAResultNoFields(t *testing.T) {
	b := newBench(t)
	b.agent(calls("tool", `{"schema":{"type":"object"}}`), withVariable(calling("tool"), `{"a":"[$.x]"}`), says("done"))
	b.tool.Input = schema(`{"type":"object","properties":{"a":{},"schema":{}}}`)
	b.givesLabel(untrusted)
	ran := b.countRuns()
	if b.settle(); *ran != 1 {
		t.Errorf("the tool ran %d times, want 1", *ran)
	}
}

func TestATurnKeepsOnlyResultsThatOfferChoices(t *testing.T) {
	b, results := newBench(t), []string{"1", "not JSON"}
	b.agent(callsAtOnce("plain", "tool", "tool"), says("done")).Tools = []string{"plain", "tool"}
	b.tool.Choices = []security.Path{{"x"}}
	b.tool.Run = func(context.Context, json.RawMessage) (result json.RawMessage, _ error) {
		result, results = json.RawMessage(results[0]), results[1:]
		return result, nil
	}
	head := ""
	b.watch(func(_ wire.Task, r wire.Result) {
		if r.Turned != nil {
			head = r.Turned.Head
		}
	})
	b.settle()
	blob, _, err := b.env.Store.Get(t.Context(), b.Machine.Run.Key, head)
	if err != nil {
		t.Fatal(err)
	}
	if kept := blob.Turn.Results; len(kept) != 1 || len(kept["tool"]) != 1 {
		t.Errorf("it keeps %s", encode(kept))
	}
}

func TestAContextKeepsWhatOneTurnHasShown(t *testing.T) {
	t.Run("before a call's failure", func(t *testing.T) {
		b := newBench(t)
		b.agent(callsAtOnce("tool", "unknown"), says("done"))
		b.givesLabel(private)
		b.expect(value, private)
	})
	t.Run("before an answer that a variable keeps from fitting", func(t *testing.T) {
		b := newBench(t)
		agent := b.agent(withVariable(says, `{"n":"[$]"}`), says(`{"n":1}`))
		agent.AutoHide, agent.Answer = new(false), schema(`{"type":"object","properties":{"n":{"type":"number"}}}`)
		b.graph.Input.Marks[0].Hidden = true
		b.reads("input.secret", "input.text")
		b.expect(value, both)
	})
}
