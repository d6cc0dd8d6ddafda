package inproc

import (
	"context"
	"encoding/json"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/engine/interp"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

// Send is [Start] for a staged input. A message of a thread takes its place there with its first step.
func Send(ctx context.Context, env activities.Env, message wire.Staged) (*Run, error) {
	return startStaged(ctx, env, &store.Blob{Message: &message})
}

// Fork is [Start] for a fork of a run in the same store.
func Fork(ctx context.Context, env activities.Env, fork wire.Fork) (*Run, error) {
	return startStaged(ctx, env, &store.Blob{Fork: &fork})
}

func startStaged(ctx context.Context, env activities.Env, input *store.Blob) (*Run, error) {
	row, err := store.NewRow(input)
	if err != nil {
		return nil, err
	}
	envelope, err := json.Marshal(wire.Envelope{Ref: row.ID})
	if err != nil {
		return nil, err
	}
	r := Start(env, nil)
	r.Machine = interp.New(driver{r}, r.Run.Key, r.Run.ID, env.Graph.Name, envelope)
	return r, env.Store.Stage(ctx, r.Run.ID, row)
}
