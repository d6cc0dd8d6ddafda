package proof

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// givesLabel declares the label of the tool's results.
func (b *bench) givesLabel(l security.Label) {
	b.tool.SourceIntegrity, b.tool.Confidentiality = new(l.Integrity()), new(l.Confidentiality())
}

// outcomesSent returns the outcomes of calls that were handed to turns, in order.
func (b *bench) outcomesSent() (all []wire.Outcome) {
	for _, task := range b.tasks {
		if task.Turn != nil {
			all = append(all, task.Turn.Outcomes...)
		}
	}
	return all
}

func (b *bench) expectTold(secretBits int, want ...bool) {
	b.Helper()
	b.settle()
	var told []bool
	for _, o := range b.outcomesSent() {
		told = append(told, o.Told)
	}
	if run := b.Machine.Run; !slices.Equal(told, want) || run.SecretBits != secretBits || run.Status != wire.Completed {
		b.Errorf("told %v, want %v; %d bits about secrets are spent, want %d; the run is %s", told, want, run.SecretBits, secretBits, run.Status)
	}
}

// TestWhatAModelsOneBitIsSpentOn has a model that may see only trusted, public data.
func TestWhatAModelsOneBitIsSpentOn(t *testing.T) {
	once, done := calls("tool", "{}"), says("done")
	oneBit := func(t *testing.T, results security.Label, script ...fakemodel.Model) (*bench, *spec.Agent) {
		b := newBench(t)
		agent := b.agent(script...)
		b.graph.Security.OutcomeBits, agent.Model.Cap, agent.Tools = 1, security.Public, []string{"plain", "tool"}
		b.givesLabel(results)
		return b, agent
	}
	twice := func(b *bench) {
		b.input.Value, b.step.Each = json.RawMessage(`{"items":[1,2]}`), &spec.Each{List: selector("input.items"), Concurrency: 1}
	}

	t.Run("each conversation has one about untrusted data", func(t *testing.T) {
		b, _ := oneBit(t, untrusted, once, once, done)
		twice(b)
		b.expectTold(0, true, false, true, false)
	})
	t.Run("the whole run has one about secrets", func(t *testing.T) {
		b, _ := oneBit(t, private, once, done)
		twice(b)
		b.expectTold(1, true, false)
	})
	t.Run("an outcome that it may see costs nothing", func(t *testing.T) {
		b, _ := oneBit(t, untrusted, calls("plain", "{}"), once, done)
		b.expectTold(0, false, true)
	})
	t.Run("inspecting costs nothing", func(t *testing.T) {
		b, _ := oneBit(t, untrusted, withVariable(calling(spec.InspectTool), `{"variable_id":"$"}`), once, done)
		b.reads("input.secret")
		b.expectTold(0, false, true)
	})
	t.Run("a turn that is tried again pays once", func(t *testing.T) {
		b, agent := oneBit(t, private, once, done)
		model, requests := agent.Model.Model.HTTPClient.Transport, 0
		agent.Model.Model.HTTPClient = &http.Client{Transport: flakyProvider(func(r *http.Request) (*http.Response, error) {
			if requests++; requests == 2 {
				return answering(http.StatusServiceUnavailable, "{}").Transport.RoundTrip(r)
			}
			return model.RoundTrip(r)
		})}
		b.expectTold(1, true, true)
	})
	t.Run("an agent that is a step's tool has its own", func(t *testing.T) {
		b, agent := oneBit(t, untrusted, once, once, done)
		b.graph.Tools["inner"], b.step.Tool, b.step.Agent = spec.NewAgentTool("inner", "", openArgs, agent), "inner", nil
		b.expectTold(0, true, false)
	})
	t.Run("a typed answer pays for any secret in it", func(t *testing.T) {
		b, agent := oneBit(t, low, func(r fakemodel.Request) fakemodel.Reply {
			return fakemodel.Reply{Content: string(encode(map[string]string{"a": r.Variables()[0], "b": r.Variables()[1]}))}
		})
		agent.Answer = openArgs
		b.reads("input.secret", "input.text")
		b.expectTold(1)
	})
}

