package main

import (
	"context"
	"time"

	"github.com/sashabaranov/go-openai"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// plainLoop is the loop as people write it by hand on Temporal.
func plainLoop(ctx workflow.Context, j job) (string, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: 2 * time.Minute})
	return loop(j, func(messages []message) (reply message, err error) {
		err = workflow.ExecuteActivity(ctx, "model", messages).Get(ctx, &reply)
		return reply, err
	}, func(q query) (page string, err error) {
		err = workflow.ExecuteActivity(ctx, lookup, q).Get(ctx, &page)
		return page, err
	})
}

// plain hosts the loop, and returns its engine.
func (l *lab) plain(c client.Client, tools ...openai.Tool) (engine, error) {
	w := worker.New(c, "plain", worker.Options{})
	w.RegisterWorkflow(plainLoop)
	w.RegisterActivity(lookup)
	w.RegisterActivityWithOptions(asker(l.modelURL, tools...), activity.RegisterOptions{Name: "model"})
	if err := w.Start(); err != nil {
		return nil, err
	}
	l.later(w.Stop)
	return plainEngine(c), nil
}

func plainEngine(c client.Client) engine {
	return func(ctx context.Context, j job) (string, error) {
		run, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: "plain", EnableEagerStart: true}, plainLoop, j)
		if err != nil {
			return "", err
		}
		var answer string
		if err := run.Get(ctx, &answer); err != nil {
			return "", err
		}
		return run.GetID(), j.check(answer)
	}
}
