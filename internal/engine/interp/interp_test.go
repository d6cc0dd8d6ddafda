package interp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type input struct {
	Items []int `json:"items,omitempty"`
}

type args struct {
	N int `json:"n,omitempty"`
}

var (
	trusted    = graph.Returns(security.Trusted, security.Public)
	errSoldOut = graph.Permanent(graph.Vouch(errors.New("sold out")))
)

func newStore(t *testing.T) *store.Store {
	s := must(store.Open(t.Context(), store.Memory))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func build(options ...graph.Option) *spec.Graph {
	return spec.Of(must(graph.New[input, json.RawMessage]("g", append(options, graph.Input(security.Trusted))...)))
}

// start returns a run over so many items, whose tasks finish in an order that
// the seed picks. Odd seeds have checkpoints.
func start(env activities.Env, items int, seed uint64) *inproc.Run {
	var in input
	for i := range items {
		in.Items = append(in.Items, i)
	}
	r := inproc.Start(env, must(json.Marshal(in)))
	r.Pick, r.Checkpoints = rand.New(rand.NewPCG(seed, 0)).IntN, seed%2 == 1
	return r
}

func settle(t *testing.T, r *inproc.Run) wire.Run {
	t.Helper()
	if err := r.Settle(t.Context()); err != nil {
		t.Fatal(err)
	}
	return r.Run
}

// A ledger lists the calls that had their effect, and those that were undone, by their keys.
type ledger struct{ done, undone []string }

func (l *ledger) tool(name string, options ...graph.ToolOption) *graph.ToolDef {
	return graph.Tool(name, "Adds one.", func(ctx context.Context, a args) (int, error) {
		l.done = append(l.done, graph.CallID(ctx))
		return a.N + 1, nil
	}, append(options, trusted, graph.Compensate(func(ctx context.Context, _ args, _ int) error {
		l.undone = append(l.undone, graph.CallID(ctx))
		return nil
	}))...)
}

func (l *ledger) allUndoneInReverse() bool {
	done := slices.Clone(l.done)
	slices.Reverse(done)
	return slices.Equal(done, l.undone)
}

// everything is a graph with parallel branches, a map, an agent, a condition and a loop.
func everything(s *store.Store, tool *graph.ToolDef) activities.Env {
	model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if r.Turn() > 0 {
			return fakemodel.Reply{Content: "done"}
		}
		return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "t", Arguments: "{}"}, {Name: "t", Arguments: "{}"}}}
	})
	return activities.Env{Store: s, Model: model.Spec(), Graph: build(
		graph.Step("first", tool), graph.Step("map", tool, graph.Each("input.items", 2)), graph.Agent("agent", "Call twice.", tool),
		graph.Step("loop", tool, graph.With("n", "loop")), graph.Step("last", tool),
		graph.Sequence("first", "map", "last"), graph.Sequence("first", "agent", "last"), graph.Sequence("first", "loop", "last"),
		graph.Loop("loop", "loop", 5, graph.If("loop", func(n int) bool { return n < 2 })),
	)}
}

func TestACancelAtAnyStepUndoesAllThatWasDone(t *testing.T) {
	s := newStore(t)
	for seed := range uint64(6) {
		for at := 0; ; at++ {
			l := new(ledger)
			r := start(everything(s, l.tool("t")), 3, seed)
			tasks, callsBefore := 0, 0
			step := func() {
				if tasks++; tasks == at+1 {
					r.Cancel()
					callsBefore = r.Audits
				}
			}
			step()
			r.Observe = func(wire.Task, wire.Result) { step() }
			run := settle(t, r)
			if run.Status == wire.Completed {
				if at < 25 || len(l.done) != 9 || len(l.undone) > 0 {
					t.Fatalf("seed %d: completed after a cancel at task %d, with %+v", seed, at, l)
				}
				break
			}
			if run.Status != wire.Cancelled || !l.allUndoneInReverse() || len(l.done) > callsBefore {
				t.Fatalf("seed %d, cancel at task %d, after %d calls were allowed: %s with %+v", seed, at, callsBefore, run.Status, l)
			}
		}
	}
}

