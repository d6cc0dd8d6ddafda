// Package activities is all of a run that touches the world: the store, models,
// tools and other graphs. It decides nothing: the interpreter asks the gate, and
// then sends a task here.
//
// Packages worker and weirtest set it up. Programs have no need to import it.
package activities

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// errWorker stands in history for any fault of the store or the worker. The cause goes to the log.
var errWorker = errors.New("the store is unavailable or the worker is stopping; the step will be tried again")

// progressDelay is how late a step may be shown while a model is thinking.
const progressDelay = 50 * time.Millisecond

type executor struct {
	Env
	cache   *cache
	effects singleflight.Group
	// originals holds, by a fork's key, the record of the run that it was forked from.
	originals *lru.Cache[string, *original]
}

// New returns the function that performs the tasks of one graph.
func New(env Env) Activity {
	if env.Logger == nil {
		env.Logger = slog.Default()
	}
	if env.Stopping == nil {
		env.Stopping = func(context.Context) <-chan struct{} { return nil }
	}
	originals, _ := lru.New[string, *original](cachedOriginals) // It fails only for a size below 1.
	return (&executor{Env: env, cache: newCache(), originals: originals}).do
}

// A work is one attempt at a task.
type work struct {
	*executor
	wire.Task
	// rows are stored together, before the result is returned.
	rows []store.Row
	// inlined counts the bytes of values put in the result.
	inlined int
	asked   requests
	// fault is the first failure of the store. It voids the attempt, whatever
	// was computed from the empty values that stood in.
	fault error
	// recordedEarly says that the journal was written in the background.
	recordedEarly atomic.Bool
}

func (e *executor) do(ctx context.Context, task wire.Task) (r wire.Result, err error) {
	w := &work{executor: e, Task: task}
	defer func() {
		if p := recover(); p != nil {
			w.fail(fmt.Errorf("weir panicked with a %T", p)) // Its value could hold content.
		}
		switch {
		case w.fault == nil:
		case errors.Is(w.fault, wire.ErrCalleeOpen):
			r, err = wire.Result{}, w.fault
		case errors.Is(w.fault, store.ErrNotFound) && task.Engine > 0: // No wait brings a row back.
			r, err = failure(wire.Diverged, wire.StoreBehind), nil
		default:
			if ctx.Err() == nil {
				e.Logger.WarnContext(ctx, "a step is delayed", "graph", e.Graph.Name, "key", task.RunKey, "node", task.Node, "error", w.fault)
			}
			r, err = wire.Result{}, errWorker
		}
	}()
	if how := w.disagreement(ctx); how != "" || w.fault != nil {
		return failure(wire.Diverged, "%s", how), nil
	}
	w.resolveAudited(ctx)
	var progress *wire.Journal
	switch j := w.Journal; {
	case task.Call != nil: // It writes its journal along with its claim.
	case task.Turn != nil && j != nil && len(j.Audit)+len(j.Approvals) == 0:
		// Mere progress shares the turn's own write, and is also written early if the model takes its time.
		progress = j
		defer time.AfterFunc(progressDelay, func() { _ = w.recordEarly(ctx) }).Stop()
	default:
		w.record(ctx)
	}
	if w.fault == nil {
		r = w.withRequests(w.perform(ctx))
	}
	if w.recordedEarly.Load() {
		progress = nil
	}
	if w.fault == nil && (len(w.rows) > 0 || progress != nil) {
		w.fail(e.Store.Record(ctx, task.RunKey, progress, w.rows...))
	}
	return r, nil
}

func (w *work) perform(ctx context.Context) wire.Result {
	switch {
	case w.Begin != nil:
		return w.begin(ctx)
	case w.Enter:
		return w.enter(ctx, *w.Thread)
	case w.Turn != nil:
		return w.turn(ctx)
	case w.Permit != nil:
		return w.writePermits(ctx)
	case w.Prepare != nil:
		return w.prepare(ctx)
	case w.Call != nil:
		return w.call(ctx)
	case w.Verify != nil:
		return w.verify(ctx)
	case w.Test != nil:
		return w.test(ctx)
	case w.Split != nil:
		return w.split(ctx)
	case w.Gather != nil:
		return w.gather(ctx)
	case w.Select != nil:
		return w.output(ctx)
	case w.Save != nil:
		return w.saveChunks()
	case w.Load != nil:
		return w.loadChunks(ctx)
	case w.Rejoin:
		position, err := w.Store.Rejoin(ctx, w.RunKey)
		w.fail(err)
		return wire.Result{Position: &position}
	}
	return wire.Result{}
}

// disagreement returns how the store contradicts the run's history, or "".
func (w *work) disagreement(ctx context.Context) string {
	if w.Call != nil && w.Witness != nil && w.Witness.Saw(ctx) {
		// An earlier attempt claimed the call. If the store has lost that, this puts it back.
		lost, err := w.Store.Claim(ctx, w.RunKey, nil, w.Call.ID, w.Call.Round)
		if w.fail(err); lost && w.Engine > 0 {
			return wire.StoreBehind
		}
	}
	if w.Expected == nil {
		return ""
	}
	stored, err := w.Store.Stamp(ctx, w.RunKey)
	w.fail(err)
	return w.Expected.Check(stored)
}

func (w *work) fail(err error) {
	if w.fault == nil {
		w.fault = err
	}
}

func (w *work) record(ctx context.Context) {
	if w.Journal != nil && w.fault == nil {
		w.fail(w.Store.Record(ctx, w.RunKey, w.Journal))
	}
}

// recordEarly writes the journal, if it has not yet. It may be called while the task goes on.
func (w *work) recordEarly(ctx context.Context) (err error) {
	if w.Journal != nil && !w.recordedEarly.Load() {
		if err = w.Store.Record(ctx, w.RunKey, w.Journal); err == nil {
			w.recordedEarly.Store(true)
		}
	}
	return err
}

// resolveAudited puts the values of audited arguments into the journal, which
// history has only references to.
func (w *work) resolveAudited(ctx context.Context) {
	if w.Journal == nil {
		return
	}
	j := *w.Journal
	j.Audit = nil
	for _, record := range w.Journal.Audit {
		values := map[string]wire.Handle{}
		for name, h := range record.Arguments {
			v, err := w.Store.Resolve(ctx, w.RunKey, h)
			if values[name] = (wire.Handle{Value: v}); !errors.Is(err, store.ErrNotFound) { // The record outlives a lost value.
				w.fail(err)
			}
		}
		record.Arguments = values
		j.Audit = append(j.Audit, record)
	}
	w.Journal = &j
}

func failure(kind wire.FailureKind, format string, args ...any) wire.Result {
	return wire.Result{Failure: &wire.Failure{Kind: kind, Message: fmt.Sprintf(format, args...)}}
}

// maxDetail bounds the text of an error that is kept.
const maxDetail = 8000

// detailed adds to a failure somebody else's words, as a labelled value.
func (w *work) detailed(r wire.Result, text string, t security.Taint) wire.Result {
	if text != "" {
		r.Failure.Detail = new(w.keep(security.Text(fmt.Sprintf("%.*s", maxDetail, text), t)))
	}
	return r
}

func untrusted(at security.Hop) security.Taint {
	return security.Source(security.NewLabel(security.Untrusted, security.Public), at)
}
