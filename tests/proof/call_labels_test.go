package proof

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// innerAgent makes the tool an agent, whose model follows a script and may call plain.
func (b *bench) innerAgent(script ...fakemodel.Model) {
	inner := spec.NewAgent("Help.")
	inner.Tools = []string{"plain"}
	inner.Model.Model = fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply { return script[r.Turn()](r) }).Spec()
	*b.tool = *spec.NewAgentTool("tool", "", openArgs, inner)
}

// awaitsEvent makes the tool wait an hour for the event "go", and take arguments.
func (b *bench) awaitsEvent() {
	*b.tool = *spec.NewEvent("tool", "go", nil, time.Hour)
	b.tool.Input = openArgs
}

// sleepsUntil makes the tool a sleep.
func (b *bench) sleepsUntil(until string) {
	*b.tool = *spec.NewSleep("tool")
	b.tool.Policy.Cap, b.step.Inputs = security.Private, map[string]spec.Arg{spec.SleepArgument: {From: selector(until)}}
}

func (b *bench) waitAnHour() {
	b.settle()
	b.Sleep(time.Hour)
}

func TestLabelsOfFacts(t *testing.T) {
	withFacts := func(t *testing.T) *bench {
		b := newBench(t)
		b.tool.Facts = map[string]spec.Selector{"limit": selector("input.secret")}
		return b
	}
	t.Run("in a result", func(t *testing.T) {
		b := withFacts(t)
		b.reads("input.text")
		b.expect(value, both)
	})
	t.Run("in a check's reason", func(t *testing.T) {
		b := withFacts(t)
		b.reads("input.text")
		b.tool.Check = answers(spec.Verdict{Answer: security.CheckDeny, Reason: "too much"})
		b.expect(reason, both)
	})
	t.Run("in the context that a peer is sent", func(t *testing.T) {
		b, sent := withFacts(t), wire.Labels{}
		b.edge.If = when(true, nil, "input.text")
		b.peer(&http.Client{Transport: transport(func(w http.ResponseWriter, r *http.Request, _ []byte) {
			_ = json.Unmarshal([]byte(r.Header.Get(wire.LabelsHeader)), &sent) // The request for a token has none.
			_, _ = w.Write([]byte(tokenResponse))
		})})
		if b.settle(); sent.Context != both {
			t.Errorf("the context was sent as %s", sent.Context)
		}
	})
}

func TestLabelsOfWhatIsWrongWithArguments(t *testing.T) {
	b := newBench(t)
	b.edge.If, b.step.Inputs = when(true, nil, "input.text"), map[string]spec.Arg{"c": {From: selector("input.list")}}
	b.expect(detail, both)
}

func TestAResultHasTheLabelOfTheCallsCountedBeforeIt(t *testing.T) {
	for name, set := range map[string]func(*bench){
		"a function": func(*bench) {},
		"an agent":   func(b *bench) { b.innerAgent(says("done")) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			set(b)
			first := b.graph.Nodes[0]
			b.tool.MaxCalls, first.Tool, first.Inputs = 2, "tool", map[string]spec.Arg{"a": {From: selector("input.secret")}}
			b.expect(value, private)
		})
	}
	t.Run("a question", func(t *testing.T) {
		b, ask := newBench(t), spec.NewAsk(time.Hour)
		ask.MaxCalls, b.graph.Tools[ask.Name] = 2, ask
		agent := b.agent(withVariable(calling(ask.Name), `{"question":"Is it [$]?"}`), calls(ask.Name, `{"question":"Sure?"}`), says("done"))
		agent.Tools, agent.Model.Cap = []string{"tool", ask.Name}, security.Public
		b.graph.Input.Marks, b.graph.Tools["plain"].Confidentiality = nil, new(security.Private)
		b.reads("first")
		var question string
		for range 2 {
			b.settle()
			question = b.Machine.Run.Waits[0].ID
			b.Answer(wire.Arrival{ID: question, Value: encode("yes")})
		}
		b.settle()
		second := slices.IndexFunc(b.tasks, func(task wire.Task) bool { return task.Call != nil && task.Call.ID == question })
		if got := b.results[second].Value.Label(); got != private {
			t.Errorf("the second answer is %s", got)
		}
	})
}

