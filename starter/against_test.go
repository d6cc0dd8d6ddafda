//go:build unix

package starter_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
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
	"github.com/weir/weir/starter"
)

type (
	note struct {
		Text string `json:"text,omitempty"`
	}
	article struct {
		Title string `json:"title"`
		Body  string `json:"body"`
	}
	// A policy gives more options to some tools, by name.
	policy map[string][]graph.ToolOption
)

const articleBody = "A stranger's words about refunds. "

var (
	ours   = graph.Returns(security.Trusted, security.Public)
	theirs = graph.Returns(security.Untrusted, security.Public)
)

// A desk is a store with runs of one agent, whose model follows a script.
type desk struct {
	testing.TB
	*starter.Client
	file string
	// script has a call for each turn. $ stands for the newest variable.
	script []string
	// used counts the calls of tools and of the model.
	used atomic.Int64
}

func newDesk(t testing.TB, script ...string) *desk {
	file := filepath.Join(t.TempDir(), "weir.db")
	c, err := starter.New(t.Context(), starter.Config{DatabaseURL: file})
	d := &desk{TB: t, Client: c, file: file, script: script}
	d.must(err)
	t.Cleanup(func() { _ = c.Close() })
	return d
}

func (d *desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *desk) graph(p policy, options ...graph.Option) graph.Any {
	model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if d.used.Add(1); r.Turn() == len(d.script) {
			return fakemodel.Reply{Content: "done"}
		}
		tool, text, _ := strings.Cut(d.script[r.Turn()], " ")
		if refs := r.Variables(); text == "$" {
			text = "see " + refs[len(refs)-1]
		}
		return fakemodel.Reply{Calls: []fakemodel.Call{{Name: tool, Arguments: fmt.Sprintf(`{"text":%q}`, text)}}}
	})
	tools := []graph.AgentOption{graph.UseModel(*model.Spec()), graph.ModelCap(security.Private)}
	for _, name := range []string{"search", "raise", "refund"} {
		tools = append(tools, graph.Tool(name, "", func(ctx context.Context, _ note) (article, error) {
			if d.used.Add(1); name == "raise" {
				graph.Raise(ctx, "body", security.Untrusted, security.Public)
			}
			return article{"Refunds", strings.Repeat(articleBody, 15)}, nil
		}, append([]graph.ToolOption{ours}, p[name]...)...))
	}
	g, err := graph.New[note, string]("desk", append(options, graph.Input(security.Trusted), graph.Agent("agent", "Help.", tools...))...)
	d.must(err)
	return g
}

// run stores a run of g, in which a person approves all that is held.
func (d *desk) run(g graph.Any) string {
	r := inproc.Start(activities.Env{Graph: spec.Of(g), Store: store.Of(d.Client)}, json.RawMessage(`{"text":"Refund me"}`))
	for d.must(r.Settle(d.Context())); !r.Done(); d.must(r.Settle(d.Context())) {
		r.Decide(wire.Decision{ID: r.Approvals()[0].ID, Approve: new(true)})
	}
	return r.Run.ID
}

