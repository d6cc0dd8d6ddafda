package gateway

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security/token"
)

// RepliesTo returns the question or approval that the caller's reply with this key is for: the one
// that it was for when it first came, or else open, which may be empty. A protocol whose replies do
// not name their question needs this, or a repeated reply would answer the next one.
func (g *Gateway) RepliesTo(ctx context.Context, caller token.Caller, id, key, open string) (first string, err error) {
	run, err := g.findOwn(ctx, caller, id)
	if err != nil {
		return "", err
	}
	name := "reply " + wire.Digest(key)
	if open != "" {
		value, _ := json.Marshal(open) // It is a string.
		row, err := store.NewRow(&store.Blob{Supplied: value})
		if row.ID = name; err == nil {
			err = g.store.Record(ctx, run.Key, nil, row) // The first row of a name stays.
		}
		if err != nil {
			return "", err
		}
	}
	blob, _, err := g.store.Get(ctx, run.Key, name)
	if errors.Is(err, store.ErrNotFound) {
		return "", nil
	} else if err == nil {
		err = json.Unmarshal(blob.Supplied, &first)
	}
	return first, err
}

// Latest returns the place that the stream of one of the caller's runs has reached. It
// counts events above the caller's clearance, so it is only for comparing, and never for showing.
func (g *Gateway) Latest(ctx context.Context, caller token.Caller, id string) (wire.StreamID, error) {
	run, err := g.findOwn(ctx, caller, id)
	if err != nil {
		return wire.StreamID{}, err
	}
	return g.store.Latest(ctx, run.Key)
}
