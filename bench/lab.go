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
	l := &lab{dir: dir}
	l.modelURL = l.serve(http.HandlerFunc(provide))
	defer l.close()
	if l.temporal, l.address, err = l.server(ctx, "tuned", false); err != nil {
		return nil, err
	}
	weir, err := openWeir(ctx, l.temporal, l.database())
	if l.weir = weir; err != nil {
		return nil, err
	}
	l.later(func() { _ = weir.Close() })
	return take(ctx, l)
}

func (l *lab) later(f func()) { l.cleanups = append(l.cleanups, f) }

func (l *lab) close() {
	for _, f := range slices.Backward(l.cleanups) {
		f()
	}
}

// serve returns the address of a handler on loopback.
func (l *lab) serve(h http.Handler) string {
	server := httptest.NewServer(h)
	l.later(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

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
	return client.Dial(client.Options{
		HostPort: address, Logger: log.NewStructuredLogger(slog.Default()),
		ConnectionOptions: client.ConnectionOptions{GrpcCompression: &client.GrpcCompressionNone{}}, // As in weir dev.
	})
}

// An engine runs a job to its end, checks the result, and returns the run's id.
type engine func(context.Context, job) (string, error)

// A timing is the median milliseconds that a job took, and the mean of this process's processor time.
type timing struct{ wall, cpu float64 }

// compare times each engine on a job. After a short warm-up they take turns, so
// that a slow spell of the machine falls on all. The first is Weir; with -weir-only, the others get NaN.
func compare(ctx context.Context, repeats int, j job, engines ...engine) ([]timing, error) {
	timings := slices.Repeat([]timing{{math.NaN(), math.NaN()}}, len(engines))
	if *weirOnly {
		engines = engines[:1]
	}
	for _, e := range engines {
		if _, err := e(ctx, job{min(j.Turns, 5), j.Bytes}); err != nil {
			return nil, err
		}
	}
	times, used := make([][]float64, len(engines)), make([]float64, len(engines))
	for range size(repeats, 1) {
		for i, e := range engines {
			runtime.GC()
			before, start := processorTime(os.Getpid()), time.Now()
			if _, err := e(ctx, j); err != nil {
				return nil, err
			}
			times[i] = append(times[i], ms(time.Since(start)))
			used[i] += processorTime(os.Getpid()) - before
			timings[i] = timing{median(times[i]), used[i] / float64(len(times[i]))}
		}
	}
	return timings, nil
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func percentile(values []float64, p int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)-1)*p/100]
}
