package server

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/tests/flow"
	"github.com/weir/weir/worker"
)

// hanging names the graph of a worker whose inner agent never ends its second turn.
const hanging = "hanging"

// delegator returns a graph whose agent calls another, posts, and gives that one's answer.
// The other reads a page, asks a question, tries to post, and repeats what the user said.
func delegator(post *graph.ToolDef, hangs bool) (*graph.Graph[none, string], error) {
	inner := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if hangs && r.Turn() == 1 {
			fmt.Fprintln(os.Stdout, hanging)
			select {}
		}
		script := []fakemodel.Call{{Name: "fetch", Arguments: "{}"}, {Name: "ask_user", Arguments: `{"question":"Which?"}`}, {Name: "post", Arguments: "{}"}}
		if r.Turn() < len(script) {
			return fakemodel.Reply{Calls: script[r.Turn():][:1]}
		}
		return fakemodel.Reply{Content: r.Messages[len(r.Messages)-3].Content}
	})
	outer := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if script := []string{"reader", "post"}; r.Turn() < len(script) {
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: script[r.Turn()], Arguments: "{}"}}}
		}
		return fakemodel.Reply{Content: strings.Join(r.Variables(), " ")}
	})
	fetch := graph.Tool("fetch", "", func(context.Context, none) (string, error) { return "a page", nil })
	reader := graph.AgentTool[none]("reader", "", "Read.", fetch, graph.AskUser(time.Hour), post, graph.AutoHide(false), graph.UseModel(*inner.Spec()))
	return graph.New[none, string]("delegator", graph.Input(security.Trusted), graph.OnViolation(security.Block),
		graph.Agent("agent", "Go.", reader, post, graph.UseModel(*outer.Spec())))
}

func TestAnInnerAgentAndItsQuestionOutliveKilledWorkers(t *testing.T) {
	t.Parallel()
	w := &temporal{t: t}
	database, queue := filepath.Join(t.TempDir(), "weir.db"), wire.NewID()
	_, address := testenv.Temporal(t)
	c := testenv.Client(t, database)
	post, posted := counted("post", security.Public)
	g, err := delegator(post, false)
	must(t, err)

	printed, kill := startWorker(t, hanging, address, database, queue)
	run, err := starter.Start(t.Context(), c, g, none{}, starter.TaskQueue(queue))
	must(t, err)
	giveUp := time.AfterFunc(patience, kill)
	_, err = io.ReadFull(printed, make([]byte, len(hanging)))
	if !giveUp.Stop() || err != nil {
		t.Fatalf("the inner agent never came to its second turn: %v", err)
	}
	kill()

	_, kill = startWorker(t, g.Name(), address, database, queue)
	var waits []starter.Wait
	if !w.Await(func() bool {
		waits, err = c.Waits(t.Context(), run.ID)
		return err == nil && len(waits) == 1
	}) {
		t.Fatalf("the run never came to ask: %v", err)
	}
	kill()

	testenv.Host(t, worker.Config{Client: c, TaskQueue: queue, Logger: quiet}, g)
	must(t, c.Answer(t.Context(), run.ID, waits[0].ID, "the blue one"))
	result, err := run.Result(t.Context())
	must(t, err)
	if !strings.Contains(fmt.Sprint(result), "the blue one") {
		t.Errorf("the result is %v, without the user's answer", result)
	}
	const want = "reader T/public allowed; fetch T/public allowed; ask_user U/public allowed; post U/public blocked untrusted_context; post T/public allowed"
	if got := flow.AuditLog(t, store.Of(c)); got != want || posted.Load() != 1 {
		t.Errorf("post ran %d times, and the audit log is\n\t%s\nwant\n\t%s", posted.Load(), got, want)
	}
}
