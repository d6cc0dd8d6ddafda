package threads_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
)

// This is Weir's own time for a message, on an SQLite file, without Temporal and with a cold cache.
// The last 200 of 1,000 messages take turns with the first 200 of a new thread, so that both meet the same load.
func BenchmarkLongThread(b *testing.B) {
	s := must(store.Open(b.Context(), filepath.Join(b.TempDir(), "weir.db")))
	defer s.Close()
	model := fakemodel.Model(func(fakemodel.Request) fakemodel.Reply { return fakemodel.Reply{Content: "It has been noted."} })
	env := activities.Env{Graph: spec.Of(build(assistant(graph.Remember(2000)))), Store: s, Model: model.Spec()}
	note := fmt.Appendf(nil, "%q", strings.Repeat("A line of a long conversation. ", 4))
	send := func(thread string) float64 {
		began := time.Now()
		r := must(inproc.Send(b.Context(), env, wire.Staged{Value: note, Thread: &wire.Address{Name: thread}}))
		if err := r.Settle(b.Context()); err != nil || r.Run.Status != wire.Completed {
			b.Fatalf("the run is %s: %v", r.Run.Status, err)
		}
		return time.Since(began).Seconds() * 1000
	}
	var start, end []float64
	for b.Loop() {
		long := wire.NewID()
		for n := range 1000 {
			if took := send(long); n >= 800 {
				start, end = append(start, send("new "+long)), append(end, took)
			}
		}
	}
	b.ReportMetric(slices.Sorted(slices.Values(start))[len(start)/2], "ms/first-200")
	b.ReportMetric(slices.Sorted(slices.Values(end))[len(end)/2], "ms/last-200")
}
