package durable_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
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
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// A driver runs one graph, in memory or on Temporal, and acts as a person would.
type driver interface {
	// await returns the run once it has the status, or has ended.
	await(wire.Status) wire.Run
	decide(approve bool)
	resume(starter.Resumption)
	cancel()
	store() *store.Store
}

type memory struct {
	*inproc.Run
	t   *testing.T
	env activities.Env
}

// inMemory starts a run whose tasks finish in order or, with a seed above zero, at random.
func inMemory(t *testing.T, s *store.Store, g graph.Any, model *spec.Model, in input, checkpoints bool, seed uint64) *memory {
	env := activities.Env{Graph: spec.Of(g), Store: s, Model: model, Logger: quiet}
	m := &memory{inproc.Start(env, must(json.Marshal(in))), t, env}
	if m.Checkpoints = checkpoints; seed > 0 {
		m.Pick = rand.New(rand.NewPCG(seed, 0)).IntN
	}
	return m
}

func memoryStore(t *testing.T) *store.Store {
	s := must(store.Open(t.Context(), store.Memory))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func (m *memory) await(wire.Status) wire.Run {
	ok(m.t, m.Settle(m.t.Context()))
	return must(m.store().RunByKey(m.t.Context(), m.State.Run.Key))
}

func (m *memory) decide(approve bool) {
	m.Decide(wire.Decision{ID: m.Approvals()[0].ID, Approve: &approve})
}

func (m *memory) resume(how starter.Resumption) {
	word := wire.Resume{Failed: how.Failed}
	if how.Result != nil {
		row := must(store.NewRow(&store.Blob{Supplied: how.Result}))
		ok(m.t, m.store().Record(m.t.Context(), m.State.Run.Key, nil, row))
		word.Result = row.ID
	}
	for _, s := range m.State.Run.Stalls {
		word.Stall = s.ID
		m.Resume(word)
	}
}

func (m *memory) cancel()             { m.Cancel() }
func (m *memory) store() *store.Store { return m.env.Store }

// A live is a run on the real server.
type live struct {
	*starter.Client
	t  *testing.T
	id string
}

// serve hosts graphs on a queue of the client's own, so that a later call is a deploy.
func serve(t *testing.T, config worker.Config, graphs ...graph.Any) (stop func()) {
	t.Helper()
	config.Logger = quiet
	if _, queue, err := store.Of(config.Client).Graph(t.Context(), graphs[0].Name()); err == nil {
		config.TaskQueue = queue
	}
	return testenv.Host(t, config, graphs...)
}

func start(t *testing.T, c *starter.Client, g *testGraph, in input) live {
	t.Helper()
	h, err := starter.Start(patient(t), c, g, in)
	ok(t, err)
	return live{c, t, h.ID}
}

// onServer hosts a graph with a new store, and starts a run.
func onServer(t *testing.T, config worker.Config, g *testGraph, in input) live {
	t.Helper()
	config.Client = testenv.Client(t, "")
	serve(t, config, g)
	return start(t, config.Client, g, in)
}

func (l live) until(status wire.Status) starter.Run {
	l.t.Helper()
	r, err := l.WaitUntil(patient(l.t), l.id, func(s wire.Status) bool { return s == status })
	if err != nil {
		r, _ = l.Run(l.t.Context(), l.id)
		l.t.Fatalf("the run is not %s: %v\n%+v", status, err, r)
	}
	return r
}

// want waits for a status, and fails the test if the run ends in another.
func (l live) want(status wire.Status) starter.Run {
	l.t.Helper()
	r := l.until(status)
	if r.Status != status {
		l.t.Fatalf("the run is %s, not %s: %+v", r.Status, status, r.Error)
	}
	return r
}

func (l live) await(status wire.Status) wire.Run {
	l.until(status)
	return must(l.store().Run(l.t.Context(), l.id))
}

func (l live) pending() []starter.Approval {
	return must(l.Approvals(l.t.Context(), l.id, starter.Page{}))
}

func (l live) decide(approve bool) {
	l.t.Helper()
	answer := l.Deny
	if approve {
		answer = l.Approve
	}
	ok(l.t, answer(patient(l.t), l.pending()[0].ID))
}

func (l live) resume(how starter.Resumption) {
	l.t.Helper()
	ok(l.t, l.Resume(patient(l.t), l.id, how))
}

func (l live) cancel()             { ok(l.t, l.Cancel(patient(l.t), l.id)) }
func (l live) store() *store.Store { return store.Of(l.Client) }

// rulings lists the run's audit log as "tool:outcome".
func (l live) rulings() string {
	var all []string
	for _, a := range must(l.Audit(l.t.Context(), l.id, time.Time{})) {
		all = append(all, a.Tool+":"+a.Outcome)
	}
	return strings.Join(all, " ")
}

// journal returns a run's audit records and steps without their ids and times,
// sorted since parallel branches have no order. It fails the test if either has a gap.
func journal(t *testing.T, s *store.Store, key string) (audit, steps []string) {
	t.Helper()
	for i, row := range must(s.Audit(t.Context(), key, time.Time{})) {
		a := row.Doc
		equal(t, "the number of an audit record", a.Seq, i+1)
		audit = append(audit, fmt.Sprintln(a.Node, a.Tool, a.Outcome, a.Context, a.Label, a.Violations, a.Check))
	}
	for i, s := range must(s.Steps(t.Context(), key, 0)) {
		equal(t, "the number of a step", s.Seq, i+1)
		steps = append(steps, fmt.Sprintln(s.Node, s.Tool, s.Event, s.Label))
	}
	slices.Sort(audit)
	slices.Sort(steps)
	return audit, steps
}

// script returns a model that gives the replies in turn, and then the last for ever.
func script(replies ...fakemodel.Reply) fakemodel.Model {
	return func(r fakemodel.Request) fakemodel.Reply { return replies[min(r.Turn(), len(replies)-1)] }
}

func says(text string) fakemodel.Reply { return fakemodel.Reply{Content: text} }

func calls(tool string, ns ...int) (r fakemodel.Reply) {
	for _, n := range ns {
		r.Calls = append(r.Calls, fakemodel.Call{Name: tool, Arguments: fmt.Sprintf(`{"n":%d}`, n)})
	}
	return r
}