type flakyProvider func(*http.Request) (*http.Response, error)

func (f flakyProvider) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// controlOfLast returns the control of the node that [bench.then] added.
func (b *bench) controlOfLast() security.Label {
	b.Helper()
	i := slices.IndexFunc(b.tasks, func(task wire.Task) bool { return task.Node == "last" })
	if i < 0 {
		b.Fatalf("the last node did not run; the run is %s: %+v", b.Machine.Run.Status, b.Machine.Run.Failure)
	}
	return b.tasks[i].Label.Label()
}

// controlledBy gives step the control l.
func (b *bench) controlledBy(l security.Label) {
	reads := map[security.Label]string{low: "input.plain", untrusted: "input.text", private: "input.secret"}
	b.edge.If = when(true, nil, reads[l])
}

func TestWhatAnErrorPathCosts(t *testing.T) {
	failsAs := func(l security.Label) func(*bench) {
		return func(b *bench) { b.givesLabel(l); b.tool.Run = returns("not JSON", nil) }
	}
	for name, c := range map[string]struct {
		bits       int
		control    security.Label
		set        func(*bench)
		want       security.Label
		secretBits int
	}{
		"a trusted outcome needs no bit":            {0, low, failsAs(low), low, 0},
		"a public outcome needs no bit":             {1, low, failsAs(low), low, 0},
		"a secret that control has needs no bit":    {1, private, failsAs(private), private, 0},
		"a secret costs a bit":                      {1, low, failsAs(private), low, 1},
		"with none, untrusted data adds to control": {0, private, failsAs(untrusted), both, 0},
		"with none, a secret adds to control":       {0, untrusted, failsAs(private), both, 0},
		"a skipped node needs no bit": {1, private, func(b *bench) {
			b.edge.If = when(false, nil, "input.secret")
			b.graph.Edges = append(b.graph.Edges, &spec.Edge{From: "first", To: "last"})
		}, private, 0},
		"a hidden expression could have failed its agent": {1, low, func(b *bench) {
			b.agent(says(injection)).Model.Cap = security.Public
			b.computesInputs(harmlessExpression, "input.secret", "input.plain")
		}, low, 1},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.graph.Security.OutcomeBits = c.bits
			b.controlledBy(c.control)
			b.then(spec.OnError, "input.plain")
			c.set(b)
			b.settle()
			if got, spent := b.controlOfLast(), b.Machine.Run.SecretBits; got != c.want || spent != c.secretBits {
				t.Errorf("control is %s, want %s; %d bits about secrets are spent, want %d", got, c.want, spent, c.secretBits)
			}
		})
	}
}

