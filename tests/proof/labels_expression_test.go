package proof

import (
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

// TestLabelsOfAnExpression has one read untrusted text and a secret, in each place where a selector goes.
func TestLabelsOfAnExpression(t *testing.T) {
	for place, put := range map[string]func(*bench, spec.Selector){
		"a tool's input": func(b *bench, s spec.Selector) { b.step.Inputs = map[string]spec.Arg{"a": {From: s}} },
		"an agent's input": func(b *bench, s spec.Selector) {
			b.agent(says("done")).AutoHide = new(false)
			b.step.Inputs["a"] = spec.Arg{From: s}
		},
		"bind":   func(b *bench, s spec.Selector) { b.tool.Binds = map[string]spec.Selector{"b": s} },
		"map":    func(b *bench, s spec.Selector) { b.step.Each = &spec.Each{List: s} },
		"output": func(b *bench, s spec.Selector) { b.graph.Output = s },
	} {
		for source, pick := range map[string]func(wire.Result) *wire.Handle{`true ? [] : [%s, %s]`: value, `[1][size(%s + %s)]`: detail} {
			t.Run(place+" is "+source, func(t *testing.T) {
				b := newBench(t)
				put(b, compute(source, selector("input.text"), selector("input.secret")))
				b.expect(pick, both)
			})
		}
	}
	t.Run("an error has the label of what decided that it ran", func(t *testing.T) {
		b := newBench(t)
		b.edge.If = when(true, nil, "input.secret")
		b.step.Inputs = map[string]spec.Arg{"a": {From: compute(`[1][size(%s)]`, selector("input.plain"))}}
		b.expect(detail, private)
	})
	t.Run("an error path has the label of the list that could not be made", func(t *testing.T) {
		b := newBench(t)
		b.step.Each = &spec.Each{List: compute(`[1][size(%s)]`, selector("input.secret"))}
		b.then(spec.OnError, "input.plain")
		b.expect(value, private)
	})
}
