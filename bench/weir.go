package main

import (
	"context"
	"fmt"
	"strconv"

	"go.temporal.io/sdk/client"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

var (
	trustedInput   = graph.Input(security.Trusted)
	returnsTrusted = graph.Returns(security.Trusted, security.Public)
	incrementTool  = graph.Tool("increment", "Adds one.", increment, graph.Fast(), graph.Transform())
)

type request struct {
	Prompt string `json:"prompt"`
}

func openWeir(ctx context.Context, c client.Client, database string) (*starter.Client, error) {
	return starter.New(ctx, starter.Config{Temporal: c, Namespace: client.DefaultNamespace, DatabaseURL: database})
}

func (l *lab) host(ctx context.Context, g graph.Any) error {
	model := &graph.Model{Name: "scripted", BaseURL: l.modelURL, APIKey: "unused"}
	stop, err := worker.Start(ctx, worker.Config{Client: l.weir, Model: model, TaskQueue: g.Name()}, g)
	if err == nil {
		l.later(stop)
	}
	return err
}

// finish waits for the workflow to complete, as the rivals do, and then reads its result.
func finish[Out any](ctx context.Context, l *lab, run *starter.Handle[Out]) (out Out, err error) {
	if err := l.temporal.GetWorkflow(ctx, run.ID, "").Get(ctx, nil); err != nil {
		return out, err
	}
	return run.Result(ctx)
}

func execute[In, Out any](ctx context.Context, l *lab, g *graph.Graph[In, Out], in In, options ...starter.StartOption) (id string, out Out, err error) {
	run, err := starter.Start(ctx, l.weir, g, in, options...)
	if err != nil {
		return "", out, err
	}
	out, err = finish(ctx, l, run)
	return run.ID, out, err
}

// agentGraph is the loop on Weir, with labels, store, audit and scanning as they are by default.
func agentGraph() (*graph.Graph[request, string], error) {
	return graph.New[request, string]("agent", trustedInput, graph.Limits{Turns: 2000, ToolCalls: 2000},
		graph.Agent("read", instructions, graph.Tool("lookup", "Reads a page.", lookup, graph.Idempotent(), returnsTrusted)))
}

// agent hosts that graph, and returns its engine.
func (l *lab) agent(ctx context.Context) (engine, error) {
	g, err := agentGraph()
	if err != nil {
		return nil, err
	}
	return l.engineOf(g), l.host(ctx, g)
}

func (l *lab) engineOf(g *graph.Graph[request, string], options ...starter.StartOption) engine {
	return func(ctx context.Context, j job) (string, error) {
		id, answer, err := execute(ctx, l, g, request{j.prompt()}, options...)
		if err != nil {
			return "", err
		}
		return id, j.check(answer)
	}
}

// chain is n local steps in sequence. Its engine ignores the job.
func (l *lab) chain(ctx context.Context, n int) (engine, error) {
	options, from := []graph.Option{trustedInput}, "input.n"
	var names []string
	for i := range n {
		name := fmt.Sprint("step", i)
		options = append(options, graph.Step(name, incrementTool, graph.With("n", from)))
		names, from = append(names, name), name
	}
	g, err := graph.New[counter, int](fmt.Sprint("chain", n), append(options, graph.Sequence(names...))...)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, _ job) (string, error) {
		id, count, err := execute(ctx, l, g, counter{})
		if err != nil {
			return "", err
		}
		return id, job{Turns: n}.check(strconv.Itoa(count))
	}, l.host(ctx, g)
}