// TestAMapStopsAtAFailureOnlyIfThatMayShow has three items, each of which fails.
func TestAMapStopsAtAFailureOnlyIfThatMayShow(t *testing.T) {
	threeItems := func(t *testing.T, bits int) *bench {
		b := newBench(t)
		b.input.Value = json.RawMessage(`{"items":[1,2,3],"secret":"s","text":"t"}`)
		b.graph.Security.OutcomeBits, b.step.Each = bits, &spec.Each{List: selector("input.items"), Concurrency: 1}
		return b
	}
	for name, c := range map[string]struct {
		bits             int
		control, outcome security.Label
		caught           bool
		runs             int
	}{
		"nothing is hidden":           {0, low, low, true, 1},
		"untrusted, with a bit":       {1, low, untrusted, true, 1},
		"untrusted, with none":        {0, low, untrusted, true, 3},
		"untrusted, as control is":    {0, untrusted, untrusted, true, 1},
		"secret, with a bit":          {1, low, private, true, 1},
		"secret, with none":           {0, low, private, true, 3},
		"secret, as control is":       {0, private, private, true, 1},
		"no error path could tell it": {0, low, both, false, 1},
	} {
		t.Run(name, func(t *testing.T) {
			b := threeItems(t, c.bits)
			b.controlledBy(c.control)
			b.givesLabel(c.outcome)
			if b.tool.Run = returns("not JSON", nil); c.caught {
				b.then(spec.OnError, "input.plain")
			}
			ran := b.countRuns()
			if b.settle(); *ran != c.runs {
				t.Errorf("%d items ran, want %d", *ran, c.runs)
			}
		})
	}

	t.Run("a run of the first release always stops", func(t *testing.T) {
		b := threeItems(t, 0)
		b.agent(says(injection))
		b.reads("input.secret")
		b.then(spec.OnError, "input.plain")
		b.watch(func(task wire.Task, _ wire.Result) {
			if task.Turn != nil {
				b.Machine.Run.Engine = 0
			}
		})
		b.settle()
		if n := b.count(func(task wire.Task) bool { return task.Turn != nil }); n != 1 {
			t.Errorf("%d items ran, want 1", n)
		}
	})
	t.Run("a failure is below a control that another item's sleep has raised", func(t *testing.T) {
		b := threeItems(t, 0)
		b.input.Value = json.RawMessage(`{"items":["2000-01-01T00:00:00Z","never","never","never"]}`)
		b.graph.Input.Marks = []spec.Mark{{Path: security.Path{"items", "0"}, Label: untrusted}}
		sleep := spec.NewSleep("tool")
		sleep.Policy.AcceptsUntrusted = true
		b.graph.Tools["tool"], b.step.Each.Concurrency = sleep, 2
		b.step.Inputs = map[string]spec.Arg{spec.SleepArgument: {From: selector(spec.ItemRoot)}}
		b.then(spec.OnError, "input.plain")
		b.start()
		b.Pick = func(n int) int {
			if last := len(b.tasks) - 1; last >= 0 && prepares(b.tasks[last]) && b.results[last].Failure == nil {
				return n - 1 // The first item's sleep ends before the second item fails.
			}
			return 0
		}
		if b.settle(); b.count(prepares) != 3 || b.controlOfLast() != untrusted {
			t.Errorf("%d items began, want 3; control is %s", b.count(prepares), b.controlOfLast())
		}
	})
}

func TestLabelsOfAnOutcome(t *testing.T) {
	denies := spec.Verdict{Answer: security.CheckDeny, Reason: "no"}
	lastOutcome := func(b *bench) security.Label {
		b.settle()
		all := b.outcomesSent()
		if len(all) == 0 {
			b.Fatalf("no call ended; the run is %s: %+v", b.Machine.Run.Status, b.Machine.Run.Failure)
		}
		return all[len(all)-1].Label.Label()
	}
	for name, set := range map[string]func(*bench){
		"the context": func(b *bench) { b.reads("input.secret") },
		"what a vouched error may quote": func(b *bench) {
			b.tool.Marks = []spec.Mark{{Path: security.Path{"x"}, Label: private}}
			b.tool.Run = returns("", &spec.PermanentError{Err: &spec.VouchedError{Err: errTool}})
		},
		"an earlier call that counts, beside a trusted reason": func(b *bench) {
			b.graph.Nodes[0].Tool, b.graph.Nodes[0].Inputs = "tool", map[string]spec.Arg{"a": {From: selector("input.secret")}}
			delete(b.graph.Tools, "plain")
			b.tool.MaxCalls, b.tool.Check = 2, answers(allow, denies)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.agent(calls("tool", "{}"), says("done"))
			set(b)
			if got := lastOutcome(b); got != private {
				t.Errorf("the outcome is %s, want %s", got, private)
			}
		})
	}

	t.Run("a fork's context, beside the trusted reason that it reuses", func(t *testing.T) {
		original, fork := newBench(t), newBench(t)
		for b, control := range map[*bench]security.Label{original: low, fork: untrusted} {
			b.agent(calls("tool", "{}"), says("done"))
			b.controlledBy(control)
			b.tool.Check = answers(denies)
		}
		original.settle()
		fork.fork = &wire.Fork{Key: original.Machine.Run.Key, ID: original.Machine.Run.ID, Step: original.Steps + 1}
		fork.tool.Check.Run = func(context.Context, json.RawMessage) (spec.Verdict, error) {
			t.Error("the call was not reused")
			return denies, nil
		}
		if got := lastOutcome(fork); got != untrusted {
			t.Errorf("the outcome is %s, want %s", got, untrusted)
		}
	})
}
