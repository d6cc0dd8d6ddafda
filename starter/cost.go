package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

// Usage is what requests to one model have used, as its provider counts. It has the fields
// Model, Input, Cached (a part of Input), Output, Reasoning (a part of Output), and
// Cost, which is by the model's price at the time if it was Priced.
type Usage = wire.Usage

// A Cost adds up the requests of some runs.
type Cost struct {
	// Models has an entry for each model, or two if only some of its requests had a price.
	// The first release kept no model's name.
	Models []Usage `json:"models"`
	// Total leaves out the requests that had no price.
	Total float64 `json:"total"`
	// Elsewhere lists the runs that were called and are left out, since they are in another store.
	Elsewhere []string `json:"elsewhere,omitempty"`
}

func (c *Cost) add(usage []Usage) {
	c.Models = wire.AddUsage(c.Models, usage...)
	slices.SortStableFunc(c.Models, func(a, b Usage) int { return cmp.Compare(a.Model, b.Model) })
	for _, u := range usage {
		c.Total = wire.AddCost(c.Total, u.Cost)
	}
}

// usageOf returns a step's usage, also if the first release stored it.
func usageOf(s wire.Step) []Usage {
	if s.Usage == nil && s.Tokens != (wire.Tokens{}) {
		return []Usage{{Input: s.Tokens.Input, Output: s.Tokens.Output}}
	}
	return s.Usage
}

// RunCost returns the cost so far of a run, with all the runs that it has called.
func (c *Client) RunCost(ctx context.Context, id string) (Cost, error) {
	r, err := c.record(ctx, id)
	if err != nil {
		return Cost{}, err
	}
	return c.costWithCallees(ctx, []wire.Run{r})
}

// ThreadCost is [Client.RunCost] for all the messages of a thread.
func (c *Client) ThreadCost(ctx context.Context, t Thread) (Cost, error) {
	runs, err := c.store().Messages(ctx, t.Key, store.Page{})
	if err != nil {
		return Cost{}, err
	}
	return c.costWithCallees(ctx, runs)
}

// GraphCost returns the cost of the runs of a graph or, with an empty name, of all, that have
// started since a time. A run that another graph called counts for its own graph, and not for its caller's.
func (c *Client) GraphCost(ctx context.Context, graph string, since time.Time) (Cost, error) {
	cost := Cost{Models: []Usage{}}
	if some, err := c.Runs(ctx, Filter{Graph: graph, Page: Page{Limit: 1}}); err != nil {
		return cost, err
	} else if len(some) == 0 && graph != "" {
		return cost, fmt.Errorf("a run of the graph %q: %w; weir runs lists them", graph, ErrNotFound)
	}
	err := c.store().EachChargedStep(ctx, graph, since, func(s wire.Step) { cost.add(usageOf(s)) })
	return cost, err
}

func (c *Client) costWithCallees(ctx context.Context, runs []wire.Run) (Cost, error) {
	cost, seen := Cost{Models: []Usage{}}, map[string]bool{"": true}
	for _, r := range runs {
		seen[r.ID] = true
	}
	for i := 0; i < len(runs); i++ {
		steps, err := c.store().Steps(ctx, runs[i].Key, 0)
		if err != nil {
			return Cost{}, err
		}
		var callees []string
		for _, s := range steps {
			cost.add(usageOf(s))
			callees = append(callees, s.Callee)
		}
		for _, open := range runs[i].Callees {
			callees = append(callees, open.ID)
		}
		for _, id := range callees {
			if seen[id] {
				continue
			}
			seen[id] = true
			if callee, err := c.store().Run(ctx, id); errors.Is(err, store.ErrNotFound) {
				cost.Elsewhere = append(cost.Elsewhere, id)
			} else if runs = append(runs, callee); err != nil {
				return Cost{}, err
			}
		}
	}
	return cost, nil
}
