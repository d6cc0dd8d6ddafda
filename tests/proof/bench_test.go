package proof

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

var (
	low       = class{}.label()
	untrusted = class{untrusted: true}.label()
	private   = class{secrecy: 1}.label()
	both      = class{true, 1, unnamed}.label()

	benchStore = sync.OnceValue(func() *store.Store { return must(store.Open(context.Background(), store.Memory)) })
)

// A bench is a graph in which a test raises one label and looks for it in one
// place. The node first leads to the node step, whose tool takes anything. Of
// the input, the fields secret, nothing and list are private, and text is untrusted.
type bench struct {
	*testing.T
	*inproc.Run
	graph *spec.Graph
	step  *spec.Node
	tool  *spec.Tool
	edge  *spec.Edge
	input wire.Staged
	fork  *wire.Fork
	env   activities.Env

	tasks   []wire.Task
	results []wire.Result
}

func returns(data string, err error) func(context.Context, json.RawMessage) (json.RawMessage, error) {
	return func(context.Context, json.RawMessage) (json.RawMessage, error) { return json.RawMessage(data), err }
}

func newBench(t *testing.T) *bench {
	g, anything := spec.New("bench"), security.Policy{AcceptsUntrusted: true, Cap: security.UserIdentity}
	g.Security.DefaultIntegrity, g.Input.Integrity = security.Trusted, new(security.Trusted)
	g.Input.Marks = []spec.Mark{{Path: security.Path{"text"}, Label: untrusted}}
	for _, field := range []string{"secret", "nothing", "list"} {
		g.Input.Marks = append(g.Input.Marks, spec.Mark{Path: security.Path{field}, Label: private})
	}
	for _, name := range []string{"plain", "tool"} {
		g.Tools[name] = &spec.Tool{Name: name, Input: openArgs, Run: returns(`{"x":1}`, nil), Policy: anything}
	}
	g.Nodes, g.Edges = []*spec.Node{{Name: "first", Tool: "plain"}, {Name: "step", Tool: "tool"}}, []*spec.Edge{{From: "first", To: "step"}}
	return &bench{
		T: t, graph: g, step: g.Nodes[1], tool: g.Tools["tool"], edge: g.Edges[0], env: activities.Env{Graph: g, Store: benchStore()},
		input: wire.Staged{Value: json.RawMessage(`{"plain":"p","text":"t","secret":"s","nothing":null,"list":[]}`)},
	}
}

func when(holds bool, err error, reads ...string) *spec.Condition {
	c := &spec.Condition{Test: func(context.Context, []json.RawMessage) (bool, error) { return holds, err }}
	for _, read := range reads {
		c.Reads = append(c.Reads, selector(read))
	}
	return c
}

// reads gives step the selected values, as a and b.
func (b *bench) reads(selectors ...string) {
	b.step.Inputs = map[string]spec.Arg{}
	for i, s := range selectors {
		b.step.Inputs[[]string{"a", "b"}[i]] = spec.Arg{From: selector(s)}
	}
}

// then adds a node after step, whose output is the run's.
func (b *bench) then(kind spec.EdgeKind, reads string) {
	b.graph.Nodes = append(b.graph.Nodes, &spec.Node{Name: "last", Tool: "plain", Inputs: map[string]spec.Arg{"a": {From: selector(reads)}}})
	b.graph.Edges = append(b.graph.Edges, &spec.Edge{From: "step", To: "last", Kind: kind})
}

// agent makes step an agent whose model follows a script.
func (b *bench) agent(script ...fakemodel.Model) *spec.Agent {
	b.step.Tool, b.step.Agent = "", spec.NewAgent("Work.")
	b.step.Agent.Tools = []string{"tool"}
	b.step.Agent.Model.Model = fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply { return script[min(r.Turn(), len(script)-1)](r) }).Spec()
	b.reads("input.plain")
	return b.step.Agent
}

func says(content string) fakemodel.Model {
	return func(fakemodel.Request) fakemodel.Reply { return fakemodel.Reply{Content: content} }
}

func calls(name, args string) fakemodel.Model {
	return func(fakemodel.Request) fakemodel.Reply {
		return fakemodel.Reply{Calls: []fakemodel.Call{{Name: name, Arguments: args}}}
	}
}

