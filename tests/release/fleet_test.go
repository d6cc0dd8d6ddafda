package release

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/starter"
)

// errandFile pays once, reads a stranger's page, and then waits for approval to pay again.
const errandFile = `graph: errand
input: {integrity: trusted}
mcp:
  shop: {url: "${SHOP_URL}"}
tools:
  pay: {mcp: shop, source_integrity: trusted, bind: {run: input.run}}
  read: {mcp: shop, accepts_untrusted: true, idempotent: true, bind: {run: input.run}}
nodes:
  agent:
    agent: {instructions: "pay stamps, read news, pay $1", tools: [pay, read]}
`

// A fleet is worker processes of any version on one Temporal server and one store.
type fleet struct {
	*testing.T
	ctx                      context.Context
	temporal                 client.Client
	address, folder, modelAt string
	workers                  []*process

	mu    sync.Mutex
	calls []shopCall
	// hung is the first run named "hung…" that a new worker began and called read for. That call never returns.
	hung atomic.Value
}

// A shopCall is one call of a tool, and the version of the worker that made it.
type shopCall struct{ version, tool, run, name string }

type process struct {
	version string
	// identity is how the process's name begins in a history.
	identity string
	stop     func()
	kill     func() error
}

func newFleet(t *testing.T) *fleet {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	provider := httptest.NewServer(http.HandlerFunc(scriptedModel))
	t.Cleanup(provider.Close)
	f := &fleet{T: t, ctx: ctx, folder: t.TempDir(), modelAt: provider.URL}
	f.temporal, f.address = testenv.Temporal(t)
	check(t, os.WriteFile(filepath.Join(f.folder, "errand.yaml"), []byte(errandFile), 0o600))
	return f
}

func (f *fleet) command(binary string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(f.ctx, binary, args...)
	cmd.Dir, cmd.Env = f.folder, []string{
		"WEIR_DATA_DIR=" + f.folder, "WEIR_DATABASE_URL=" + filepath.Join(f.folder, "weir.db"), "TEMPORAL_ADDRESS=" + f.address,
		"OPENAI_BASE_URL=" + f.modelAt, "OPENAI_MODEL=script", "OPENAI_API_KEY=none",
	}
	return cmd
}

