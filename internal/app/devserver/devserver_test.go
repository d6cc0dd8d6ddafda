package devserver

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

const (
	childDir = "DEVSERVER_TEST_DIR"
	queue    = "test"
)

// TestMain doubles as a process that can be killed: it prints the server's
// address, and serves until its input ends.
func TestMain(m *testing.M) {
	dir := os.Getenv(childDir)
	if dir == "" {
		os.Exit(m.Run())
	}
	s, err := Start(context.Background(), Config{Dir: dir})
	if err == nil {
		fmt.Println(s.Address)
		_, _ = io.Copy(io.Discard, os.Stdin)
		err = s.Close()
	}
	if err != nil {
		panic(err)
	}
}

type child struct {
	*exec.Cmd
	stdin  io.Closer
	stdout *bufio.Reader
	stderr bytes.Buffer
}

func spawn(t *testing.T, dir string) *child {
	t.Helper()
	c := &child{Cmd: exec.CommandContext(t.Context(), os.Args[0])}
	c.Env = append(os.Environ(), childDir+"="+dir)
	c.Stderr = &c.stderr
	stdin, err := c.StdinPipe()
	check(t, err)
	stdout, err := c.StdoutPipe()
	check(t, err)
	c.stdin, c.stdout = stdin, bufio.NewReader(stdout)
	check(t, c.Start())
	t.Cleanup(c.kill)
	return c
}

func (c *child) kill() {
	_ = c.Process.Kill()
	_ = c.Wait()
}

func (c *child) address(t *testing.T) string {
	t.Helper()
	begin := time.Now()
	line, err := c.stdout.ReadString('\n')
	if err != nil {
		c.kill()
		t.Fatalf("the server did not start: %s", &c.stderr)
	}
	t.Log("ready after", time.Since(begin))
	return strings.TrimSpace(line)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func dial(t *testing.T, address string) client.Client {
	t.Helper()
	c, err := client.Dial(client.Options{HostPort: address, Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

// errand has a timer and a retrying activity under way at once.
func errand(ctx workflow.Context) (string, error) {
	var marks []temporal.SearchAttributeUpdate
	for _, name := range []string{"WeirStatus", "WeirIntegrity", "WeirConfidentiality"} {
		marks = append(marks, temporal.NewSearchAttributeKeyKeyword(name).ValueSet("marked"))
	}
	if err := workflow.UpsertTypedSearchAttributes(ctx, marks...); err != nil {
		return "", err
	}
	timer := workflow.NewTimer(ctx, 2*time.Second)
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 5 * time.Second,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: time.Second, BackoffCoefficient: 1},
	})
	var answer string
	err := workflow.ExecuteActivity(ctx, "ask").Get(ctx, &answer)
	return answer, errors.Join(err, timer.Get(ctx, nil))
}

func serve(t *testing.T, c client.Client, ask func() (string, error)) worker.Worker {
	t.Helper()
	w := worker.New(c, queue, worker.Options{StickyScheduleToStartTimeout: time.Second})
	w.RegisterWorkflow(errand)
	w.RegisterActivityWithOptions(ask, activity.RegisterOptions{Name: "ask"})
	check(t, w.Start())
	return w
}

func TestRunsOutliveKill(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	dir := filepath.Join(t.TempDir(), "my runs? 100% #1 é")
	file := filepath.Join(dir, databaseFile)

	// The first kill lands as set-up begins, the second once part of the schema is in the log.
	for _, size := range []int64{0, 64 << 10} {
		early := spawn(t, dir)
		eventually(t, "set-up to begin", func() bool {
			info, err := os.Stat(file + "-wal")
			return err == nil && info.Size() >= size
		})
		early.kill()
	}

	first := spawn(t, dir)
	oldAddress := first.address(t)
	c := dial(t, oldAddress)
	w := serve(t, c, func() (string, error) { return "", errors.New("not yet") })
	_, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: "errand", TaskQueue: queue}, errand)
	check(t, err)
	eventually(t, "a retry", func() bool {
		run, err := c.DescribeWorkflowExecution(ctx, "errand", "")
		check(t, err)
		return len(run.PendingActivities) == 1 && run.PendingActivities[0].Attempt > 1
	})
	w.Stop()
	first.kill()

	second := spawn(t, dir)
	c = dial(t, second.address(t))
	w = serve(t, c, func() (string, error) { return "done", nil })
	var answer string
	check(t, c.GetWorkflow(ctx, "errand", "").Get(ctx, &answer))
	if answer != "done" {
		t.Errorf("the run answered %q", answer)
	}
	eventually(t, "the run to be listed", func() bool {
		found, err := c.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{
			Query: "WeirStatus = 'marked' AND WeirIntegrity = 'marked' AND WeirConfidentiality = 'marked'",
		})
		check(t, err)
		return found.Count == 1
	})
	w.Stop()

	begin := time.Now()
	check(t, second.stdin.Close())
	rest, err := io.ReadAll(second.stdout)
	check(t, errors.Join(err, second.Wait()))
	t.Log("closed after", time.Since(begin))
	if noise := string(rest) + second.stderr.String(); noise != "" {
		t.Errorf("the server printed:\n%s", noise)
	}
	if info, err := os.Stat(file); err != nil || info.Size() == 0 || info.Mode().Perm() != 0o600 {
		t.Errorf("want a private database at %s, got %v, %v", file, info, err)
	}
}

