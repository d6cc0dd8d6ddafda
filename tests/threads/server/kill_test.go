package server_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	sdk "go.temporal.io/sdk/worker"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// workerVariable makes the test binary a worker process, with the [settings] in it.
const workerVariable = "WEIR_TEST_THREAD_WORKER"

type settings struct{ Temporal, Database, Queue, Auth, Model string }

// playWorker prints the address of its HTTP API when it is ready.
func playWorker(encoded string) {
	var s settings
	must(0, json.Unmarshal([]byte(encoded), &s))
	sdk.SetBinaryChecksum("test")
	ctx, g := context.Background(), chat(graph.TrustCallers("ana"))
	temporal := must(client.Dial(client.Options{HostPort: s.Temporal, Logger: log.NewStructuredLogger(quiet)}))
	config := worker.Config{
		Client:    must(starter.New(ctx, starter.Config{Temporal: temporal, DatabaseURL: s.Database})),
		Verifier:  must(token.NewVerifier(ctx, token.VerifierConfig{AuthURL: s.Auth, Logger: quiet})),
		TaskQueue: s.Queue, Model: &graph.Model{Name: "echo", BaseURL: s.Model}, Logger: quiet,
	}
	must(worker.Start(ctx, config, g))
	fmt.Println(httptest.NewServer(must(worker.Handler(config, g))).URL)
	_, _ = io.Copy(io.Discard, os.Stdin) // It must not outlive a test that is itself killed.
}

// A fleet is two worker processes.
type fleet struct {
	t *testing.T
	settings
	tokens map[string]string

	mu    sync.Mutex
	urls  [2]string
	kills [2]func()
}

func newFleet(t *testing.T, model fakemodel.Model) *fleet {
	f := &fleet{t: t, tokens: map[string]string{}, settings: settings{Database: postgres(t), Queue: wire.NewID()}}
	folder := must(authserver.Open(t.TempDir()))
	must(folder.GenerateKey())
	auth, provider := httptest.NewServer(must(authserver.NewHandler(folder, authserver.Config{Logger: quiet}))), httptest.NewServer(model)
	t.Cleanup(auth.Close)
	t.Cleanup(provider.Close)
	for _, id := range []string{"ana", "rui"} {
		secret := must(folder.AddClient(authserver.Client{ID: id, Scopes: []string{"chat:invoke"}}))
		f.tokens[id] = must(token.NewSource(token.Credentials{AuthURL: auth.URL, ClientID: id, ClientSecret: secret}).Token(t.Context(), "chat", "chat:invoke"))
	}
	_, f.Temporal = testenv.Temporal(t)
	f.Auth, f.Model = auth.URL, provider.URL
	f.replace(0)
	f.replace(1)
	return f
}

// replace kills one of the workers, and starts another in its place.
func (f *fleet) replace(i int) {
	if f.kills[i] != nil {
		f.kills[i]()
	}
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), workerVariable+"="+string(must(json.Marshal(f.settings)))), os.Stderr
	must(cmd.StdinPipe())
	output := bufio.NewScanner(must(cmd.StdoutPipe()))
	must(0, cmd.Start())
	f.kills[i] = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	f.t.Cleanup(f.kills[i])
	equal(f.t, "the worker is ready", output.Scan(), true)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.urls[i] = output.Text()
}

// call sends a request to one worker until it gets an answer. The key is also the input.
func (f *fleet) call(i int, caller, method, path, key string) (int, string) {
	for ; f.t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
		f.mu.Lock()
		r := must(http.NewRequest(method, f.urls[i%2]+"/chat"+path, strings.NewReader(`"`+key+`"`)))
		f.mu.Unlock()
		r.Header = http.Header{"Authorization": {"Bearer " + f.tokens[caller]}, "Idempotency-Key": {key}, "Prefer": {"wait=0"}}
		if resp, err := http.DefaultClient.Do(r); err == nil {
			body, err := io.ReadAll(resp.Body)
			if _ = resp.Body.Close(); err == nil && resp.StatusCode != http.StatusServiceUnavailable {
				return resp.StatusCode, string(body)
			}
		}
	}
	return 0, ""
}

