package cli

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/starter"
)

// How often a run is read: often while it moves, and less while it does not.
const (
	briskPoll = 40 * time.Millisecond
	idlePoll  = 400 * time.Millisecond
)

// errStopped says that the stack that was moving a run has gone.
var errStopped = errors.New("weir dev has stopped")

// endpoints returns those of the local stack, and whether there is a Temporal to move runs.
func endpoints() (at local.Endpoints, running bool) {
	at, running = local.FromEnv().Running()
	return at, running || local.Outside()
}

// gone reports whether no stack is running or, given its Temporal's address, no longer that one.
func gone(temporal string) bool {
	at, running := endpoints()
	return !running || temporal != "" && at.Temporal != temporal
}

func historyURL(at local.Endpoints, run string) string {
	return at.TemporalUI + "/namespaces/default/workflows/" + url.PathEscape(run)
}

// A follower prints a run's steps as they happen.
type follower struct {
	*app
	client *starter.Client
	id     string
	// quiet leaves out the steps.
	quiet bool
	// takesPipedAnswers reads the answer to a question from standard input, even if that is no terminal.
	takesPipedAnswers bool
	// decide is called once for each approval, unless it fails.
	decide func(context.Context, starter.Approval) error

	// temporal is the address that the client was made for, if it is to send decisions.
	temporal string

	trail trail
	asked map[string]bool
}

func newFollower(a *app, c *starter.Client, id string) *follower {
	return &follower{app: a, client: c, id: id, trail: trail{}, asked: map[string]bool{}}
}

// follow returns nil when the run has ended or stalled.
func (f *follower) follow(ctx context.Context) error {
	noWorker := time.After(10 * time.Second)
	for pause := briskPoll; ; pause = min(pause+pause/8, idlePoll) {
		all, err := family(ctx, f.client, f.id)
		if err != nil {
			return err
		}
		// Read before the steps, so that the step that was held is shown first.
		approvals, err := f.client.Approvals(ctx, f.id, starter.Page{})
		if err != nil {
			return err
		}
		waits, err := f.client.Waits(ctx, f.id)
		if err != nil {
			return err
		}
		steps, err := f.trail.news(ctx, f.client, all)
		if err != nil {
			return err
		}
		for _, s := range steps {
			if pause = briskPoll; !f.quiet {
				f.log.step(s)
			}
		}
		if all[0].Status.Closed() || all[0].Status == starter.Stalled && slices.ContainsFunc(all, member.stalled) {
			return nil
		}
		if gone(f.temporal) {
			return errStopped
		}
		if i := slices.IndexFunc(approvals, func(a starter.Approval) bool { return !f.asked[a.ID] }); i >= 0 {
			if err := f.decide(ctx, approvals[i]); err != nil {
				return err
			}
			f.asked[approvals[i].ID] = true
			continue
		}
		if i := slices.IndexFunc(waits, func(w starter.Wait) bool { return !f.asked[w.ID] }); i >= 0 {
			if err := f.attendTo(ctx, waits[i]); err != nil {
				return err
			}
			f.asked[waits[i].ID] = true
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-noWorker:
			if len(f.trail) == 0 {
				f.log.line("No worker has taken up the run yet. It waits for one that hosts %s.", all[0].Graph)
			}
		case <-time.After(pause):
		}
	}
}
