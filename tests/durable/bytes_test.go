package durable_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security/guard"
	"github.com/weir/weir/worker"
)

var unscanned = graph.Scanning(guard.Off)

// finds is a model that says whether it was shown some text.
func finds(text string) *spec.Model {
	return fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		return says(fmt.Sprint(strings.Contains(r.Messages[len(r.Messages)-1].Content, text)))
	}).Spec()
}

func TestLargeLiteralsStayOutOfHistory(t *testing.T) {
	t.Parallel()
	for items, size := range map[int]int{100: 50 << 10, 1: 3 << 20} {
		text := page(0, size)
		g := build("g", graph.Agent("agent", "Read.", graph.Literal("rules", text), graph.Each("input.items", 100)), unscanned)
		run := onServer(t, worker.Config{Model: finds(page(0, 1000))}, g, input{Items: upTo(items)})
		r := run.want(wire.Completed)
		equal(t, "agents that read it", strings.Count(string(r.Output), "true"), items)
		if total := run.measure(r); total > 1<<20 {
			t.Errorf("history holds %d bytes", total)
		}
	}
}

// Each value is small enough for history, and each of the agents' first turns holds sixty.
func TestManyLargeTasksAtOnce(t *testing.T) {
	t.Parallel()
	const items = 100
	fetch := graph.Tool("fetch", "Fetches.", func(_ context.Context, a args) (string, error) { return page(a.N, 900), nil }, trusted, graph.Fast())
	o, inputs := options{graph.Step("first", fetch), unscanned}, []graph.AgentOption{graph.Each("input.items", items)}
	for i := range 60 {
		name := fmt.Sprint("page", i)
		o = append(o, graph.Step(name, fetch, graph.Literal("n", i)), graph.Sequence("first", name, "agent"))
		inputs = append(inputs, graph.With(name, name))
	}
	run := onServer(t, worker.Config{Model: finds(page(59, 900))}, build("g", append(o, graph.Agent("agent", "Read.", inputs...))...), input{Items: upTo(items)})
	r := run.want(wire.Completed)
	equal(t, "agents that read the last page", strings.Count(string(r.Output), "true"), items)
	run.measure(r)
}

// ballast is so many skipped nodes behind source, each of which adds over a KiB to the run's shape.
func ballast(nodes int) (o options) {
	never := graph.Tool("never", "Never runs.", func(context.Context, input) (int, error) { return 0, nil })
	for i := range nodes {
		name := fmt.Sprint("ballast", i)
		o = append(o, graph.Step(name, never, graph.Literal("items", upTo(275))), graph.OnError("source", name))
	}
	return o
}

func TestAShapeLargerThanAPayload(t *testing.T) {
	t.Parallel()
	w := new(world)
	g := build("g", append(ballast(2000), w.step("source", "input.n", nil), graph.Output("source"))...)
	run := onServer(t, worker.Config{}, g, input{})
	r := run.want(wire.Completed)
	equal(t, "output", string(r.Output), "1")
	run.measure(r)
}

// A condition writes no step, so only the bytes of the results end the workflow task.
func TestLocalStepsAloneCannotFillAWorkflowTask(t *testing.T) {
	t.Parallel()
	w := new(world)
	o := options{w.step("source", "input.n", nil), graph.Output("source")}
	for i := range 1500 {
		name := fmt.Sprint("n", i)
		o = append(o, graph.Step(name, w.tool(name, nil)), graph.Edge("source", name, below("source", 0)))
	}
	run := onServer(t, worker.Config{}, build("g", o...), input{})
	run.want(wire.Completed)
	server, _ := testenv.Temporal(t)
	timers := strings.Count(testenv.HistoryText(t, server, run.id), "EVENT_TYPE_TIMER_FIRED")
	if timers == 0 {
		t.Error("the run never paused to end a workflow task")
	}
}

func TestTheLimitOnATurnsResults(t *testing.T) {
	t.Parallel()
	const half = spec.MaxTurnBytes / 2
	end := func(returns graph.ToolOption, sizes ...int) wire.Run {
		fetch := graph.Tool("fetch", "Fetches.", func(_ context.Context, a args) (string, error) { return strings.Repeat("x", a.N-len(`""`)), nil }, returns, graph.Fast())
		model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
			if r.Turn() == 0 {
				return calls("fetch", sizes...)
			}
			return says(r.Variables()[0])
		})
		g := build("g", graph.Agent("agent", "Fetch.", fetch), unscanned)
		return inMemory(t, memoryStore(t), g, model.Spec(), input{}, false, 0).await(wire.Failed)
	}
	shown := end(trusted, half, half, 2)
	if shown.Failure == nil || shown.Failure.Kind != wire.Limit {
		t.Fatalf("the run is %s: %+v", shown.Status, shown.Failure)
	}
	equal(t, "failure", shown.Failure.Message, "the results of one turn of agent are over the limit of 64 MiB")

	// A hidden result over its share does not fail the agent, which would show its size.
	hidden := end(untrusted, spec.MaxTurnBytes/16+1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2)
	if hidden.Output == nil {
		t.Fatalf("the run is %s: %+v", hidden.Status, hidden.Failure)
	}
	contains(t, hidden.Output.Value.String(), "over its share of the 64 MiB")
}
