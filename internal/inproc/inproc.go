// Package inproc drives the real interpreter and the real activities in one
// goroutine, with no Temporal server and a clock of its own. Tasks and results
// pass through their JSON, as they do on Temporal.
package inproc

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/engine/interp"
	"github.com/weir/weir/internal/engine/wire"
)

// patience is how much of the run's time Settle spends on a service that stays down.
const patience = 3 * time.Hour

// A Run is one run. Set its fields, send it signals through its machine, and call Settle.
type Run struct {
	*interp.Machine
	// Checkpoints has the state encoded and decoded whenever no task is running.
	Checkpoints bool
	// Pick chooses which of n started tasks finishes next. Nil means the oldest.
	Pick func(n int) int
	// Observe sees each task with its result, as Temporal's history would.
	Observe func(wire.Task, wire.Result)
	// Deliver is asked before each attempt at a task what becomes of its result. Nil means that it arrives.
	Deliver func(wire.Task) Delivery
	// Lost sees each task whose result does not arrive, in place of Observe.
	Lost func(wire.Task, wire.Result)

	env     activities.Env
	do      activities.Activity
	now     time.Time
	started []*started
	// direct has tasks and results skip their JSON, which takes most of the time.
	direct bool
}

type started struct {
	task      encoded
	direct    *wire.Task // Stands for task in a run that is direct.
	done      func(*wire.Result)
	abandoned bool
}

// Start returns a run that has not yet taken a step. Its key is also its id.
func Start(env activities.Env, input json.RawMessage) *Run {
	r, key := &Run{env: env, do: activities.New(env), now: time.Now()}, env.Graph.Name+"-"+wire.NewID()
	r.Machine = interp.New(driver{r}, key, key, env.Graph.Name, input)
	return r
}

// Deploy has the run's later tasks done by other code.
func (r *Run) Deploy(env activities.Env) { r.env, r.do = env, activities.New(env) }

// Sleep moves the run's clock on.
func (r *Run) Sleep(d time.Duration) { r.now = r.now.Add(d) }

// Pass is [Run.Sleep] that settles the run wherever a wait ends on the way, so that the next begins on time.
func (r *Run) Pass(ctx context.Context, d time.Duration) error {
	for end := r.now.Add(d); ; {
		next := end
		for _, w := range r.Run.Waits {
			if w.Until.After(r.now) && w.Until.Before(next) {
				next = w.Until
			}
		}
		if r.now = next; next.Equal(end) {
			return nil
		}
		if err := r.Settle(ctx); err != nil || r.now.After(end) {
			return err
		}
	}
}

// Settle advances the run until it has ended or needs a person. Backoffs take no time.
func (r *Run) Settle(ctx context.Context) error {
	for end := r.now.Add(patience); ctx.Err() == nil; {
		r.Advance()
		if len(r.started) == 0 {
			next := r.Deadline()
			if next.IsZero() || slices.ContainsFunc(r.Approvals(), func(a wire.Approval) bool { return a.Expires.Equal(next) }) ||
				slices.ContainsFunc(r.Run.Waits, func(w wire.Wait) bool { return w.Until.Equal(next) }) {
				return nil
			}
			if r.now = next; next.After(end) {
				return fmt.Errorf("the run is delayed for good: %s", r.Run.Delay)
			}
			continue
		}
		if err := r.finishOne(ctx); err != nil {
			return err
		}
		if r.Checkpoints {
			if err := r.checkpoint(ctx); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (r *Run) finishOne(ctx context.Context) error {
	i := 0
	if r.Pick != nil {
		i = r.Pick(len(r.started))
	}
	s := r.started[i]
	r.started = slices.Delete(r.started, i, i+1)
	if s.abandoned {
		s.done(nil)
		return nil
	}
	result, err := r.deliver(ctx, s)
	if err == nil {
		s.done(result)
	}
	return err
}

func (r *Run) checkpoint(ctx context.Context) error {
	for len(r.started) > 0 {
		if err := r.finishOne(ctx); err != nil {
			return err
		}
	}
	data, err := json.Marshal(r.Snapshot())
	if err != nil {
		return err
	}
	var state interp.State
	if err := json.Unmarshal(data, &state); err != nil {
		return err
	}
	r.Machine = interp.Restore(driver{r}, state)
	return nil
}

// driver is the run's [interp.Host].
type driver struct{ r *Run }

func (d driver) Now() time.Time { return d.r.now }

func (d driver) Start(task wire.Task, _ interp.How, done func(*wire.Result)) func() {
	s := &started{direct: &task, done: done}
	if !d.r.direct {
		s.task, s.direct = encode(task), nil
	}
	d.r.started = append(d.r.started, s)
	return func() { s.abandoned = true }
}
