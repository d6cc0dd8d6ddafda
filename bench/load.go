package main

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// turnsPerSecond is the mean rate of a million turns a day.
const turnsPerSecond = 1e6 / (24 * 60 * 60)

// load runs many agents at once, with a slow model. PostgreSQL, Temporal and each of two workers are processes of their own.
func load(ctx context.Context, l *lab) ([]row, error) {
	model := l.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Second)
		provide(w, r)
	}))
	postgres, err := l.startPostgres(ctx, "")
	if err != nil {
		return nil, err
	}
	temporal, err := l.startPart(ctx, part{Postgres: postgres.address, Dir: l.dir})
	if err != nil {
		return nil, err
	}
	var workers [2]player
	for i := range workers {
		if workers[i], err = l.startPart(ctx, part{Temporal: temporal.address, Store: postgres.address + "weir", Model: model}); err != nil {
			return nil, err
		}
	}
	g, err := agentGraph()
	if err == nil {
		err = l.connect(ctx, temporal.address, postgres.address+"weir")
	}
	if err != nil {
		return nil, err
	}

	parts := []string{"the workers", "Temporal", "PostgreSQL"}
	used := func() [3]float64 {
		return [3]float64{processorTime(workers[0].pid) + processorTime(workers[1].pid), processorTime(temporal.pid), processorTime(postgres.pid)}
	}
	runs, j := size(500, 20), job{size(10, 5), smallResult}
	turns := float64(runs * j.Turns)
	var rates [2]float64
	var each [2][3]float64 // Milliseconds of each part's processor time, for a turn.
	for i, e := range []engine{l.engineOf(g), plainEngine(l.temporal)} {
		all := func(runs int, j job) error {
			return times(ctx, runs, runs, func(ctx context.Context) error {
				_, err := e(ctx, j)
				return err
			})
		}
		if err := all(runs/10, job{1, j.Bytes}); err != nil {
			return nil, err
		}
		before, start := used(), time.Now()
		if err := all(runs, j); err != nil {
			return nil, err
		}
		rates[i] = turns / time.Since(start).Seconds()
		for k, after := range used() {
			each[i][k] = (after - before[k]) / turns
		}
	}
	rows := []row{beside(fmt.Sprintf("%d runs of %d turns at once, on PostgreSQL and two workers, with a model that takes a second", runs, j.Turns), "turns/s", rates[0], "plain loop", rates[1])}
	var cores [2]float64
	for k, name := range parts {
		rows = append(rows, beside("What one core of "+name+" carries", "turns/s", 1000/each[0][k], "plain loop", 1000/each[1][k]))
		cores[0], cores[1] = cores[0]+each[0][k]/1000*turnsPerSecond, cores[1]+each[1][k]/1000*turnsPerSecond
	}
	return append(rows, beside("Worked out from those three: a million turns a day, evenly spread", "cores", cores[0], "plain loop", cores[1])), nil
}
