package main

import (
	"context"
	"log/slog"
	"path/filepath"
	"strconv"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"
)

func dbosSteps(ctx dbos.Context, j job) (_ string, err error) {
	n := 0
	for range j.Turns {
		if n, err = dbos.RunAsStep(ctx, func(ctx context.Context) (int, error) { return increment(ctx, counter{n}) }); err != nil {
			return "", err
		}
	}
	return strconv.Itoa(n), nil
}

func (l *lab) dbosAgent(ctx context.Context) (engine, error) {
	ask := asker(l.modelURL)
	return l.dbos(ctx, func(ctx dbos.Context, j job) (string, error) {
		return loop(j, func(messages []message) (message, error) {
			return dbos.RunAsStep(ctx, func(ctx context.Context) (message, error) { return ask(ctx, messages) })
		}, func(q query) (string, error) {
			return dbos.RunAsStep(ctx, func(ctx context.Context) (string, error) { return lookup(ctx, q) })
		})
	})
}

func (l *lab) dbos(ctx context.Context, workflow dbos.Workflow[job, string]) (engine, error) {
	d, err := dbos.NewContext(ctx, dbos.Config{
		AppName: "bench", ApplicationVersion: "1", DatabaseURL: "sqlite:" + filepath.Join(l.dir, "dbos.db"), Logger: slog.Default(),
	})
	if err != nil {
		return nil, err
	}
	l.later(func() { _ = dbos.Shutdown(d, 10*time.Second) })
	dbos.RegisterWorkflow(d, workflow)
	return func(_ context.Context, j job) (string, error) {
		run, err := dbos.RunWorkflow(d, workflow, j)
		if err != nil {
			return "", err
		}
		answer, err := run.GetResult()
		if err != nil {
			return "", err
		}
		return run.GetWorkflowID(), j.check(answer)
	}, dbos.Launch(d)
}
