package store

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

func TestAStepsValuesAreContentAndItsTokensAreNot(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx, run := open(t, location), t.Context(), record("key", "id", wire.Completed, 1)
		values := wire.Values{Result: &wire.Handle{Value: security.Text("a result", security.Taint{})}}
		charged := wire.Step{Seq: 2, Tokens: wire.Tokens{Input: 7}}
		ok(t, s.Record(ctx, run.Key, &wire.Journal{Run: run, Steps: []wire.Step{{Seq: 1, Values: values}, charged}}))
		equal(t, "the steps", must(s.Steps(ctx, run.Key, 0)), []wire.Step{{Seq: 1}, charged})
		equal(t, "the result", must(must(s.Content(ctx, run.Key)).Get(ValuesRow(1))).Values.Result.Value.String(), "a result")

		ok(t, s.Forget(ctx, []wire.Run{*run}))
		equal(t, "the content", must(s.Content(ctx, run.Key)), Content{})
		tokens := func(graph string, since time.Time) (n int) {
			ok(t, s.EachChargedStep(ctx, graph, since, func(step wire.Step) { n += step.Tokens.Input }))
			return n
		}
		equal(t, "the tokens", []int{tokens("", time.Time{}), tokens(run.Graph, run.Started), tokens("other", time.Time{}), tokens("", run.Started.Add(time.Second))}, []int{7, 7, 0, 0})
	})
}