func TestRecordsAreStoredBeforeTheirEffectAndBeforeTheEnd(t *testing.T) {
	s := newStore(t)
	for seed := range uint64(20) {
		var r *inproc.Run
		tool := graph.Tool("t", "Reads the log.", func(ctx context.Context, a args) (int, error) {
			mine := func(row store.Keyed[wire.Audit]) bool { return row.Doc.Call == graph.CallID(ctx) }
			if !slices.ContainsFunc(must(s.Audit(ctx, r.Run.Key, time.Time{})), mine) {
				t.Errorf("seed %d: a tool ran before its audit record was stored", seed)
			}
			return a.N + 1, nil
		}, trusted)
		r = start(everything(s, tool), 3, seed)
		settle(t, r)

		// So many skipped nodes have their steps written by a task of their own.
		options := []graph.Option{graph.Step("first", tool)}
		for i := range 250 {
			name := fmt.Sprint("skipped", i)
			options = append(options, graph.Step(name, tool), graph.OnError("first", name))
		}
		r = start(activities.Env{Store: s, Graph: build(options...)}, 0, 2*seed)
		r.Observe = func(task wire.Task, _ wire.Result) {
			run, _ := s.RunByKey(t.Context(), task.RunKey)
			if stored := len(must(s.Steps(t.Context(), task.RunKey, 0))); run.Status.Closed() && stored != r.Steps {
				t.Errorf("seed %d: the run is %s with %d of %d steps stored", seed, run.Status, stored, r.Steps)
			}
		}
		if run := settle(t, r); run.Status != wire.Completed {
			t.Fatalf("seed %d: %+v", seed, run)
		}
	}
}

// The oracle is the rule as users read it: a node runs once if it has no
// incoming edge, or if any was taken.
func TestRandomGraphsRunEachNodeAsTheRulesSay(t *testing.T) {
	s := newStore(t)
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		size := 2 + random.IntN(10)
		runs, fails, taken := make([]int, size), make([]bool, size), make([]bool, size)
		tool := graph.Tool("t", "Counts.", func(_ context.Context, a args) (int, error) {
			if runs[a.N]++; fails[a.N] {
				return 0, errSoldOut
			}
			return a.N, nil
		}, trusted)
		name := func(i int) string { return fmt.Sprint("n", i) }
		taken[0] = true
		var options []graph.Option
		for to := range size {
			options = append(options, graph.Step(name(to), tool, graph.Literal("n", to)))
			for _, from := range random.Perm(to)[:min(to, 1+random.IntN(3))] {
				switch kind := random.IntN(6); {
				case kind == 0:
					options = append(options, graph.OnError(name(from), name(to)))
					taken[to] = taken[to] || taken[from] && fails[from]
				case kind <= 2:
					options = append(options, graph.Edge(name(from), name(to), graph.If(name(from), func(int) bool { return kind == 1 })))
					taken[to] = taken[to] || taken[from] && !fails[from] && kind == 1
				default:
					options = append(options, graph.Edge(name(from), name(to)))
					taken[to] = taken[to] || taken[from] && !fails[from]
				}
			}
			if fails[to] = random.IntN(5) == 0; fails[to] {
				options = append(options, graph.Agent("handler"+name(to), "Apologise."), graph.OnError(name(to), "handler"+name(to)))
			}
		}
		model := fakemodel.Model(func(fakemodel.Request) fakemodel.Reply { return fakemodel.Reply{Content: "Sorry."} })
		run := settle(t, start(activities.Env{Store: s, Model: model.Spec(), Graph: build(options...)}, 0, seed))
		for i := range size {
			if run.Status != wire.Completed || runs[i] > 1 || (runs[i] == 1) != taken[i] {
				t.Fatalf("seed %d: %s; the nodes ran %v times, and should have run: %v", seed, run.Status, runs, taken)
			}
		}
	}
}

func TestALongMapKeepsTheStateSmallAndIsUndoneInReverse(t *testing.T) {
	const items = 1050
	l := new(ledger)
	var got []int
	last := graph.Tool("last", "Fails.", func(_ context.Context, in input) (int, error) { got = in.Items; return 0, errSoldOut }, trusted)
	g := build(graph.Step("map", l.tool("t"), graph.With("n", "item"), graph.Each("input.items", 16)),
		graph.Step("last", last, graph.With("items", "map")), graph.Edge("map", "last"))
	r, largest := start(activities.Env{Store: newStore(t), Graph: g}, items, 2), 0
	r.Observe = func(wire.Task, wire.Result) { largest = max(largest, len(r.Undo)) }
	if run := settle(t, r); run.Status != wire.Failed || len(l.done) != items || !l.allUndoneInReverse() {
		t.Errorf("%s, with %d calls and %d compensations", run.Status, len(l.done), len(l.undone))
	}
	if len(got) != items || !slices.IsSorted(got) {
		t.Errorf("the next node got %d outputs, or not in order", len(got))
	}
	if largest > items/2 {
		t.Errorf("the state held %d calls to compensate", largest)
	}
}

