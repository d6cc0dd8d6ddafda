package starter

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/security"
)

// A Comparison says what a graph's policy would have done to stored runs. It holds none of their content.
type Comparison struct {
	// Runs and Calls count those that were compared.
	Runs    int      `json:"runs"`
	Calls   int      `json:"calls"`
	Changes []Change `json:"changes"`
	// Gaps are the runs that were compared only in part, or not at all.
	Gaps []Gap `json:"gaps"`
}

// A Change is a stored call that the gate would treat otherwise today.
type Change struct {
	Run  string `json:"run"`
	Step int    `json:"step"`
	Node string `json:"node"`
	// Tool is "(model)" for a turn.
	Tool string `json:"tool"`
	// Was and Now are allowed, held or blocked.
	Was string `json:"was"`
	Now string `json:"now"`
	// Violations are today's, and Check is the answer of today's check.
	Violations []security.Violation `json:"violations,omitempty"`
	Check      security.Verdict     `json:"check,omitempty"`
	// Invalid says that the call no longer fits its tool.
	Invalid bool `json:"invalid,omitempty"`
}

// A Gap says what could not be compared of one run.
type Gap struct {
	Run    string `json:"run"`
	Reason string `json:"reason"`
}

// CheckAgainst feeds the stored replies and results of some runs to g, and reports the
// calls that it would newly hold, block or let through. It runs g's checks and
// conditions, but no tool and no model, and stores nothing. If progress is not nil,
// it is told after each run how many are done.
func (c *Client) CheckAgainst(ctx context.Context, g graph.Any, ids []string, progress func(done int)) (Comparison, error) {
	today := spec.Of(g)
	if today.Node(today.Nodes[0].Name) == nil {
		return Comparison{}, fmt.Errorf("%w: %s was read from the store, which has neither its checks nor its conditions", ErrInvalid, g.Name())
	}
	replayed, names := make([]inproc.Replayed, len(ids)), make([]string, len(ids))
	var mu sync.Mutex
	done := 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, id := range ids {
		group.Go(func() error {
			run, err := c.record(ctx, id)
			if err != nil {
				return err
			}
			names[i] = run.ID
			if replayed[i], err = inproc.Replay(ctx, today, c.store(), run); err != nil {
				return fmt.Errorf("replay %s: %w", run.ID, err)
			}
			mu.Lock()
			defer mu.Unlock()
			if done++; progress != nil {
				progress(done)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return Comparison{}, err
	}
	all := Comparison{Changes: []Change{}, Gaps: []Gap{}}
	for i, r := range replayed {
		all.add(names[i], r)
	}
	return all, nil
}

func (c *Comparison) add(run string, r inproc.Replayed) {
	if r.Lacks != "" {
		c.Gaps = append(c.Gaps, Gap{run, r.Lacks})
		return
	}
	c.Runs, c.Calls = c.Runs+1, c.Calls+len(r.Calls)
	for _, call := range r.Calls {
		if call.Was != call.Now {
			c.Changes = append(c.Changes, Change{run, call.Step, call.Node, call.Tool, string(call.Was), string(call.Now), call.Violations, call.Check, call.Invalid})
		}
	}
	if r.Unreached > 0 {
		c.Gaps = append(c.Gaps, Gap{run, fmt.Sprintf("%s takes another way through today's graph, which leaves out %d of its calls", run, r.Unreached)})
	}
}
