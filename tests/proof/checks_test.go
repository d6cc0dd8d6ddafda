package proof

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

// answers returns a check that gives each verdict in turn, and then the last for ever.
func answers(verdicts ...spec.Verdict) *spec.Check {
	n := -1
	return &spec.Check{Run: func(context.Context, json.RawMessage) (spec.Verdict, error) {
		n++
		return verdicts[min(n, len(verdicts)-1)], nil
	}}
}

// callsAtOnce is a turn that calls each of the tools.
func callsAtOnce(tools ...string) fakemodel.Model {
	return func(fakemodel.Request) (reply fakemodel.Reply) {
		for _, name := range tools {
			reply.Calls = append(reply.Calls, fakemodel.Call{Name: name, Arguments: "{}"})
		}
		return reply
	}
}

var allow = spec.Verdict{Answer: security.CheckAllow}

func prepares(task wire.Task) bool { return task.Prepare != nil && task.Prepare.Tool == "tool" }

func TestAYesLastsWhileTheQuestionAndTheCallStayTheSame(t *testing.T) {
	abstain, ask := spec.Verdict{Answer: security.CheckAbstain}, spec.Verdict{Answer: security.CheckAsk}
	for name, c := range map[string]struct {
		before, after spec.Verdict
		bound         string
		runs          int
	}{
		"the check still has no opinion": {abstain, abstain, "input.plain", 1},
		"it still asks":                  {ask, ask, "input.plain", 1},
		"it asks only now":               {abstain, ask, "input.plain", 0},
		"it asks about another call":     {ask, ask, "input.other", 0},
	} {
		t.Run(name, func(t *testing.T) {
			h := hold(t, func(b *bench) {
				b.input.Value = json.RawMessage(`{"text":"t","plain":"1","other":"2"}`)
				b.tool.Check, b.tool.Binds = answers(c.before, c.after), map[string]spec.Selector{"b": selector("input.plain")}
			})
			h.tool.Binds["b"] = selector(c.bound)
			h.say(true, "")
			h.expect(c.runs, 1-c.runs)
		})
	}
}

func TestAReasonIsKeptOnlyIfSomebodyWillReadIt(t *testing.T) {
	for _, verdict := range []spec.Verdict{{Answer: security.CheckAllow, Reason: "fine"}, {Answer: security.CheckDeny}} {
		b := newBench(t)
		b.tool.Check = answers(verdict)
		if b.settle(); b.count(prepares) != 1 || slices.ContainsFunc(b.results, func(r wire.Result) bool { return reason(r) != nil }) {
			t.Errorf("%+v was not given once, or left a reason", verdict)
		}
	}
}

func TestACheckWaitsForTheAuthService(t *testing.T) {
	b, outage := newBench(t), token.ErrUnavailable
	b.tool.Check = &spec.Check{Run: func(context.Context, json.RawMessage) (_ spec.Verdict, err error) {
		err, outage = outage, nil
		return allow, err
	}}
	ran := b.countRuns()
	if b.settle(); *ran != 1 {
		t.Errorf("it ran %d times", *ran)
	}
}

func TestAReasonHasTheLabelOfEveryCallThatItsCheckRead(t *testing.T) {
	for _, reads := range [][3]string{{"input.text", "input.secret", "input.plain"}, {"input.plain", "input.text", "input.secret"}} {
		b := newBench(t)
		b.graph.Nodes = append(b.graph.Nodes, &spec.Node{Name: "last"})
		b.graph.Edges = append(b.graph.Edges, &spec.Edge{From: "step", To: "last"})
		for i, n := range b.graph.Nodes {
			n.Tool, n.Inputs = "tool", map[string]spec.Arg{"a": {From: selector(reads[i])}}
		}
		delete(b.graph.Tools, "plain")
		b.tool.ReadsCalls, b.tool.Check = true, answers(allow, allow, spec.Verdict{Answer: security.CheckDeny, Reason: "too many"})
		b.expect(reason, both)
	}
}

func TestACallThatIsJudgedAgainCountsOnce(t *testing.T) {
	for _, limit := range []int{1, 2} {
		b := newBench(t)
		b.agent(calls("tool", "{}"), calls("tool", "{}"), calls("tool", "{}"), says("done"))
		var earlier []int
		b.tool.MaxCalls, b.tool.ReadsCalls = limit, true
		b.tool.Check = &spec.Check{Run: func(ctx context.Context, _ json.RawMessage) (spec.Verdict, error) {
			earlier = append(earlier, len(spec.InvocationOf(ctx).Earlier))
			return allow, nil
		}}
		ran := b.countRuns()
		b.watch(func(task wire.Task, _ wire.Result) {
			if prepares(task) {
				b.tool.Version = "deployed between the gate and the call"
			}
		})
		if b.settle(); *ran != limit || !b.sawStale() || !slices.Equal(earlier, []int{0, 0, 1, limit}) {
			t.Errorf("with a limit of %d it ran %d times, and its check saw %v earlier calls", limit, *ran, earlier)
		}
	}
}

func TestALimitOutlastsADeployThatStopsItsCheckReadingCalls(t *testing.T) {
	b := newBench(t)
	b.agent(calls("tool", "{}"), callsAtOnce("tool", "tool"), says("done"))
	b.tool.MaxCalls, b.tool.ReadsCalls, b.tool.Check = 2, true, answers(allow)
	ran := b.countRuns()
	b.watch(func(wire.Task, wire.Result) { b.tool.ReadsCalls = *ran == 0 })
	if b.settle(); *ran != 2 {
		t.Errorf("it ran %d times", *ran)
	}
}

func TestChecksThatReadCallsTakeTurns(t *testing.T) {
	const n = 8
	b := newBench(t)
	b.agent(callsAtOnce(slices.Repeat([]string{"tool"}, n)...), says("done"))
	b.tool.ReadsCalls, b.tool.Check = true, answers(allow)
	ran := b.countRuns()
	if b.settle(); *ran != n || b.count(prepares) > 2*n {
		t.Errorf("%d calls ran, after %d checks", *ran, b.count(prepares))
	}
}

func TestNoOtherCallWaitsItsTurnToBeChecked(t *testing.T) {
	for beside, readsCalls := range map[string]bool{"tool": false, "plain": true} {
		b := newBench(t)
		b.agent(calls("tool", "{}"), callsAtOnce(beside, "tool"), says("done")).Tools = []string{"tool", "plain"}
		b.tool.MaxCalls, b.tool.ReadsCalls, b.tool.Check = 3, readsCalls, answers(allow)
		b.start()
		b.Pick = func(n int) int { return n - 1 }
		b.settle()
		var order []int
		for _, task := range b.tasks {
			if task.Prepare != nil && task.Node == "step" {
				order = append(order, task.Prepare.Index)
			}
		}
		if !slices.Equal(order, []int{0, 1, 0}) {
			t.Errorf("beside %s, the calls were checked in the order %v, so the last was not begun with the first", beside, order)
		}
	}
}
