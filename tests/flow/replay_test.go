package flow

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
)

// TestMemoryReplays feeds each scenario's record to its own graph. A replay must find
// nothing changed, and a fork after the last step must end the same way with nothing run.
func TestMemoryReplays(t *testing.T) {
	for _, table := range Tables() {
		for _, s := range table.Scenarios {
			t.Run(table.Name+"/"+s.Name, func(t *testing.T) {
				t.Parallel()
				w := &Memory{T: t}
				want := s.Play(t, w)
				r, original := w.playing, w.playing.record()
				if len(want.Steps) == 0 {
					return // Its input was refused.
				}
				asked, flagged := len(r.model.requests()), matchedRules(r.steps())

				replayed, err := inproc.Replay(t.Context(), w.env.Graph, r.store, original)
				if r.must(err); replayed.Lacks != "" || replayed.Unreached > 0 {
					t.Errorf("the replay is not whole: %+v", replayed)
				}
				for _, call := range replayed.Calls {
					if changesItsMind := strings.Contains(s.Name, "can still deny"); call.Was != call.Now && !changesItsMind {
						t.Errorf("the same graph treats a call otherwise: %+v", call)
					}
				}
				if !original.Status.Closed() {
					return
				}

				w.fork(wire.Fork{Key: original.Key, ID: original.ID, Step: len(want.Steps) + 1})
				r.finish()
				got := r.outcome()
				r.equal("the fork's end", got.Ends, want.Ends)
				r.equal("the fork's output", got.Output, want.Output)
				r.equal("what is flagged in the fork", matchedRules(r.steps()), flagged)
				r.equal("the fork's label", got.Label, want.Label)
				if len(got.Ran) != len(want.Ran) || len(r.model.requests()) != asked {
					t.Errorf("%q has run, where the original ran %q, and there were %d more requests", got.Ran, want.Ran, len(r.model.requests())-asked)
				}
				r.checkAlways()
			})
		}
	}
}

// matchedRules lists the rules that matched in the steps that are done.
func matchedRules(steps []wire.Step) string {
	var all list
	for _, s := range steps {
		if s.Event == wire.EventDone && s.Flagged != nil {
			all = append(all, s.Rules...)
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}