func TestWhatIsPastALimitFailsAndNamesIt(t *testing.T) {
	s, l := newStore(t), new(ledger)
	nested := func(levels int) *spec.Graph {
		return build(graph.Step("a", graph.Tool("deep", "Nests.", func(context.Context, args) (json.RawMessage, error) {
			return json.RawMessage(strings.Repeat("[", levels) + strings.Repeat("]", levels)), nil
		})))
	}
	mapped := build(graph.Step("a", l.tool("t"), graph.Each("input.items", 1)))
	if run := settle(t, start(activities.Env{Store: s, Graph: nested(spec.MaxNesting)}, 0, 1)); run.Status != wire.Completed {
		t.Errorf("at the limit of nesting: %+v", run.Failure)
	}
	for want, r := range map[string]*inproc.Run{
		"the result of deep is nested deeper than the limit of 100 levels": start(activities.Env{Store: s, Graph: nested(spec.MaxNesting + 1)}, 0, 0),
		"more than the limit of 100000 items":                              start(activities.Env{Store: s, Graph: mapped}, spec.MaxItems+1, 0),
		"the input is not valid":                                           start(activities.Env{Store: s, Graph: mapped}, spec.MaxInput/6, 0),
	} {
		if run := settle(t, r); run.Status != wire.Failed || !strings.Contains(run.Failure.Message, want) || len(l.done) > 0 {
			t.Errorf("%s with %+v, want %q", run.Status, run.Failure, want)
		}
	}
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestRetriesBackOffAndHonourRetryAfter(t *testing.T) {
	for retryAfter, want := range map[string]string{"": "[500ms 1s 2s 4s 8s]", "3": "[3s 3s 3s 4s 8s]", "999999": "[1h0m0s 1h0m0s]"} {
		for seed := range uint64(2) {
			s, model, refusals := newStore(t), fakemodel.Model(func(fakemodel.Request) fakemodel.Reply { return fakemodel.Reply{Content: "done"} }), len(strings.Fields(want))
			settings := model.Spec()
			settings.HTTPClient.Transport = transport(func(r *http.Request) (*http.Response, error) {
				if refusals--; refusals < 0 {
					return model.RoundTrip(r)
				}
				return &http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {retryAfter}}, Body: io.NopCloser(strings.NewReader(""))}, nil
			})
			run := settle(t, start(activities.Env{Store: s, Model: settings, Graph: build(graph.Agent("a", "Answer."), graph.Limits{Turns: 1})}, 0, seed))
			var waits []time.Duration
			steps := must(s.Steps(t.Context(), run.Key, 0))
			for i, step := range steps[:len(steps)-1] {
				if step.Event == wire.EventRetrying {
					waits = append(waits, steps[i+1].Time.Sub(step.Time))
				}
			}
			if run.Status != wire.Completed || fmt.Sprint(waits) != want {
				t.Errorf("Retry-After %q: %s after waits of %v, want %s", retryAfter, run.Status, waits, want)
			}
		}
	}
}

func TestAResumeThatNamesNoPresentStallChangesNothing(t *testing.T) {
	calls := 0
	lost := graph.Tool("t", "Loses its answer.", func(context.Context, args) (int, error) { calls++; return 0, graph.OutcomeUnknown(io.EOF) })
	r := start(activities.Env{Store: newStore(t), Graph: build(graph.Step("a", lost))}, 0, 1)
	first := settle(t, r).Stalls[0].ID
	r.Resume(wire.Resume{Stall: first})
	r.Resume(wire.Resume{Stall: first})
	second := settle(t, r).Stalls[0].ID
	for _, resolution := range []wire.Resume{{Stall: first}, {}, {Stall: second, Failed: true, Result: "row"}} {
		r.Resume(resolution)
	}
	if run := settle(t, r); calls != 2 || run.Status != wire.Stalled || run.Stalls[0].ID != second {
		t.Errorf("%d calls, and %+v", calls, run)
	}
}
