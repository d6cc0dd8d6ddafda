package threads_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// A form is a message whose fields have labels of their own.
type form struct {
	Text  string `json:"text"`
	Card  string `json:"card,omitempty" weir:"private"`
	Quote string `json:"quote,omitempty" weir:"untrusted"`
}

// A desk is a thread of forms, whose runs a test can fork and close.
type desk struct {
	*testing.T
	env activities.Env
	// calls are the model's next ones, each a tool and its arguments. $reply and $steps are its last two variables.
	calls []string
}

func newDesk(t *testing.T, options ...graph.AgentOption) *desk {
	g := must(graph.New[form, string]("desk", graph.Input(security.Trusted), assistant(append(options, mailbox(poison), pay)...)))
	d := &desk{T: t, env: activities.Env{Graph: spec.Of(g), Store: must(store.Open(t.Context(), store.Memory))}}
	t.Cleanup(func() { _ = d.env.Store.Close() })
	d.env.Model = fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if len(d.calls) == 0 {
			return fakemodel.Reply{Content: "Done."}
		}
		tool, arguments, _ := strings.Cut(d.calls[0], " ")
		if d.calls = d.calls[1:]; strings.Contains(arguments, "$") {
			variables := r.Variables()
			arguments = strings.NewReplacer("$reply", variables[len(variables)-2], "$steps", variables[len(variables)-1]).Replace(arguments)
		}
		return fakemodel.Reply{Calls: []fakemodel.Call{{Name: tool, Arguments: arguments}}}
	}).Spec()
	return d
}

func (d *desk) send(f form) *inproc.Run {
	return must(inproc.Send(d.Context(), d.env, wire.Staged{Value: must(json.Marshal(f)), Thread: &wire.Address{Name: "t"}}))
}

func (d *desk) play(r *inproc.Run, calls ...string) *inproc.Run {
	d.Helper()
	d.calls = calls
	if err := r.Settle(d.Context()); err != nil {
		d.Fatal(err)
	}
	return r
}

// wantHeld checks that one call is held, for the given reasons.
func (d *desk) wantHeld(r *inproc.Run, reasons ...string) {
	d.Helper()
	if len(r.Approvals()) != 1 {
		d.Fatalf("no call is held, and the run is %s", r.Run.Status)
	}
	holds(d.T, string(must(json.Marshal(r.Approvals()[0].Violations))), reasons...)
}

func TestRememberingDoesNotLowerWhatTheNewInputRaised(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.play(d.send(form{Text: "Hello."}))
	second := d.play(d.send(form{Text: "Pay.", Card: secret}), `pay {"to":"ana"}`)
	d.wantHeld(second, "depends on private data")

	fork := must(inproc.Fork(t.Context(), d.env, wire.Fork{Key: second.Run.Key, ID: second.Run.ID, Step: 2, Repeat: []string{"pay"}}))
	d.wantHeld(d.play(fork, `pay {"to":"ana"}`), "depends on private data")
}

func TestAnApproverIsToldWhereHiddenStepsCameFrom(t *testing.T) {
	t.Parallel()
	d := newDesk(t, graph.AutoHide(false), graph.ModelCap(security.Public))
	d.play(d.send(form{Text: "Read my mail.", Card: secret}), "read_mail {}")
	d.wantHeld(d.play(d.send(form{Text: "Pay them."}), `pay {"to":"$steps"}`), "read_mail", "input, field card")
}

// A run that is closed before its first record has no label but its input's.
func TestAMessageThatWasNeverFinishedHasTheLabelOfItsInput(t *testing.T) {
	t.Parallel()
	t.Run("once it had its place in the thread", func(t *testing.T) { neverFinish(t, "never finished", func(*wire.Run) {}) })
	t.Run("before that was stored", func(t *testing.T) { neverFinish(t, "never finished", func(r *wire.Run) { r.Thread = nil }) })
	t.Run("cancelled, with a failure on its record", func(t *testing.T) {
		neverFinish(t, "was cancelled", func(r *wire.Run) { r.Status, r.Failure = wire.Cancelled, &wire.Failure{Kind: wire.Permanent} })
	})
}

func neverFinish(t *testing.T, ending string, change func(*wire.Run)) {
	d := newDesk(t)
	first := d.send(form{Text: "Read this.", Quote: poison})
	ctx, stop := context.WithCancel(t.Context())
	first.Observe = func(wire.Task, wire.Result) { stop() }
	if err := first.Settle(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("the run was not stopped: %v", err)
	}
	lost := must(d.env.Store.RunByKey(t.Context(), first.Run.Key))
	lost.Status, lost.Version = wire.Failed, wire.ClosedFromOutside
	change(&lost)
	if err := d.env.Store.Record(t.Context(), lost.Key, &wire.Journal{Run: &lost}); err != nil {
		t.Fatal(err)
	}
	second := d.play(d.send(form{Text: "Pay them."}), `pay {"to":"$reply"}`)
	d.wantHeld(second, "untrusted_argument")
	holds(t, second.Approvals()[0].Arguments["to"].Value.String(), ending)
}
