package threads_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

func TestAForkOfAMessageRemembersAndIsErasedWithItsThread(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), must(store.Open(t.Context(), store.Memory))
	defer s.Close()
	var sent string
	model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if sent = string(r.Body); r.Turn()%2 == 0 {
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "vault", Arguments: "{}"}}}
		}
		return fakemodel.Reply{Content: "Noted."}
	})
	env := activities.Env{Graph: spec.Of(build(assistant(vault))), Store: s, Model: model.Spec()}
	finish := func(r *inproc.Run) wire.Run {
		if err := r.Settle(ctx); err != nil {
			t.Fatal(err)
		}
		return r.Run
	}
	var last wire.Run
	for _, text := range []string{`"I am Ana."`, `"Who am I?"`} {
		last = finish(must(inproc.Send(ctx, env, wire.Staged{Value: json.RawMessage(text), Thread: &wire.Address{Name: "t"}})))
	}
	if replayed := must(inproc.Replay(ctx, env.Graph, s, last)); len(replayed.Calls) != 1 || replayed.Calls[0].Now != inproc.Allowed {
		t.Errorf("the replay gives %+v", replayed)
	}

	waiting := finish(must(inproc.Fork(ctx, env, wire.Fork{Key: last.Key, ID: last.ID, Step: 2})))
	holds(t, sent, "I am Ana.", secret, "Who am I?")
	if waiting.Status != wire.Waiting || waiting.Label.Confidentiality() != security.Private {
		t.Errorf("after its first turn, the fork is %s with the label %s", waiting.Status, waiting.Label)
	}
	ended := finish(must(inproc.Fork(ctx, env, wire.Fork{Key: last.Key, ID: last.ID, Step: 4})))
	stored := must(record.Read(ctx, s, ended))
	if body := must(stored.Body(ctx, stored.Steps[3].Turn())); string(body) != sent {
		t.Errorf("the provider got\n%s\nand the fork's record has\n%s", sent, body)
	}
	holds(t, sent, "I am Ana.")

	thread := must(s.ThreadOf(ctx, last.Key))
	if _, err := s.DropThread(ctx, thread); thread.Messages != 2 || !errors.Is(err, store.ErrForkOpen) {
		t.Fatalf("the thread has %d messages, and erasing it beside an open fork gives %v", thread.Messages, err)
	}
	waiting.Status, waiting.Version = wire.Cancelled, wire.ClosedFromOutside
	if err := errors.Join(s.Record(ctx, waiting.Key, &wire.Journal{Run: &waiting}), s.Forget(ctx, must(s.DropThread(ctx, thread)))); err != nil {
		t.Fatal(err)
	}
	if left := len(must(s.Content(ctx, waiting.Key))) + len(must(s.Content(ctx, ended.Key))); left > 0 {
		t.Errorf("the forks still have %d rows", left)
	}
}
