package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

// Answer answers a question of one of the caller's runs. Those of the runs that
// it has called are not the caller's.
func (g *Gateway) Answer(ctx context.Context, caller token.Caller, id, question, answer string) error {
	run, err := g.findOwn(ctx, caller, id)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(cleared(caller, run), func(w wire.Wait) bool { return w.ID == question }) {
		return problem.New(http.StatusConflict, "the run has no open question with this id")
	}
	if err := g.client.Answer(ctx, id, question, answer); !errors.Is(err, starter.ErrUnconfirmed) {
		return refusal(err)
	}
	return nil
}

// SendEvent gives an event to a run, whoever started it.
func (g *Gateway) SendEvent(ctx context.Context, caller token.Caller, id, name, key string, value json.RawMessage) error {
	if err := require(caller, g.EventScope()); err != nil {
		return err
	}
	if err := g.limitRate(caller.Subject); err != nil {
		return err
	}
	if _, err := g.find(ctx, id); err != nil {
		return err
	}
	return refusal(g.client.SendEvent(ctx, id, name, key, value))
}

// cleared returns the waits that the caller may know of. A sleep's time can be as confidential as a question.
func cleared(caller token.Caller, run wire.Run) []wire.Wait {
	return slices.DeleteFunc(slices.Clone(run.Waits), func(w wire.Wait) bool { return !security.Cleared(caller.Clearance, w.Label) })
}

// waits returns what a run waits for, as far as the caller is cleared for it.
func (g *Gateway) waits(ctx context.Context, caller token.Caller, run wire.Run) (all []wire.OpenWait, err error) {
	for _, w := range cleared(caller, run) {
		open := wire.OpenWait{ID: w.ID, For: w.For, Event: w.Event, Label: w.Label, Until: w.Until}
		if w.Question != nil {
			question, err := g.store.Resolve(ctx, run.Key, *w.Question)
			if err != nil {
				return nil, err
			}
			open.Question = question.String()
		}
		all = append(all, open)
	}
	return all, nil
}
