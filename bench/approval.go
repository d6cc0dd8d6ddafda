package main

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
)

// gated is a graph whose one call needs an approval. Its result is when the tool started.
func gated() (*graph.Graph[counter, int64], error) {
	send := func(context.Context, counter) (int64, error) { return time.Now().UnixMicro(), nil }
	return graph.New[counter, int64]("gated", graph.Input(security.Untrusted),
		graph.Step("send", graph.Tool("send", "Has an effect.", send), graph.With("n", "input.n")))
}

// park starts a run, and returns once it waits for a person.
func (l *lab) park(ctx context.Context, g *graph.Graph[counter, int64]) (*starter.Handle[int64], error) {
	h, err := starter.Start(ctx, l.weir, g, counter{1}, starter.TaskQueue(g.Name()))
	if err != nil {
		return nil, err
	}
	run, err := l.weir.WaitUntil(ctx, h.ID, func(s starter.Status) bool { return s != starter.Running })
	if err == nil && run.Status != starter.Waiting {
		err = fmt.Errorf("a run that should wait is %s", run.Status)
	}
	return h, err
}

func approval(ctx context.Context, l *lab) ([]row, error) {
	g, err := gated()
	if err != nil {
		return nil, err
	}
	if err := l.host(ctx, g); err != nil {
		return nil, err
	}
	var delays []float64
	for range 1 + size(31, 1) {
		run, err := l.park(ctx, g)
		if err != nil {
			return nil, err
		}
		asked, err := l.weir.Approvals(ctx, run.ID, starter.Page{})
		if err != nil {
			return nil, err
		}
		if len(asked) != 1 {
			return nil, fmt.Errorf("a waiting run has %d approvals", len(asked))
		}
		time.Sleep(50 * time.Millisecond) // A person answers a run that has come to rest.
		sent := time.Now()
		if err := l.weir.Approve(ctx, asked[0].ID); err != nil {
			return nil, err
		}
		started, err := finish(ctx, l, run)
		if err != nil {
			return nil, err
		}
		delays = append(delays, ms(time.UnixMicro(started).Sub(sent)))
	}
	return []row{{measure: "From an approval to the tool starting", unit: "ms", weir: median(delays[1:])}}, nil
}
