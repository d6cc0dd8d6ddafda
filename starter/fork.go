package starter

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/record"
)

// A Fork says where a run was forked from.
type Fork struct {
	// Of is the original's id, and Step the first of its steps that was not reused.
	Of   string `json:"of"`
	Step int    `json:"step"`
}

// Repeat lets a fork call the named tools without asking, though its original has called them.
func Repeat(tools ...string) StartOption {
	return func(s *wire.Start) { s.Repeat = append(s.Repeat, tools...) }
}

// Fork starts a run that reuses the replies and results of another's steps before the
// given one, with their labels, and goes on live with today's graph. It returns its id.
//
// A reused call does not run, and is not compensated. A live call of a tool that the
// original has called is held for approval, unless the tool is fast or named by [Repeat].
// No approval or permit carries over. A fork belongs to no thread and no HTTP caller,
// and its starter is the original's, whatever [StartedBy] says.
func (c *Client) Fork(ctx context.Context, id string, step int, options ...StartOption) (string, error) {
	run, err := c.find(ctx, id)
	if err != nil {
		return "", err
	}
	original, err := record.Read(ctx, c.store(), run)
	if err != nil {
		return "", err
	}
	if err := original.CheckFork(run.Graph, min(step, wire.WholeRecord-1)); err != nil {
		return "", fmt.Errorf("%w: %w", ErrState, err)
	}
	g, err := c.Graph(ctx, run.Graph)
	if err != nil {
		return "", err
	}
	var start wire.Start
	for _, o := range options {
		o(&start)
	}
	if start.Thread != nil {
		return "", fmt.Errorf("%w: a fork cannot be a message of a thread", ErrInvalid)
	}
	for _, tool := range start.Repeat {
		if tools := spec.Of(g).Tools; tools[tool] == nil {
			return "", fmt.Errorf("%w: %s has no tool %q to repeat; %s", ErrInvalid, run.Graph, tool, spec.Suggest(tool, slices.Sorted(maps.Keys(tools))))
		}
	}
	start.Fork = &wire.Fork{Key: run.Key, ID: run.ID, Step: step, Repeat: start.Repeat}
	return c.StartJSON(ctx, g, original.Input.JSON(), append(slices.Clip(options), func(s *wire.Start) { s.Fork = start.Fork })...)
}
