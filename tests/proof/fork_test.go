package proof

import (
	"context"
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
)

var forkedCases = flag.Uint64("forked-cases", 60, "how many random graphs to try whose runs are forked part of the way")

// TestRandomForks stops each of a graph's two runs at a point of its own, and has a fork go on.
// What a run and its fork reach together is held to non-interference, as one run's is.
func TestRandomForks(t *testing.T) {
	t.Parallel()
	ctx, count := context.WithoutCancel(t.Context()), tally{}
	s := must(store.Open(ctx, store.Memory))
	defer s.Close()
	for n := range *forkedCases {
		c := generate(*firstSeed+n, n%10 == 9)
		c.forks = true
		a, b := must(c.run(ctx, s, 0)), must(c.run(ctx, s, 1))
		faults := slices.Concat(a.leaks, b.leaks)
		if len(c.inners) == 0 { // The turns of inner agents are paired by the request before, which a fork does not send.
			faults = c.interference(a, b, count)
		}
		if faults = append(faults, b.repeats(count)...); len(faults) > 0 {
			t.Fatalf("-seed %d, case %d: %d faults, the first being: %.4000s\n%s", *firstSeed, n, len(faults), faults[0], encode(c.graph))
		}
	}
	t.Logf("%d cases:%s", *forkedCases, count)
	for name, perHundred := range map[string]uint64{"waits: calls reused": 100, "waits: turns reused": 30, "waits: live calls after a reused step": 50} {
		if want := perHundred * *forkedCases / 100; uint64(count[name]) < want {
			t.Errorf("%s: %d, want at least %d", name, count[name], want)
		}
	}
}

var errForkNow = errors.New("the run is to be forked")

// A handover is a context that stops a run between two tasks, once so many are done.
type handover struct {
	context.Context
	c *testCase
	// original is nil if the run is not to be forked, or has been.
	original *inproc.Run
	left     int
	// ran has the ids of the original's calls, and inOriginal gives that id for each of the fork's.
	ran        map[string]bool
	inOriginal map[string]string
	reused     bool
}

func (c *testCase) planFork(ctx context.Context, r *inproc.Run) *handover {
	h := &handover{Context: ctx, c: c, ran: map[string]bool{}, inOriginal: map[string]string{}}
	if c.forks {
		h.original, h.left, r.Checkpoints = r, 2+rand.New(rand.NewPCG(c.seed, uint64(c.now.variant))).IntN(20), true
	}
	return h
}

func (h *handover) Err() error {
	if r := h.original; r != nil && h.left <= 0 && r.Idle() && r.Ending == "" && !r.Run.Status.Closed() {
		return errForkNow
	}
	return nil
}

func (h *handover) note(task wire.Task, r wire.Result) {
	h.left--
	o := h.c.now
	switch {
	case r.Begun != nil && r.Begun.Fork != nil && r.Begun.Caller != "":
		o.leaks = append(o.leaks, "the original's caller, who owns the fork")
	case r.Reused:
		h.reused = true
		o.waited["turns reused"]++
	case r.Prepared != nil && r.Prepared.Reuse != nil:
		h.reused = true
		o.waited["calls reused"]++
	case task.Prepare != nil:
		h.inOriginal[task.Prepare.Call] = task.Original
	case task.Call != nil && r.Value != nil && h.original != nil:
		h.ran[task.Call.ID] = true
	case task.Call != nil && h.ran[h.inOriginal[task.Call.ID]]:
		o.leaks = append(o.leaks, "a second run of "+task.Call.Tool)
	case task.Call != nil && h.reused:
		o.waited["live calls after a reused step"]++
	}
}

// fork stores all that the run has done, and returns a fork that is watched as the run was.
func (h *handover) fork(s *store.Store) *inproc.Run {
	r := h.original
	h.original = nil
	if err := s.Record(h, r.Run.Key, new(r.Snapshot().Journal)); err != nil {
		panic(err)
	}
	fork := must(inproc.Fork(h, h.c.env(s), wire.Fork{Key: r.Run.Key, ID: r.Run.ID, Step: r.Steps + 1, Repeat: slices.Sorted(maps.Keys(h.c.graph.Tools))}))
	fork.Pick, fork.Checkpoints, fork.Observe = r.Pick, h.c.checkpoints, r.Observe
	h.c.repeatTasks(fork)
	return fork
}
