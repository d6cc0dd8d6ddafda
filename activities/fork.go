package activities

import (
	"context"
	"crypto/rand"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

const (
	// forkRow holds what a fork has settled about its original when it began.
	forkRow = "fork"
	// cachedOriginals is how many forks' originals a worker keeps for each graph.
	cachedOriginals = 8
)

// An original is the record of the run that a fork goes through again.
type original struct {
	*record.Run
	fork wire.Fork
	// ends holds, by id, the step that ended each turn, call and request for permits.
	ends map[string]*record.Step
	// undone has the tools of which it compensated a call.
	undone map[string]bool
}

func newOriginal(run *record.Run, fork wire.Fork) *original {
	o := &original{Run: run, fork: fork, ends: map[string]*record.Step{}, undone: map[string]bool{}}
	for i, step := range run.Steps {
		if id := run.Ended(step); id != "" && o.ends[id] == nil {
			o.ends[id] = &run.Steps[i]
		}
		// A call that a fork reused may have been undone before that fork.
		o.undone[step.Tool] = o.undone[step.Tool] || step.Event == wire.EventCompensated || step.Undone
	}
	return o
}

// beginFork reads a fork's original, completes fork, and returns the input as the original was given it.
func (w *work) beginFork(ctx context.Context, fork *wire.Fork) (*wire.Staged, *wire.Failure) {
	w.fail(w.Store.LinkFork(ctx, w.RunKey, fork.Key))
	run := w.readOriginal(ctx, fork.Key)
	if w.fault != nil {
		return nil, &wire.Failure{}
	}
	if err := run.CheckFork(w.Graph.Name, fork.Step); err != nil {
		return nil, failure(wire.Invalid, "%v", err).Failure
	}
	if fork.Called = run.Called(); run.Thread != nil {
		fork.SecretBits = run.SecretBits
	}
	w.saveAs(forkRow, &store.Blob{Fork: fork})
	w.originals.Add(w.RunKey, newOriginal(run, *fork))

	// The labels that carry over name their readers under the original's key.
	if key := run.Row(keyRow); key != nil {
		w.saveAs(keyRow, key)
	} else if w.Replay != nil {
		w.saveAs(keyRow, &store.Blob{Key: []byte(rand.Text())}) // A replay cannot store one later.
	}
	staged := &wire.Staged{Value: run.Input.JSON()}
	if run.Staged != nil {
		staged.Peer, staged.Starter = run.Staged.Peer, run.Staged.Starter
	}
	w.save(&store.Blob{Input: staged})
	return staged, nil
}

// forkInput returns a fork's input: as the original labelled it, unless that step is done anew.
func (w *work) forkInput(ctx context.Context, anew security.Value) security.Value {
	if o := w.original(ctx); o.fork.Step > 1 && w.Replay == nil {
		return o.Input.Raise(anew.Container())
	}
	return anew
}

func (w *work) readOriginal(ctx context.Context, key string) *record.Run {
	if w.Replay != nil {
		return w.Replay
	}
	stored, err := w.Store.RunByKey(ctx, key)
	if err == nil {
		var run *record.Run
		if run, err = record.Read(ctx, w.Store, stored); err == nil {
			return run
		}
	}
	w.fail(err)
	return &record.Run{}
}

// original returns the run that this one was forked from, or after a fault an empty one.
func (w *work) original(ctx context.Context) *original {
	if o, ok := w.originals.Get(w.RunKey); ok {
		return o
	}
	fork := w.blob(ctx, forkRow).Fork
	if fork == nil {
		w.fail(store.ErrNotFound)
		return newOriginal(&record.Run{}, wire.Fork{})
	}
	o := newOriginal(w.readOriginal(ctx, fork.Key), *fork)
	if o.Erased {
		w.fail(store.ErrNotFound)
	} else if w.fault == nil {
		w.originals.Add(w.RunKey, o)
	}
	return o
}

// reused returns the original's step that this task is to reuse, or nil if it is done anew.
// Permits are a kind of approval, so a fork has its own written.
func (w *work) reused(ctx context.Context) *record.Step {
	if w.Original == "" || w.Permit != nil && w.Replay == nil {
		return nil
	}
	o := w.original(ctx)
	if step := o.ends[w.Original]; step != nil && step.Seq < o.fork.Step {
		return step
	}
	return nil
}

// repeats reports whether a fork's call could repeat an effect of its original.
// An idempotent tool's could too, since its call has another key in the fork.
func (w *work) repeats(ctx context.Context, tool *spec.Tool) bool {
	fork := w.blob(ctx, forkRow).Fork
	return tool.MayHaveEffect() && (fork == nil || fork.Repeats(tool.Name))
}
