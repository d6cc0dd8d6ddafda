package main

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"time"

	"github.com/weir/weir/graph"
)

type list struct {
	Items []int `json:"items"`
}

// mapped is one local step for each of n items.
func (l *lab) mapped(ctx context.Context, n int) (engine, error) {
	g, err := graph.New[list, []int](fmt.Sprint("map", n), trustedInput,
		graph.Step("each", incrementTool, graph.Each("input.items", 0), graph.With("n", "item")))
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, _ job) (string, error) {
		id, out, err := execute(ctx, l, g, list{make([]int, n)})
		if err != nil {
			return "", err
		}
		sum := 0
		for _, v := range out {
			sum += v
		}
		return id, job{Turns: n}.check(strconv.Itoa(sum))
	}, l.host(ctx, g)
}

type review struct {
	Mark string `json:"mark"`
	Text string `json:"text" weir:"untrusted"`
}

// variables is an agent whose one call gives n untrusted texts, each hidden in a variable.
func (l *lab) variables(ctx context.Context, n int) (engine, error) {
	reviews := func(context.Context, query) ([]review, error) {
		all := make([]review, n)
		for i := range all {
			// The model counts the marks in its sight, so a text that is not hidden spoils the run.
			all[i].Text = fmt.Sprint("PAGE: a review of room ", i)
		}
		all[0].Mark = "PAGE:"
		return all, nil
	}
	g, err := graph.New[request, string](fmt.Sprint("variables", n), trustedInput,
		graph.Agent("read", instructions, graph.Tool("lookup", "Reads reviews.", reviews, graph.Idempotent(), returnsTrusted)))
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, _ job) (string, error) {
		j := job{Turns: 1}
		id, answer, err := execute(ctx, l, g, request{j.prompt()})
		if err != nil {
			return "", err
		}
		return id, j.check(answer)
	}, l.host(ctx, g)
}

func scale(ctx context.Context, l *lab) (rows []row, err error) {
	n := size(200, 2)
	for _, kind := range []struct {
		name  string
		build func(context.Context, int) (engine, error)
	}{{"nodes", l.chain}, {"map items", l.mapped}, {"variables", l.variables}} {
		var engines [2]engine
		for i, count := range []int{n, 10 * n} {
			if engines[i], err = kind.build(ctx, count); err != nil {
				return nil, err
			}
		}
		var took, allocated [2][]float64
		for range 1 + size(2, 1) { // The first round warms up.
			for i, e := range engines {
				var before, after runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&before)
				start := time.Now()
				if _, err := e(ctx, job{}); err != nil {
					return nil, fmt.Errorf("%s: %w", kind.name, err)
				}
				took[i] = append(took[i], ms(time.Since(start)))
				runtime.ReadMemStats(&after)
				allocated[i] = append(allocated[i], float64(after.TotalAlloc-before.TotalAlloc)/1e6)
			}
		}
		name, base := fmt.Sprint(10*n, " ", kind.name), fmt.Sprint("Weir at ", n)
		rows = append(rows,
			beside(name+": time", "ms", median(took[1][1:]), base, median(took[0][1:])),
			beside(name+": memory allocated, with the server's", "MB", median(allocated[1][1:]), base, median(allocated[0][1:])))
	}
	return rows, nil
}
