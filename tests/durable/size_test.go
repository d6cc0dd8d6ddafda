package durable_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// measure logs what a run cost, checks that no history came near Temporal's
// limits, and returns the bytes in all of them.
func (l live) measure(r starter.Run) (total int) {
	temporal, _ := testenv.Temporal(l.t)
	histories := testenv.Histories(l.t, temporal, l.id)
	largest, longest := 0, 0
	for _, h := range histories {
		size := proto.Size(h)
		total, largest, longest = total+size, max(largest, size), max(longest, len(h.GetEvents()))
	}
	l.t.Logf("%s, %d checkpoints, %.2f MB of history in all; at most %.2f MB and %d events in one",
		r.Updated.Sub(r.Started).Round(100*time.Millisecond), len(histories)-1, float64(total)/1e6, float64(largest)/1e6, longest)
	if largest > 10<<20 || longest > 10_240 {
		l.t.Error("a history is past the size at which Temporal warns")
	}
	return total
}

// page returns about so many bytes of prose that starts with its number.
func page(n, size int) string {
	const sentence = "The river runs past the mill and under the bridge. "
	return fmt.Sprintf("Page %d. ", n) + strings.Repeat(sentence, size/len(sentence)+1)
}

func TestALongConversation(t *testing.T) {
	t.Parallel()
	turns := sized(160, 1000) // A loop that passes its conversation through history ends at turn 143.
	read := graph.Tool("read", "Reads a page.", func(_ context.Context, a args) (string, error) { return page(a.N, 5<<10), nil }, trusted)
	model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if r.Turn() < turns {
			return calls("read", r.Turn())
		}
		seen := 0
		for _, m := range r.Messages {
			if strings.Contains(m.Content, page(seen, 5<<10)) {
				seen++
			}
		}
		return says(fmt.Sprint(seen))
	})
	g := build("g", graph.Agent("reader", "Read every page.", read), graph.Limits{Turns: turns + 1, ToolCalls: turns, Tokens: 1 << 30})
	run := onServer(t, worker.Config{Model: model.Spec(), CheckpointEvery: sized(100, 0)}, g, input{})
	r := run.want(wire.Completed)
	equal(t, "pages in the last request", string(r.Output), fmt.Sprintf(`"%d"`, turns))
	if perTurn := run.measure(r) / turns; perTurn > 10<<10 {
		t.Errorf("history grew by %d bytes a turn", perTurn)
	}
}

func TestALongMap(t *testing.T) {
	t.Parallel()
	items := sized(350, 10_000)
	add := graph.Tool("add", "Adds one.", func(_ context.Context, a args) (int, error) { return a.N + 1, nil }, trusted,
		graph.Compensate(func(context.Context, args, int) error { return nil }))
	run := onServer(t, worker.Config{}, build("g", graph.Step("add", add, graph.With("n", "item"), graph.Each("input.items", 32))), input{Items: upTo(items)})
	r := run.want(wire.Completed)
	var output []int
	ok(t, json.Unmarshal(r.Output, &output))
	if !slices.Equal(output, upTo(items + 1)[1:]) {
		t.Errorf("the %d outputs are not those of the items, in order", len(output))
	}
	audit, _ := journal(t, run.store(), run.await(wire.Completed).Key)
	equal(t, "audit records", len(audit), items)
	run.measure(r)
}

func TestALargeResult(t *testing.T) {
	t.Parallel()
	type document struct {
		Text string `json:"text"`
	}
	text := page(0, sized(4, 16)<<20)
	fetch := graph.Tool("fetch", "Fetches.", func(context.Context, args) (document, error) { return document{text}, nil }, untrusted)
	same := graph.Tool("same", "Compares.", func(_ context.Context, d document) (bool, error) { return d.Text == text, nil }, graph.AcceptsUntrusted())
	g := build("g", graph.Step("fetch", fetch), graph.Step("same", same, graph.With("text", "fetch.text")), graph.Edge("fetch", "same"))
	run := onServer(t, worker.Config{}, g, input{})
	r := run.want(wire.Completed)
	equal(t, "the next tool got all of it", string(r.Output), "true")
	if size := run.measure(r); size > 100<<10 {
		t.Errorf("history holds %d bytes", size)
	}
}

func TestAResultPastTheLimitFailsOnce(t *testing.T) {
	t.Parallel()
	w := new(world)
	fetch := graph.Tool("fetch", "Fetches.", func(ctx context.Context, _ args) (string, error) {
		w.note(ctx, "fetch", 0)
		return strings.Repeat("x", spec.MaxResult), nil
	}, graph.Idempotent())
	run := onServer(t, worker.Config{}, build("g", graph.Step("fetch", fetch)), input{})
	r := run.want(wire.Failed)
	equal(t, "failure", r.Error.Message, "the result of fetch is 33554434 bytes, and the limit is 33554432 bytes (32 MiB)")
	equal(t, "effects", w.String(), "fetch(0)")
	run.measure(r)
}

func TestTheLargestGraph(t *testing.T) {
	t.Parallel()
	nodes := sized(300, spec.MaxNodes)
	add := graph.Tool("add", "Adds one.", func(_ context.Context, a args) (int, error) { return a.N + 1, nil }, trusted, graph.Fast())
	o := options{graph.Step("n0", add)}
	for i := 1; i < nodes; i++ {
		name, before := fmt.Sprint("n", i), fmt.Sprint("n", i-1)
		o = append(o, graph.Step(name, add, graph.With("n", before)), graph.Edge(before, name))
	}
	run := onServer(t, worker.Config{}, build("g", o...), input{})
	r := run.want(wire.Completed)
	equal(t, "output", string(r.Output), fmt.Sprint(nodes))
	run.measure(r)
}