func TestAnEventHasTheLabelOfWhatDecidedToWaitForIt(t *testing.T) {
	b := newBench(t)
	b.awaitsEvent()
	b.edge.If = when(true, nil, "input.secret")
	b.settle()
	b.Event(wire.Arrival{Name: "go", Value: encode(1)})
	b.expect(value, both)
}

func TestLabelsOfASleep(t *testing.T) {
	t.Run("its output has that of its time", func(t *testing.T) {
		b := newBench(t)
		b.input.Value = json.RawMessage(`{"secret":"1s"}`)
		b.sleepsUntil("input.secret")
		b.waitAnHour()
		if b.settle(); b.Machine.Run.Output.Label() != private {
			t.Errorf("the output is %s", b.Machine.Run.Output.Label())
		}
	})
	t.Run("what follows a map has that of every item's time", func(t *testing.T) {
		b := newBench(t)
		b.input.Value = json.RawMessage(`{"plain":"p","times":["1s","2s"]}`)
		b.graph.Input.Marks = []spec.Mark{{Path: security.Path{"times", "0"}, Label: untrusted}, {Path: security.Path{"times", "1"}, Label: private}}
		b.sleepsUntil("item")
		b.step.Each = &spec.Each{List: selector("input.times"), Concurrency: 2}
		b.then(spec.Next, "input.plain")
		b.waitAnHour()
		b.expect(value, both)
	})
}

// A fixedRemote is an A2A agent that answers every message alike. A task that it leaves open then completes.
type fixedRemote struct {
	spec.Remote
	task spec.RemoteTask
	err  error
}

func (r fixedRemote) Send(context.Context, spec.RemoteMessage) (spec.RemoteTask, error) {
	return r.task, r.err
}

func (fixedRemote) Get(context.Context, string) (spec.RemoteTask, error) {
	return spec.RemoteTask{Output: encode(1)}, nil
}

func TestLabelsOfARemoteAgentsWords(t *testing.T) {
	origins := map[string]func(*bench){
		"an argument": func(b *bench) { b.reads("input.secret") },
		"its source":  func(b *bench) { b.tool.Confidentiality = new(security.Private) },
	}
	for name, agent := range map[string]fixedRemote{
		"why its task failed": {task: spec.RemoteTask{Failure: "failed", Detail: "no"}},
		"why it refused":      {err: &spec.RemoteError{Reason: "refused", Detail: "no", Untouched: true, Invalid: true}},
		"its task's id":       {task: spec.RemoteTask{ID: "1"}},
	} {
		for from, raise := range origins {
			t.Run(from+" to "+name, func(t *testing.T) {
				b := newBench(t)
				b.tool.Run, b.tool.Peer, b.tool.SourceIntegrity = nil, &spec.Peer{A2A: true, Remote: agent}, new(security.Trusted)
				raise(b)
				b.expect(func(r wire.Result) *wire.Handle {
					if r.Callee == nil {
						return detail(r)
					}
					return &wire.Handle{Value: must(b.env.Store.Resolve(t.Context(), b.Machine.Run.Key, wire.Handle{Ref: r.Callee.Task}))}
				}, both)
			})
		}
	}
}

func TestAScopeHasTheLabelOfAllItsValues(t *testing.T) {
	scope := wire.Scope{Values: map[string]wire.Handle{
		"a": wire.Absent(security.Source(untrusted, security.Hop{})), "b": wire.Absent(security.Source(private, security.Hop{})),
	}}
	if scope.Label() != both {
		t.Errorf("the scope is %s", scope.Label())
	}
}
