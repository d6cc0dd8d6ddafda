package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/starter"
)

// idleWindow is how long callers have to settle, and then how long their statements are counted.
const idleWindow = 2 * time.Second

// idle has PostgreSQL count the statements of callers who each wait for a run in which nothing
// happens. The runs are only records in the store, since no worker or workflow has a part in this.
func idle(ctx context.Context, l *lab) (rows []row, err error) {
	postgres, err := l.startPostgres(ctx, "-c shared_preload_libraries=pg_stat_statements -c fsync=off")
	if err != nil {
		return nil, err
	}
	c, err := openWeir(ctx, nil, postgres.address+"weir")
	if err != nil {
		return nil, err
	}
	defer c.Close()
	few, many := 10, size(1000, 20)
	err = execSQL(ctx, postgres.address+"postgres", "CREATE EXTENSION pg_stat_statements")
	for i := 0; i < many && err == nil; i++ {
		id := fmt.Sprint("run", i)
		err = store.Of(c).Record(ctx, id, &wire.Journal{Run: &wire.Run{ID: id, Key: id, Graph: "g", Status: wire.Waiting, Version: 1}})
	}
	if err != nil {
		return nil, err
	}
	for _, kind := range []struct {
		name string
		wait func(context.Context, *starter.Client, string) error
	}{{"waiting callers", waitForEnd}, {"idle streams", followEvents}} {
		wait := func(ctx context.Context, i int) error { return kind.wait(ctx, c, fmt.Sprint("run", i)) }
		base, baseErr := statementRate(ctx, postgres.address+"postgres", few, wait)
		rate, err := statementRate(ctx, postgres.address+"postgres", many, wait)
		if err := errors.Join(baseErr, err); err != nil {
			return nil, err
		}
		rows = append(rows, beside(fmt.Sprintf("Statements sent to the store by %d %s", many, kind.name), "a second", rate, fmt.Sprint("Weir with ", few), base))
	}
	return rows, nil
}

func waitForEnd(ctx context.Context, c *starter.Client, id string) error {
	_, err := c.Wait(ctx, id)
	return err
}

func followEvents(ctx context.Context, c *starter.Client, id string) (err error) {
	for _, err = range c.Events(ctx, id, "") {
		if err != nil {
			break
		}
	}
	return err
}

// statementRate returns the statements a second that the database weir gets while n callers wait, once they have settled.
func statementRate(ctx context.Context, admin string, n int, wait func(context.Context, int) error) (float64, error) {
	conn, err := pgx.Connect(ctx, admin)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	var callers sync.WaitGroup
	waiting, stop := context.WithCancelCause(ctx)
	defer func() { stop(nil); callers.Wait() }()
	for i := range n {
		callers.Go(func() { stop(wait(waiting, i)) })
	}
	var counts [2]float64
	for i := range counts {
		time.Sleep(idleWindow)
		err = errors.Join(err, conn.QueryRow(ctx, `SELECT SUM(calls)::float FROM pg_stat_statements s JOIN pg_database d ON d.oid = s.dbid WHERE datname = 'weir'`).Scan(&counts[i]))
	}
	return (counts[1] - counts[0]) / idleWindow.Seconds(), errors.Join(err, context.Cause(waiting))
}