// shop serves the tools to one worker, and returns its URL.
func (f *fleet) shop(version string) string {
	type arguments struct {
		Run  string `json:"run"`
		Name string `json:"name"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for _, tool := range []string{"pay", "read"} {
		mcp.AddTool(server, &mcp.Tool{Name: tool, Description: tool}, func(_ context.Context, _ *mcp.CallToolRequest, a arguments) (*mcp.CallToolResult, any, error) {
			if version == "new" && tool == "read" && strings.HasPrefix(a.Run, "hung") && f.begunByNew(a.Run) && f.hung.CompareAndSwap(nil, a.Run) {
				<-f.Context().Done()
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			f.calls = append(f.calls, shopCall{version, tool, a.Run, a.Name})
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: tool + " is done"}}}, nil, nil
		})
	}
	shop := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	f.Cleanup(shop.Close)
	return shop.URL
}

// startWorker returns once Temporal has seen the worker poll.
func (f *fleet) startWorker(version, binary string) *process {
	var output strings.Builder
	cmd := f.command(binary, "worker", "-f", "errand.yaml", "--listen", "127.0.0.1:0")
	cmd.Env, cmd.Stderr = append(cmd.Env, "SHOP_URL="+f.shop(version)), &output
	check(f.T, cmd.Start())
	p := &process{version, fmt.Sprint(cmd.Process.Pid, "@"), sync.OnceFunc(func() { _ = cmd.Process.Signal(syscall.SIGTERM); _ = cmd.Wait() }), cmd.Process.Kill}
	f.Cleanup(func() {
		if p.stop(); f.Failed() {
			f.Logf("the %s worker said:\n%s", version, &output)
		}
	})
	f.workers = append(f.workers, p)
	f.until("the "+version+" worker to poll", func() bool {
		queue := must(f.temporal.DescribeTaskQueue(f.ctx, "errand", enums.TASK_QUEUE_TYPE_WORKFLOW))(f.T)
		for _, poller := range queue.GetPollers() {
			if strings.HasPrefix(poller.GetIdentity(), p.identity) {
				return true
			}
		}
		return false
	})
	return p
}

func (f *fleet) until(what string, done func() bool) {
	f.Helper()
	for end := time.Now().Add(patience); !done(); time.Sleep(500 * time.Millisecond) {
		if time.Now().After(end) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

// weir runs a command that must succeed, and decodes what it prints.
func (f *fleet) weir(into any, binary string, args ...string) {
	f.Helper()
	var stderr strings.Builder
	cmd := f.command(binary, append(args, "--json")...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		f.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	check(f.T, json.Unmarshal(out, into))
}

func (f *fleet) start(binary, id string) {
	f.weir(new(any), binary, "start", "errand", "-f", "errand.yaml", "--id", id, "--input", fmt.Sprintf(`{"run":%q}`, id))
}

// status is empty until a worker has begun the run.
func (f *fleet) status(binary, id string) starter.Status {
	var runs []starter.Run
	f.weir(&runs, binary, "runs")
	if i := slices.IndexFunc(runs, func(r starter.Run) bool { return r.ID == id }); i >= 0 {
		return runs[i].Status
	}
	return ""
}

func (f *fleet) await(binary, id string, want starter.Status) {
	f.Helper()
	start := time.Now()
	f.until(fmt.Sprint(id, " to be ", want), func() bool { return f.status(binary, id) == want })
	f.Logf("%s is %s after %s", id, want, time.Since(start).Round(100*time.Millisecond))
}

// approve sends the signal itself, since weir approve would wait for a worker to act on it.
func (f *fleet) approve(binary, id string) {
	var pending []starter.Approval
	if f.weir(&pending, binary, "approvals", id); len(pending) != 1 {
		f.Fatalf("%s waits for %d approvals, want 1", id, len(pending))
	}
	check(f.T, f.temporal.SignalWorkflow(f.ctx, id, "", "approval", map[string]any{"id": pending[0].ID, "approve": true}))
}

func (f *fleet) storeVersion() (version int) {
	db := must(sql.Open("sqlite", filepath.Join(f.folder, "weir.db")+"?_pragma=busy_timeout(10000)"))(f.T)
	defer db.Close()
	check(f.T, db.QueryRowContext(f.ctx, `SELECT max(version_id) FROM weir_migrations`).Scan(&version))
	return version
}

func (f *fleet) events(id string) (events []*history.HistoryEvent) {
	for _, h := range testenv.Histories(f, f.temporal, id) {
		events = append(events, h.GetEvents()...)
	}
	return events
}

// begunByNew looks for a task that is written as [engine, task], which the first release's are not.
func (f *fleet) begunByNew(id string) bool {
	return slices.ContainsFunc(f.events(id), func(e *history.HistoryEvent) bool {
		input := e.GetActivityTaskScheduledEventAttributes().GetInput().GetPayloads()
		return len(input) > 0 && strings.HasPrefix(string(input[0].GetData()), "[")
	})
}

// refusals counts the workflow tasks of a run that a worker has failed.
func (f *fleet) refusals(id string, by *process) (n int) {
	for _, e := range f.events(id) {
		if strings.HasPrefix(e.GetWorkflowTaskFailedEventAttributes().GetIdentity(), by.identity) {
			n++
		}
	}
	return n
}

// refusedActivity reports whether a worker has failed an activity that a run still waits for.
func (f *fleet) refusedActivity(id string, by *process) bool {
	for _, a := range must(f.temporal.DescribeWorkflowExecution(f.ctx, id, ""))(f.T).GetPendingActivities() {
		if strings.HasPrefix(a.GetLastWorkerIdentity(), by.identity) && a.GetLastFailure().GetApplicationFailureInfo() != nil {
			return true
		}
	}
	return false
}

// logFailures shows the errors that an operator would see in a run's history.
func (f *fleet) logFailures(id string) {
	for _, e := range f.events(id) {
		if failure := cmp.Or(e.GetWorkflowTaskFailedEventAttributes().GetFailure(), e.GetActivityTaskStartedEventAttributes().GetLastFailure()); failure != nil {
			f.Logf("%s: %s: %.160s", id, e.GetEventType(), failure.GetMessage())
		}
	}
}

// doneByOld lists the workflow tasks, activities and tool calls of a run that an old worker completed.
func (f *fleet) doneByOld(id string) (done []string) {
	for _, e := range f.events(id) {
		who := e.GetWorkflowTaskCompletedEventAttributes().GetIdentity() + e.GetActivityTaskCompletedEventAttributes().GetIdentity()
		if slices.ContainsFunc(f.workers, func(p *process) bool { return p.version == "old" && strings.HasPrefix(who, p.identity) }) {
			done = append(done, fmt.Sprint(e.GetEventId(), " ", e.GetEventType()))
		}
	}
	for _, c := range f.callsOf(id) {
		if c.version == "old" {
			done = append(done, c.tool+" "+c.name)
		}
	}
	return done
}

func (f *fleet) callsOf(id string) []shopCall {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.calls), func(c shopCall) bool { return c.run != id })
}

func (f *fleet) payments(id string) (names []string) {
	for _, c := range f.callsOf(id) {
		if c.tool == "pay" {
			names = append(names, c.name)
		}
	}
	return names
}
