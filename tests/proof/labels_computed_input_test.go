package proof

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
)

const harmlessExpression, failingExpression = `size(%s)`, `[1][size(%s)]`

// computesInputs gives step an expression over each of the selected values, as a and b.
func (b *bench) computesInputs(source string, selectors ...string) {
	b.reads(selectors...)
	for name, arg := range b.step.Inputs {
		b.step.Inputs[name] = spec.Arg{From: compute(source, arg.From)}
	}
}

func TestABindingsErrorHasTheLabelsOfTheArguments(t *testing.T) {
	b := newBench(t)
	b.reads("input.secret")
	b.tool.Binds = map[string]spec.Selector{"b": compute(failingExpression, selector("input.plain"))}
	b.expect(detail, private)
}

// With no bits, a model sees the label of a hidden expression, which so must not show whether it failed.
func TestAHiddenExpressionHasOneLabelHoweverItEnds(t *testing.T) {
	for origin, raise := range map[string]func(*bench){
		"control":               func(b *bench) { b.controlledBy(private); b.reads("input.plain") },
		"an earlier expression": func(b *bench) { b.computesInputs(harmlessExpression, "input.secret") },
	} {
		for end, source := range map[string]string{"result": harmlessExpression, "error": failingExpression} {
			t.Run(origin+" to its "+end, func(t *testing.T) {
				b, shown := newBench(t), ""
				b.graph.Security.OutcomeBits = 0
				b.agent(keepsLastMessage(&shown))
				raise(b)
				b.step.Inputs["b"] = spec.Arg{From: compute(source, selector("input.text"))}
				if b.settle(); !strings.Contains(shown, `"label":"`+both.String()+`"`) {
					t.Errorf("the model was shown %q", shown)
				}
			})
		}
	}
}