// answering returns a client that gets a token when it asks for one, and otherwise the given response.
func answering(status int, body string) *http.Client {
	return &http.Client{Transport: transport(func(w http.ResponseWriter, r *http.Request, _ []byte) {
		if r.URL.Path == "/token" {
			_, _ = io.WriteString(w, tokenResponse)
			return
		}
		if status == http.StatusUnprocessableEntity {
			w.Header().Set("Content-Type", "application/problem+json")
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})}
}

// peer makes the tool another graph, reached through client.
func (b *bench) peer(client *http.Client) {
	b.tool.Run, b.tool.Peer = nil, &spec.Peer{Graph: "other", URL: "http://peer.invalid"}
	b.env.Tokens = token.NewSource(token.Credentials{AuthURL: "http://auth.invalid", ClientID: "bench", ClientSecret: "none", HTTPClient: client})
}

func (b *bench) start() {
	b.Helper()
	if err := b.graph.Build(); err != nil {
		b.Fatal(err)
	}
	staged := &store.Blob{Input: &b.input, Fork: b.fork}
	if b.input.Thread != nil {
		staged = &store.Blob{Message: &b.input}
	}
	row := must(store.NewRow(staged))
	b.Run = inproc.Start(b.env, encode(wire.Envelope{Ref: row.ID}))
	if err := b.env.Store.Record(b.Context(), store.Staging(b.Machine.Run.ID), nil, row); err != nil {
		b.Fatal(err)
	}
	b.Observe = func(task wire.Task, r wire.Result) { b.tasks, b.results = append(b.tasks, task), append(b.results, r) }
}

func (b *bench) settle() {
	b.Helper()
	if b.Run == nil {
		b.start()
	}
	if err := b.Settle(context.WithoutCancel(b.Context())); err != nil {
		b.Fatal(err)
	}
}

// watch starts the run, and shows see each task as it ends. A run that goes round in circles fails the test.
func (b *bench) watch(see func(wire.Task, wire.Result)) {
	b.start()
	record := b.Observe
	b.Observe = func(task wire.Task, r wire.Result) {
		if record(task, r); len(b.tasks) > 50 {
			b.Fatalf("the run does not end: %s", encode(task))
		}
		see(task, r)
	}
}

// countRuns counts how often the tool's code runs.
func (b *bench) countRuns() *int {
	n, run := 0, b.tool.Run
	b.tool.Run = func(ctx context.Context, args json.RawMessage) (json.RawMessage, error) {
		n++
		return run(ctx, args)
	}
	return &n
}

// count returns how many tasks of one kind have ended.
func (b *bench) count(is func(wire.Task) bool) (n int) {
	for _, task := range b.tasks {
		if is(task) {
			n++
		}
	}
	return n
}

// sawStale reports whether a cleared call went back to the gate, since its tool had changed.
func (b *bench) sawStale() bool {
	return slices.ContainsFunc(b.results, func(r wire.Result) bool { return r.Failure != nil && r.Failure.Kind == wire.Stale })
}

// last returns the label of the last value that pick finds in a task's result.
func (b *bench) last(pick func(wire.Result) *wire.Handle) security.Label {
	b.Helper()
	for i := range b.results {
		if h := pick(b.results[len(b.results)-1-i]); h != nil {
			return h.Label()
		}
	}
	b.Fatalf("no task gave the value to look at; the run is %s: %+v", b.Machine.Run.Status, b.Machine.Run.Failure)
	return low
}

func value(r wire.Result) *wire.Handle { return r.Value }

func detail(r wire.Result) *wire.Handle {
	if r.Failure == nil {
		return nil
	}
	return r.Failure.Detail
}

func reason(r wire.Result) *wire.Handle {
	if r.Prepared == nil {
		return nil
	}
	return r.Prepared.Reason
}

// expect runs the graph, and checks one label and that the run's covers it.
func (b *bench) expect(pick func(wire.Result) *wire.Handle, want security.Label) {
	b.Helper()
	b.settle()
	if got, run := b.last(pick), b.Machine.Run.Label; got != want || run.Join(got) != run {
		b.Errorf("the label is %s, want %s; the run's is %s", got, want, run)
	}
}