func TestPortsAndUI(t *testing.T) {
	taken, err := listen(0)
	check(t, err)
	defer taken.Close()
	port := taken.Addr().(*net.TCPAddr).Port
	dir := t.TempDir()
	s, err := Start(t.Context(), Config{Dir: dir, Port: port, UIPort: port})
	check(t, err)
	defer s.Close()

	c := dial(t, s.Address)
	_, err = c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: "waiting", TaskQueue: queue}, errand)
	check(t, err)

	const (
		run    = "/api/v1/namespaces/default/workflows/waiting"
		signal = run + "/signal/approval"
	)
	type headers = map[string]string
	for _, tc := range []struct {
		name, method, path, host string
		headers                  headers
		status                   int
		body                     string
	}{
		{"page", "GET", "/", "", nil, 200, "<html"},
		{"tunnel", "GET", run, "localhost:1", nil, 200, "errand"},
		{"no reset", "GET", "/api/v1/settings", "", nil, 200, `"WorkflowResetDisabled":true`},
		{"no news", "GET", "/api/v1/settings", "", nil, 200, `"DisableNewsFetch":true`},
		{"link from elsewhere", "GET", "/", "", headers{"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 200, "<html"},
		{"own signal", "POST", signal, "", headers{"Origin": s.UIURL, "Sec-Fetch-Site": "same-origin"}, 200, ""},
		{"rebound read", "GET", run, "localhost.other.example", nil, 403, "only as localhost"},
		{"rebound signal", "POST", signal, "other.example", headers{"Origin": "http://other.example"}, 403, "only as localhost"},
		{"other site", "POST", signal, "", headers{"Origin": "http://other.example"}, 403, "other sites"},
		{"other port", "POST", signal, "", headers{"Origin": "http://" + taken.Addr().String()}, 403, "other sites"},
		{"sandboxed page", "POST", signal, "", headers{"Origin": "null"}, 403, "other sites"},
		{"form", "POST", signal, "", headers{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403, "other sites"},
		{"frame", "GET", "/", "", headers{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, 403, "other sites"},
	} {
		req, err := http.NewRequestWithContext(t.Context(), tc.method, s.UIURL+tc.path, strings.NewReader("{}"))
		check(t, err)
		req.Host = tc.host
		for name, value := range tc.headers {
			req.Header.Set(name, value)
		}
		res, err := http.DefaultClient.Do(req)
		check(t, err)
		body, err := io.ReadAll(res.Body)
		check(t, errors.Join(err, res.Body.Close()))
		if res.StatusCode != tc.status || !strings.Contains(string(body), tc.body) {
			t.Errorf("%s: want %d with %q, got %d: %.300s", tc.name, tc.status, tc.body, res.StatusCode, body)
		}
	}
	signals := 0
	for events := c.GetWorkflowHistory(t.Context(), "waiting", "", false, 0); events.HasNext(); {
		event, err := events.Next()
		check(t, err)
		if event.GetWorkflowExecutionSignaledEventAttributes() != nil {
			signals++
		}
	}
	if signals != 1 {
		t.Errorf("%d signals reached the run, want only the UI's own", signals)
	}

	check(t, errors.Join(s.Close(), taken.Close()))
	s, err = Start(t.Context(), Config{Dir: dir, Port: port, NoUI: true, DefaultSettings: true})
	check(t, err)
	defer s.Close()
	if s.Address != address(port) || s.UIURL != "" {
		t.Errorf("want %s and no UI, got %s and %q", address(port), s.Address, s.UIURL)
	}
	_, err = dial(t, s.Address).DescribeWorkflowExecution(t.Context(), "waiting", "")
	check(t, err)
}

func TestFatalBecomesAnError(t *testing.T) {
	err := func() (err error) {
		defer recoverFatal(&err)
		(&logger{closing: t.Context()}).Fatal("cannot listen")
		return nil
	}()
	if !errors.Is(err, errFatal) || !strings.Contains(err.Error(), "cannot listen") {
		t.Errorf("got %v", err)
	}
}

func TestRefusals(t *testing.T) {
	garbage := t.TempDir()
	check(t, os.WriteFile(filepath.Join(garbage, databaseFile), bytes.Repeat([]byte("notes\n"), 100), 0o600))

	older := t.TempDir()
	_, err := prepareDatabases(older)
	check(t, err)
	db, err := sql.Open("sqlite", filepath.Join(older, databaseFile))
	check(t, err)
	_, err = db.ExecContext(t.Context(), "UPDATE schema_version SET curr_version = '0.1/0.1'")
	check(t, errors.Join(err, db.Close()))

	for want, cfg := range map[string]Config{
		"needs a folder":      {},
		"70000 is not a port": {Dir: t.TempDir(), UIPort: 70000},
		"not a database":      {Dir: garbage},
		`version "0.1/0.1"`:   {Dir: older},
	} {
		if _, err := Start(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}
