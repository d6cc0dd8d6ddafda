package server

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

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

// workerVariable makes the test binary a worker that a test can kill, and names its graph.
const workerVariable = "WEIR_TEST_WORKER"

// leaker returns a graph whose agent reads a page and a secret, and spends one of a permit's
// two uses. It waits for a person, and then tries to send twice more, and to post.
// Only the model of the first worker writes permits.
func leaker(post *graph.ToolDef, first bool) (*graph.Graph[none, string], error) {
	script := []string{"fetch", "secret", "send", "wait", "send", "send", "post"}
	model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if len(r.Tools) == 0 && first {
			return fakemodel.Reply{Content: `{"permits":[{"tool":"send","times":2}]}`}
		}
		if len(r.Tools) == 0 || r.Turn() >= len(script) {
			return fakemodel.Reply{Content: "done"}
		}
		return fakemodel.Reply{Calls: []fakemodel.Call{{Name: script[r.Turn()], Arguments: "{}"}}}
	})
	fetch := graph.Tool("fetch", "", func(context.Context, none) (string, error) { return "a page", nil })
	secret, _ := counted("secret", security.Private, graph.AcceptsUntrusted())
	send, _ := counted("send", security.Public, graph.Permits(2), graph.Cap(security.Private))
	wait, _ := counted("wait", security.Public, graph.AcceptsUntrusted(), graph.Cap(security.Private),
		graph.Check(func(context.Context, none) (graph.Verdict, error) { return graph.Ask("wait here"), nil }))
	return graph.New[none, string]("leaker", graph.Input(security.Trusted), graph.OnViolation(security.Block), graph.AutoHide(false),
		graph.Agent("agent", "Go.", fetch, secret, send, wait, post, graph.UseModel(*model.Spec())))
}

func serveUntilKilled(name, address, database, queue string) {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx := context.Background()
	temporal, err := client.NewLazyClient(client.Options{HostPort: address, Logger: log.NewStructuredLogger(quiet)})
	check(err)
	c, err := starter.New(ctx, starter.Config{Temporal: temporal, Namespace: client.DefaultNamespace, DatabaseURL: database})
	check(err)
	post, _ := counted("post", security.Public)
	g, err := leaker(post, true)
	if name != g.Name() {
		g, err = delegator(post, name == hanging)
	}
	check(err)
	_, err = worker.Start(ctx, worker.Config{Client: c, TaskQueue: queue, CheckpointEvery: 1, Logger: quiet}, g)
	check(err)
	_, _ = io.Copy(io.Discard, os.Stdin) // It must not outlive a test that is itself killed.
	os.Exit(1)
}

// startWorker starts a process that serves the named graph, and returns what it prints and a way to kill it.
func startWorker(t *testing.T, name, address, database, queue string) (io.Reader, func()) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	process := exec.CommandContext(t.Context(), self, address, database, queue)
	process.Env, process.Stderr = append(os.Environ(), workerVariable+"="+name), os.Stderr
	_, err = process.StdinPipe()
	must(t, err)
	printed, err := process.StdoutPipe()
	must(t, err)
	must(t, process.Start())
	return printed, func() {
		must(t, process.Process.Kill())
		_ = process.Wait() // It reports the kill.
	}
}

func TestLabelsAndPermitsOutliveAKilledWorker(t *testing.T) {
	w := &temporal{t: t}
	database, queue := filepath.Join(t.TempDir(), "weir.db"), wire.NewID()
	server, address := testenv.Temporal(t)
	c := testenv.Client(t, database)
	post, posted := counted("post", security.Public)
	g, err := leaker(post, false)
	must(t, err)

	_, kill := startWorker(t, g.Name(), address, database, queue)
	run, err := starter.Start(t.Context(), c, g, none{}, starter.TaskQueue(queue))
	must(t, err)
	var pending []starter.Approval
	if !w.Await(func() bool {
		pending, err = c.Approvals(t.Context(), "", starter.Page{})
		return err == nil && len(pending) == 1
	}) {
		t.Fatalf("the run never came to wait: %v", err)
	}
	kill()
	if len(testenv.Histories(t, server, run.ID)) < 2 {
		t.Fatal("there was no checkpoint before the kill")
	}

	testenv.Host(t, worker.Config{Client: c, TaskQueue: queue, Logger: quiet}, g)
	// Denied, it shows the model nothing that could raise its context a second time.
	w.client, w.id = server, run.ID
	w.Signal(wire.ApprovalSignal, []byte(`{"id":"`+pending[0].ID+`","approve":false}`))
	_, err = run.Result(t.Context())
	must(t, err)
	const want = "fetch T/public allowed; secret U/public allowed; send U/private permitted untrusted_context; wait U/private denied; " +
		"send U/private permitted untrusted_context; send U/private blocked untrusted_context; post U/private blocked untrusted_context confidentiality"
	if got := flow.AuditLog(t, store.Of(c)); got != want || posted.Load() != 0 {
		t.Errorf("post ran %d times, and the audit log is\n\t%s\nwant\n\t%s", posted.Load(), got, want)
	}
}
