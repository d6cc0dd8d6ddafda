package main

import (
	"context"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/weir/weir/internal/app/devserver"
	"github.com/weir/weir/starter"
)

// A lab is one measure's own folder, model, server and store, so that no
// measure pays for what an earlier one left behind.
type lab struct {
	dir, modelURL, address string
	temporal               client.Client
	weir                   *starter.Client
	cleanups               []func()
}

func inLab(ctx context.Context, take func(context.Context, *lab) ([]row, error)) ([]row, error) {
	dir, err := os.MkdirTemp("", "weir-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	model := httptest.NewServer(http.HandlerFunc(provide))
	defer model.Close()
	l := &lab{dir: dir, modelURL: model.URL + "/v1"}
	defer func() {
		for _, f := range slices.Backward(l.cleanups) {
			f()
		}
	}()
	if l.temporal, l.address, err = l.server(ctx, "tuned", false); err != nil {
		return nil, err
	}
	if l.weir, err = openWeir(ctx, l.temporal, l.database()); err != nil {
		return nil, err
	}
	l.later(func() { _ = l.weir.Close() })
	return take(ctx, l)
}

func (l *lab) later(f func()) { l.cleanups = append(l.cleanups, f) }

func (l *lab) database() string { return filepath.Join(l.dir, "weir.db") }

func (l *lab) server(ctx context.Context, name string, defaults bool) (client.Client, string, error) {
	s, err := devserver.Start(ctx, devserver.Config{Dir: filepath.Join(l.dir, name), NoUI: true, DefaultSettings: defaults})
	if err != nil {
		return nil, "", err
	}
	l.later(func() { _ = s.Close() })
	c, err := dial(s.Address)
	if err != nil {
		return nil, "", err
	}
	l.later(c.Close)
	return c, s.Address, nil
}

func dial(address string) (client.Client, error) {
	return client.Dial(client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.Default())})
}

// An engine runs a job to its end, checks the result, and returns the run's id.
type engine func(context.Context, job) (string, error)

// compare returns each engine's median milliseconds for a job. After a short
// warm-up they take turns, so that a slow spell of the machine falls on all.
// The first is Weir; with -weir-only, the others get NaN.
func compare(ctx context.Context, repeats int, j job, engines ...engine) ([]float64, error) {
	medians := slices.Repeat([]float64{math.NaN()}, len(engines))
	if *weirOnly {
		engines = engines[:1]
	}
	for _, e := range engines {
		if _, err := e(ctx, job{min(j.Turns, 5), j.Bytes}); err != nil {
			return nil, err
		}
	}
	times := make([][]float64, len(engines))
	for range size(repeats, 1) {
		for i, e := range engines {
			runtime.GC()
			start := time.Now()
			if _, err := e(ctx, j); err != nil {
				return nil, err
			}
			times[i] = append(times[i], ms(time.Since(start)))
			medians[i] = median(times[i])
		}
	}
	return medians, nil
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
