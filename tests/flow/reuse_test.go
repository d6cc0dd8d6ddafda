package flow

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/inproc"
)

// A fork may give a reused call the same text from a source with a higher label.
func TestWhatAForkReusesDependsOnTodaysArguments(t *testing.T) {
	open := []graph.ToolOption{ours, lenient, graph.Cap(private)}
	vouched := fails("vouched", graph.Vouch(errors.New("no such thing")), open...)
	refused := checked(graph.Deny("not that one"), open...)
	for _, c := range []struct {
		name        string
		tool        *graph.ToolDef
		field, want string
	}{
		{"a result", echo, "note", "U/public"},
		{"an error", vouched, "note", "U/public"},
		{"a refusal is as confidential", refused, "card", "T/private"},
		{"a refusal stays trusted", refused, "note", "T/public"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			given := func(field string) Scenario {
				edge, passed := graph.OnError("first", "second"), "error.first"
				if c.tool == echo {
					edge, passed = graph.Edge("first", "second"), "first"
				}
				return Scenario{Nodes: options{
					graph.Step("first", c.tool, from("input."+field)), edge,
					graph.Step("second", graph.Tool("relay", "", repeat, open...), from(passed)), graph.Output("second"),
				}}
			}
			w := &Memory{T: t}
			r := given("customer").unchecked(w, `{"customer":"a","note":"a","card":"a"}`)
			r.equal("the original's output", Short(r.record().Output.Label()), "T/public")
			w.forkAs(given(c.field), 3, "relay")
			r.finish()
			r.equal("the first call", string(r.audit()[0].Outcome), "reused")
			r.equal("the fork's output", Short(r.record().Output.Label()), c.want)
		})
	}
}

// unchecked plays a scenario to its end, whatever that is.
func (s Scenario) unchecked(w *Memory, input string) *Run {
	r := &Run{TB: w.T, world: w, model: &scripted{t: w.T}}
	w.playing, r.store = r, w.Host(s.build(w.T), r.model.spec(), nil)
	r.model.follow(s.Model, nil)
	r.id = w.Start([]byte(input))
	r.finish()
	return r
}

func TestAForkThatHasLostItsRowsRepeatsNothing(t *testing.T) {
	t.Parallel()
	w, s := &Memory{T: t}, Scenario{Nodes: options{graph.Step("write", write)}}
	r := s.unchecked(w, `{}`)
	w.forkAs(s, 2)
	held := r.pending(1)[0]
	w.Host(s.build(t), nil, nil) // Its store is empty.
	w.Restart()
	r.answer(held, true)
	r.must(w.run.Settle(t.Context()))
	r.equal("what ran", fmt.Sprint(r.ran.all()), "[]")
}

func TestAReplayLabelsAsTodaysGraphWould(t *testing.T) {
	mailed := letter{To: "ana", Body: page}
	parts := gives("fetch", mailed, ours, graph.ReturnsAt("to", trusted, private), graph.ReturnsAt("body", untrusted, public))
	raising := graph.Tool("fetch", "", func(ctx context.Context, _ text) (string, error) {
		graph.Raise(ctx, "", untrusted, public)
		return page, nil
	}, ours)
	passOn := list{"fetch", `post {"text":"See [$1]"}`}
	for _, c := range []struct {
		name            string
		original, today Scenario
		want            string
	}{{
		"a variable has the labels of all its parts that are hidden today",
		Scenario{Nodes: options{agent("agent", gives("fetch", mailed), post)}, Model: passOn},
		Scenario{Nodes: options{agent("agent", parts, post, graph.ModelCap(public))}},
		"post blocked untrusted_argument confidentiality",
	}, {
		"what a model read raises its context, though it would be hidden today",
		Scenario{With: options{raw}, Model: list{"secret & fetch", "post"}}, Scenario{},
		"post blocked untrusted_context confidentiality",
	}, {
		"a result keeps the label that its tool's code added",
		Scenario{Nodes: options{agent("agent", raising, post)}, Model: passOn},
		Scenario{Nodes: options{agent("agent", raising, post)}},
		"post blocked untrusted_argument",
	}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := c.original.unchecked(&Memory{T: t}, `{"customer":"ana-1"}`)
			replayed, err := inproc.Replay(t.Context(), spec.Of(c.today.build(t)), r.store, r.record())
			if r.must(err); len(replayed.Calls) == 0 {
				t.Fatalf("the replay judged nothing: %+v", replayed)
			}
			last := replayed.Calls[len(replayed.Calls)-1]
			got := last.Tool + " " + string(last.Now)
			for _, v := range last.Violations {
				got += " " + string(v.Kind)
			}
			r.equal("the last call", got, c.want)
		})
	}
}
