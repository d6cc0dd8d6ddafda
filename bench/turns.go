package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
)

const smallResult, largeResult = 100, 5000

// agents returns the loop on Weir, on plain Temporal and on DBOS.
func (l *lab) agents(ctx context.Context) ([]engine, error) {
	weir, weirErr := l.agent(ctx)
	plain, plainErr := l.plain(l.temporal)
	light, dbosErr := l.dbosAgent(ctx)
	return []engine{weir, plain, light}, errors.Join(weirErr, plainErr, dbosErr)
}

func shortTurns(ctx context.Context, l *lab) ([]row, error) {
	return turns(ctx, l, 15, job{size(10, 2), smallResult})
}

func longTurns(ctx context.Context, l *lab) ([]row, error) {
	return turns(ctx, l, 2, job{size(100, 2), largeResult})
}

func turns(ctx context.Context, l *lab, repeats int, j job) ([]row, error) {
	engines, err := l.agents(ctx)
	if err != nil {
		return nil, err
	}
	c, _, err := l.server(ctx, "default", true)
	if err != nil {
		return nil, err
	}
	untuned, err := l.plain(c)
	if err != nil {
		return nil, err
	}
	t, err := compare(ctx, repeats, j, append(engines, untuned)...)
	if err != nil {
		return nil, err
	}
	name, n := fmt.Sprintf("A turn, at %d turns of %d bytes", j.Turns, j.Bytes), float64(j.Turns)
	return []row{
		beside(name, "ms", t[0].wall/n, "plain loop", t[1].wall/n),
		beside("", "ms", t[0].wall/n, "plain loop, default server", t[3].wall/n),
		beside("", "ms", t[0].wall/n, "DBOS", t[2].wall/n),
		beside("Its processor time, with the server's", "ms", t[0].cpu/n, "plain loop", t[1].cpu/n),
	}, nil
}

func parallel(ctx context.Context, l *lab) ([]row, error) {
	engines, err := l.agents(ctx)
	if err != nil {
		return nil, err
	}
	runs, j := size(16, 2), job{size(10, 2), smallResult}
	for i, e := range engines {
		engines[i] = func(ctx context.Context, j job) (string, error) {
			return "", times(ctx, runs, runs, func(ctx context.Context) error {
				_, err := e(ctx, j)
				return err
			})
		}
	}
	t, err := compare(ctx, 3, j, engines...)
	if err != nil {
		return nil, err
	}
	name, n := fmt.Sprintf("%d runs at once", runs), float64(1000*runs*j.Turns)
	return []row{
		beside(name, "turns/s", n/t[0].wall, "plain loop", n/t[1].wall),
		beside("", "turns/s", n/t[0].wall, "DBOS", n/t[2].wall),
	}, nil
}

// times calls f n times, so many at once.
func times(ctx context.Context, n, atOnce int, f func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for range n {
		group.Go(func() error { return f(ctx) })
	}
	return group.Wait()
}

func localStep(ctx context.Context, l *lab) ([]row, error) {
	n := size(1000, 5)
	weir, weirErr := l.chain(ctx, n)
	light, dbosErr := l.dbos(ctx, dbosSteps)
	if err := errors.Join(weirErr, dbosErr); err != nil {
		return nil, err
	}
	t, err := compare(ctx, 5, job{Turns: n}, weir, light)
	if err != nil {
		return nil, err
	}
	return []row{
		beside(fmt.Sprintf("A `Fast` step, of %d in sequence", n), "ms", t[0].wall/float64(n), "DBOS", t[1].wall/float64(n)),
		beside("Its processor time, with the server's", "ms", t[0].cpu/float64(n), "DBOS", t[1].cpu/float64(n)),
	}, nil
}