func TestCheckAgainst(t *testing.T) {
	deny := graph.Check(func(context.Context, note) (graph.Verdict, error) { return graph.Deny("no"), nil })
	for _, c := range []struct {
		name         string
		script       []string
		before, now  policy
		want, ending string
	}{
		{name: "the same policy", script: []string{"search", "refund $"}, before: policy{"search": {theirs}}, now: policy{"search": {theirs}}},
		{name: "a source that the model read is no longer trusted", script: []string{"search", "refund"}, now: policy{"search": {theirs}},
			want: "#5 refund: allowed, now held [{untrusted_context }]"},
		{name: "a hidden source is now trusted", script: []string{"search", "refund $"}, before: policy{"search": {theirs}},
			want: "#5 refund: held, now allowed []"},
		{name: "a sink now takes an untrusted argument", script: []string{"search", "refund $"}, before: policy{"search": {theirs}},
			now: policy{"search": {theirs}, "refund": {graph.UntrustedArguments("text")}}, want: "#5 refund: held, now allowed []"},
		{name: "a hidden source is now private", script: []string{"search", "refund $"},
			before: policy{"search": {theirs}, "refund": {graph.AcceptsUntrusted()}},
			now:    policy{"search": {graph.Returns(security.Untrusted, security.Private)}, "refund": {graph.AcceptsUntrusted(), graph.Tighten(security.Block)}},
			want:   "#5 refund: allowed, now blocked [{confidentiality text}]"},
		{name: "what a tool's code raised stays raised", script: []string{"raise", "refund $"}, before: policy{"raise": {theirs}}},
		{name: "a new check", script: []string{"refund", "search"}, now: policy{"refund": {deny}}, want: "#3 refund: allowed, now blocked []"},
		{name: "a new limit", script: []string{"refund", "refund"}, now: policy{"refund": {graph.MaxCalls(1)}}, want: "#5 refund: allowed, now blocked []"},
		{name: "the model read what it may no longer receive", script: []string{"search", "refund"},
			now:  policy{"search": {graph.Returns(security.Trusted, security.UserIdentity)}},
			want: "#4 (model): allowed, now blocked [{confidentiality }]", ending: "leaves out 1 of its calls"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDesk(t, c.script...)
			id := d.run(d.graph(c.before))
			used, stricter := d.used.Load(), d.graph(c.now)
			found, err := d.CheckAgainst(t.Context(), stricter, []string{id}, nil)
			d.must(err)
			var got []string
			for _, change := range found.Changes {
				got = append(got, fmt.Sprintf("#%d %s: %s, now %s %v", change.Step, change.Tool, change.Was, change.Now, change.Violations))
			}
			if strings.Join(got, "; ") != c.want || (c.ending == "") != (len(found.Gaps) == 0) || !strings.Contains(fmt.Sprint(found.Gaps), c.ending) {
				t.Errorf("got %q and the gaps %v, want %q and %q", got, found.Gaps, c.want, c.ending)
			}
			if found.Calls != len(c.script) {
				t.Errorf("%d calls were compared, want %d", found.Calls, len(c.script))
			}
			runs, err := d.Runs(t.Context(), starter.Filter{})
			if d.must(err); d.used.Load() != used || len(runs) != 1 {
				t.Errorf("tools and the model were used %d times, and the store has %d runs", d.used.Load()-used, len(runs))
			}
			if report := fmt.Sprint(found); strings.Contains(report, "stranger") || strings.Contains(report, "Refund") {
				t.Errorf("the report has content: %s", report)
			}
		})
	}
}

func TestCheckAgainstAToolWhoseServerIsNotAsked(t *testing.T) {
	d := newDesk(t, "search", "refund A1")
	id, offline := d.run(d.graph(nil)), d.graph(policy{"search": {theirs}})
	for _, tool := range spec.Of(offline).Tools {
		tool.Input, tool.Guessed = spec.AnyValues(nil), true
	}
	found, err := d.CheckAgainst(t.Context(), offline, []string{id}, nil)
	if d.must(err); len(found.Changes) != 1 || found.Changes[0].Now != "held" {
		t.Errorf("got %+v", found)
	}
}

func TestCheckAgainstAForgottenRun(t *testing.T) {
	d := newDesk(t, "search")
	g, done := d.graph(nil), []int{}
	ids := []string{d.run(g), d.run(g)}
	d.must(d.Forget(t.Context(), ids[0]))
	found, err := d.CheckAgainst(t.Context(), g, ids, func(n int) { done = append(done, n) })
	d.must(err)
	if found.Runs != 1 || found.Calls != 1 || len(found.Gaps) != 1 || !strings.Contains(found.Gaps[0].Reason, "has been forgotten") || !slices.Equal(done, []int{1, 2}) {
		t.Errorf("got %+v, with the progress %v", found, done)
	}
}

// BenchmarkCheckAgainst checks a policy against 1,000 runs in an SQLite file. Each has ten turns and nine calls.
func BenchmarkCheckAgainst(b *testing.B) {
	d := newDesk(b, append(slices.Repeat([]string{"search refunds"}, 8), "refund A1")...)
	lenient := graph.AcceptsUntrusted()
	before, now, ids := d.graph(policy{"search": {lenient}}), d.graph(policy{"search": {lenient, theirs}}), make([]string, 1000)
	for i := range ids {
		ids[i] = d.run(before)
	}
	began := cpuTime()
	for b.Loop() {
		found, err := d.CheckAgainst(b.Context(), now, ids, nil)
		if d.must(err); found.Calls != 9*len(ids) || len(found.Changes) != len(ids) {
			b.Fatalf("%d of %d calls have changed", len(found.Changes), found.Calls)
		}
	}
	b.ReportMetric((cpuTime()-began).Seconds()/float64(b.N), "cpu-s/op")
}

func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // It fails only for another first argument.
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
