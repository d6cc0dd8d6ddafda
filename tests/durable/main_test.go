// Package durable_test shows that a run survives checkpoints, deploys, outages
// and crashes with its labels intact and no effect repeated.
package durable_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
)

var full = flag.Bool("full", false, "run the crash test and the long runs at their full size")

var quiet = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		play(role)
		return
	}
	// These tests mostly wait, for backoffs and for dead workers to be noticed.
	check(flag.Set("test.parallel", "12"))
	testenv.Main(m)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q does not say %q", got, want)
		}
	}
}

// sized returns the size of a test: short by default, and long with -full.
func sized(short, long int) int {
	if *full {
		return long
	}
	return short
}

// patient returns a context that ends long after a loaded machine would have finished.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(sized(8, 60))*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := patient(t); !holds(); time.Sleep(50 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

type input struct {
	N     int   `json:"n,omitempty"`
	Items []int `json:"items,omitempty"`
}

type args struct {
	N int `json:"n,omitempty"`
	M int `json:"m,omitempty"`
}

type (
	testGraph = graph.Graph[input, json.RawMessage]
	options   = []graph.Option
)

func build(name string, o ...graph.Option) *testGraph {
	return must(graph.New[input, json.RawMessage](name, append(options{graph.Input(security.Trusted)}, o...)...))
}

var (
	trusted   = graph.Returns(security.Trusted, security.Public)
	untrusted = graph.Returns(security.Untrusted, security.Public)
	private   = graph.Returns(security.Trusted, security.Private)
	asks      = graph.Check(func(context.Context, args) (graph.Verdict, error) { return graph.Ask("it always asks"), nil })
)

// A world records what the tools of one run did, such as "pay(3)" or "undo-pay(3)".
type world struct {
	mu      sync.Mutex
	effects []string
	// keys holds, for each idempotency key, the tool and argument that it came with.
	keys map[string]string
}

// note records an effect, and returns how often it has now happened.
func (w *world) note(ctx context.Context, name string, n int) (times int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	effect := fmt.Sprintf("%s(%d)", name, n)
	w.effects = append(w.effects, effect)
	if w.keys == nil {
		w.keys = map[string]string{}
	}
	w.keys[graph.CallID(ctx)] = strings.TrimPrefix(effect, "undo-")
	for _, e := range w.effects {
		if e == effect {
			times++
		}
	}
	return times
}

func (w *world) list() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.effects)
}

func (w *world) String() string { return strings.Join(w.list(), " ") }

// A behaviour decides how the nth call with one argument ends. Nil succeeds.
type behaviour func(a args, nth int) error

func always(err error) behaviour { return func(args, int) error { return err } }

func first(times int, err error) behaviour {
	return func(_ args, nth int) error {
		if nth <= times {
			return err
		}
		return nil
	}
}

func on(n int, err error) behaviour {
	return func(a args, _ int) error {
		if a.N == n {
			return err
		}
		return nil
	}
}

// tool returns a tool that gives n+m+1. It is trusted unless its options say otherwise.
func (w *world) tool(name string, b behaviour, o ...graph.ToolOption) *graph.ToolDef {
	return graph.Tool(name, "Adds one.", func(ctx context.Context, a args) (int, error) {
		if nth := w.note(ctx, name, a.N); b != nil {
			if err := b(a, nth); err != nil {
				return 0, err
			}
		}
		return a.N + a.M + 1, nil
	}, append([]graph.ToolOption{trusted}, o...)...)
}

// step returns a node that calls a tool of the same name with the value at from.
func (w *world) step(name, from string, b behaviour, o ...graph.ToolOption) graph.Option {
	return graph.Step(name, w.tool(name, b, o...), graph.With("n", from))
}

// each is step for every item of the input.
func (w *world) each(name string, concurrency int, b behaviour, o ...graph.ToolOption) graph.Option {
	return graph.Step(name, w.tool(name, b, o...), graph.With("n", "item"), graph.Each("input.items", concurrency))
}

// join is step with two inputs.
func (w *world) join(name, n, m string, o ...graph.ToolOption) graph.Option {
	return graph.Step(name, w.tool(name, nil, o...), graph.With("n", n), graph.With("m", m))
}

func (w *world) undo(name string, b behaviour) graph.ToolOption {
	return graph.Compensate(func(ctx context.Context, a args, _ int) error {
		if nth := w.note(ctx, "undo-"+name, a.N); b != nil {
			return b(a, nth)
		}
		return nil
	})
}

// A latch holds a tool in mid-call until the test opens it.
type latch struct {
	reached, opened chan struct{}
	reach, open     func()
}

func newLatch(t *testing.T) *latch {
	l := &latch{reached: make(chan struct{}), opened: make(chan struct{})}
	l.reach, l.open = sync.OnceFunc(func() { close(l.reached) }), sync.OnceFunc(func() { close(l.opened) })
	context.AfterFunc(t.Context(), l.open)
	return l
}

func (l *latch) hold(args, int) error {
	l.reach()
	<-l.opened
	return nil
}

func (l *latch) await(t *testing.T) {
	t.Helper()
	select {
	case <-l.reached:
	case <-patient(t).Done():
		t.Fatal("the tool was never called")
	}
}

func upTo(n int) []int {
	items := make([]int, n)
	for i := range items {
		items[i] = i
	}
	return items
}