func TestTwentyMessagesAtOnceThroughKills(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var answered []string
	f := newFleet(t, func(r fakemodel.Request) fakemodel.Reply {
		reply := echo(r)
		mu.Lock()
		defer mu.Unlock()
		answered = slices.Compact(append(answered, reply.Content)) // A turn that a kill cuts short is asked again.
		return reply
	})
	progress := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(answered)
	}
	const messages = "/threads/trip/messages"
	_, before := f.call(0, "rui", "GET", "/threads/trip", "")
	var senders sync.WaitGroup
	for n := range 40 { // Each is sent to both workers.
		senders.Go(func() {
			if status, body := f.call(n, "ana", "POST", messages, fmt.Sprint("m", n/2)); status != 200 && status != 202 {
				t.Errorf("message %d: %d %s", n/2, status, body)
			}
		})
	}
	c := testenv.Client(t, f.Database)
	eventually(t, func() bool { return len(must(c.Threads(t.Context(), "", starter.Page{}))) > 0 })
	for i, after := range []int{0, 6, 13} {
		eventually(t, func() bool { return progress() >= after })
		f.replace(i % 2)
	}
	senders.Wait()

	var inputs, outputs []string
	thread := must(c.Thread(t.Context(), "trip"))
	for _, m := range must(c.Messages(t.Context(), thread, starter.Page{})) {
		equal(t, "status", must(c.Wait(patient(t), m.Run.ID)).Status, starter.Completed)
	}
	for _, m := range must(c.Messages(t.Context(), thread, starter.Page{})) {
		inputs = append(inputs, strings.Trim(string(m.Input), `"`))
		outputs = append(outputs, strings.Trim(string(m.Run.Output), `"`))
		equal(t, "what a message was shown", outputs[len(outputs)-1], strings.Join(inputs, " "))
	}
	equal(t, "runs", len(must(c.Runs(t.Context(), starter.Filter{}))), 20)
	equal(t, "different messages", len(slices.Compact(slices.Sorted(slices.Values(inputs)))), 20)
	equal(t, "the model's replies", strings.Join(answered[:progress()], "\n"), strings.Join(outputs, "\n"))

	want := func(status int, part, caller, method, path, key string) {
		t.Helper()
		if got, body := f.call(0, caller, method, path, key); got != status || !strings.Contains(body, part) {
			t.Errorf("%s %s as %s: %d %s, want %d with %s", method, path, caller, got, body, status, part)
		}
	}
	want(200, `"seq":20,"input":"`+inputs[19], "ana", "GET", "/threads/trip?offset=19", "")
	want(200, `"name":"trip","graph":"chat","count":20`, "ana", "GET", "/threads", "")
	want(400, "limit", "ana", "GET", "/threads?limit=101", "")
	want(409, "another request", "ana", "POST", "/threads/other/messages", "m1")
	want(422, "queue, refuse or cancel", "ana", "POST", messages+"?when_busy=later", "x")
	want(422, "printable ASCII", "ana", "POST", "/threads/a%00b/messages", "y")
	want(202, `"thread":"trip"`, "ana", "POST", messages, "hold")
	want(409, "busy", "ana", "POST", messages+"?when_busy=refuse", "z")

	want(404, before, "rui", "GET", "/threads/trip", "")
	want(404, before, "rui", "GET", "/threads/"+thread.Key, "")
	want(200, `{"threads":[]}`, "rui", "GET", "/threads", "")
	for _, key := range []string{"m1", "again"} { // Ana's thread is busy, and has had the first key.
		var run wire.Answer
		_, body := f.call(0, "rui", "POST", messages+"?when_busy=refuse", key)
		must(0, json.Unmarshal([]byte(body), &run))
		inputs = append(inputs, key)
		world{c, t}.want(run.ID, starter.Completed, strings.Join(inputs[20:], " "))
	}
}
