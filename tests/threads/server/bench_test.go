package server_test

import (
	"context"
	"fmt"
	"runtime"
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
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

var (
	brief fakemodel.Model = func(fakemodel.Request) fakemodel.Reply { return fakemodel.Reply{Content: "It has been noted."} }
	noter                 = must(graph.New[string, string]("noter", graph.Input(security.Trusted), graph.Agent("noter", "Note it.", graph.Remember(2000))))
	note                  = strings.Repeat("A line of a long conversation. ", 4)
)

// The last 200 of 1,000 messages take turns with the first 200 of a new thread, so that both meet the same load.
func BenchmarkLongThread(b *testing.B) {
	c := testenv.Client(b, "")
	testenv.Host(b, worker.Config{Client: c, Model: brief.Spec(), Logger: quiet}, noter)
	send := func(thread string) float64 {
		began := time.Now()
		must(must(starter.Start(b.Context(), c, noter, note, starter.InThread(thread))).Result(b.Context()))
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

// The heap of a process that hosts a graph, before and after its store gets 10,000 threads of one message each.
func BenchmarkIdleThreads(b *testing.B) {
	ctx, c := context.Background(), testenv.Client(b, "")
	testenv.Host(b, worker.Config{Client: c, Model: brief.Spec(), Logger: quiet}, noter)
	heap := func() float64 {
		time.Sleep(6 * time.Second) // The worker's maintenance has been round.
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc) / (1 << 20)
	}
	before, env := heap(), activities.Env{Graph: spec.Of(noter), Store: store.Of(c), Model: brief.Spec()}
	for b.Loop() {
		for n := range 10_000 {
			must(0, must(inproc.Send(ctx, env, wire.Staged{Value: []byte(`"Hello."`), Thread: &wire.Address{Name: fmt.Sprint(n)}})).Settle(ctx))
		}
	}
	b.ReportMetric(before, "MiB-before")
	b.ReportMetric(heap(), "MiB-after")
}
