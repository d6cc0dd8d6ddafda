package durable_test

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
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	sdk "go.temporal.io/sdk/worker"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/app/devserver"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// roleVariable makes the test binary play a [role], given as JSON, instead of running tests.
const roleVariable = "WEIR_TEST_ROLE"

// A role is a process that a test can kill: "server", "bank", "speaker", "travel" or "treasury".
type role struct {
	Name, Dir, Temporal, Queue string
	// Service is the URL of the bank, or of the supplier. API is that of the search graph.
	Service, API string
	// Secrets are those of each client of the auth service at Auth.
	Auth    string
	Secrets map[string]string
}

func (r role) database() string { return filepath.Join(r.Dir, "weir.db") }

func (r role) client(ctx context.Context) *starter.Client {
	eager := grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: 20 * time.Second})
	temporal := must(client.NewLazyClient(client.Options{
		HostPort: r.Temporal, Logger: log.NewStructuredLogger(quiet), ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{eager}},
	}))
	return must(starter.New(ctx, starter.Config{Temporal: temporal, Namespace: client.DefaultNamespace, DatabaseURL: r.database()}))
}

// play prints one line when the process is ready.
func play(encoded string) {
	go func() { // It must not outlive a test that is itself killed.
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	sdk.SetBinaryChecksum("test") // Or each start hashes the whole executable.
	var r role
	check(json.Unmarshal([]byte(encoded), &r))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	switch r.Name {
	case "server":
		fmt.Println(must(devserver.Start(ctx, devserver.Config{Dir: r.Dir, NoUI: true})).Address)
		<-ctx.Done()
	case "bank":
		fmt.Println("ready")
		context.AfterFunc(ctx, func() { fmt.Println("draining") })
		check(worker.Run(ctx, worker.Config{Client: r.client(ctx), TaskQueue: r.Queue, Logger: quiet}, payment("once", r.Service), payment("safe", r.Service, graph.Idempotent())))
	case "speaker":
		playSpeaker(ctx, r)
	case "travel":
		playTravel(ctx, r)
	case "treasury":
		playTreasury(ctx, r)
	}
}

type process struct {
	*exec.Cmd
	output *bufio.Scanner
	// address is what it printed when it was ready.
	address string
}

func spawn(t *testing.T, r role) *process {
	t.Helper()
	p := &process{Cmd: exec.Command(must(os.Executable()))}
	p.Env, p.Stderr = append(os.Environ(), roleVariable+"="+string(must(json.Marshal(r)))), os.Stderr
	must(p.StdinPipe())
	p.output = bufio.NewScanner(must(p.StdoutPipe()))
	ok(t, p.Start())
	t.Cleanup(p.kill)
	if !p.output.Scan() {
		t.Fatalf("the %s process ended before it was ready", r.Name)
	}
	p.address = p.output.Text()
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

// payment is a graph of three requests to a bank. The options are those of the second.
func payment(name, bank string, o ...graph.ToolOption) *testGraph {
	request := func(tool, from string, o ...graph.ToolOption) graph.Option {
		return graph.Step(tool, graph.Tool(tool, "Asks the bank.", func(ctx context.Context, a args) (int, error) {
			resp, err := http.Post(fmt.Sprintf("%s/%s/%d/%s", bank, tool, a.N, graph.CallID(ctx)), "", nil)
			if err != nil {
				return 0, graph.OutcomeUnknown(err)
			}
			return a.N + 1, resp.Body.Close()
		}, append(o, private, graph.Cap(secret.Confidentiality()))...), graph.With("n", from))
	}
	return build(name, request("open", "input.n"), request("pay", "open", o...), request("file", "pay"), graph.Sequence("open", "pay", "file"))
}

// A bank records each request, and holds its answer to a payment until its latch opens.
type bank struct {
	role
	*latch
	*starter.Client

	mu   sync.Mutex
	keys map[string][]string
}

func newBank(t *testing.T) *bank {
	b := &bank{latch: newLatch(t), keys: map[string][]string{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{tool}/{n}/{key}", func(_ http.ResponseWriter, r *http.Request) {
		effect := r.PathValue("tool") + "(" + r.PathValue("n") + ")"
		b.mu.Lock()
		b.keys[effect] = append(b.keys[effect], r.PathValue("key"))
		b.mu.Unlock()
		if r.PathValue("tool") == "pay" {
			_ = b.hold(args{}, 0)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	_, address := testenv.Temporal(t)
	b.role = role{Name: "bank", Dir: t.TempDir(), Temporal: address, Queue: "bank-" + wire.NewID(), Service: server.URL}
	b.Client = testenv.Client(t, b.database())
	return b
}

// pay starts a run, and returns when the bank has its payment.
func (b *bank) pay(t *testing.T, name string, n int) live {
	h := must(starter.Start(t.Context(), b.Client, payment(name, ""), input{N: n}, starter.TaskQueue(b.Queue)))
	eventually(t, "the bank has the payment", func() bool { return strings.Contains(b.ledger(), fmt.Sprintf("pay(%d)", n+1)) })
	return live{b.Client, t, h.ID}
}

// ledger lists the requests, sorted. A repeat under another key is marked.
func (b *bank) ledger() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var all []string
	for effect, keys := range b.keys {
		for _, key := range keys {
			all = append(all, effect+map[bool]string{true: " under a new key"}[key != keys[0]])
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestAToolKilledInMidCall(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	killed := spawn(t, b.role)
	retried, given, givenUp, safe := b.pay(t, "once", 10), b.pay(t, "once", 20), b.pay(t, "once", 30), b.pay(t, "safe", 40)
	killed.kill()
	b.open()
	spawn(t, b.role)

	safe.want(wire.Completed)
	for _, run := range []live{retried, given, givenUp} {
		stall := run.wantStall(wire.Unknown, "pay was interrupted and is not safe to repeat")
		equal(t, "the stalled tool", stall.Tool, "pay")
	}
	equal(t, "requests before anybody resumes", b.ledger(), "file(42) open(10) open(20) open(30) open(40) pay(11) pay(21) pay(31) pay(41) pay(41)")
	equal(t, "the key to look for at the bank", given.want(wire.Stalled).Stalls[0].Call, b.keys["pay(21)"][0])

	retried.resume(again)
	given.resume(result("77"))
	givenUp.resume(failed)
	equal(t, "output after another attempt", string(retried.want(wire.Completed).Output), "13")
	r := given.want(wire.Completed)
	equal(t, "output after a given result", string(r.Output), "78")
	equal(t, "label", r.Label, secret)
	contains(t, givenUp.want(wire.Failed).Error.Message, "a person marked it as failed")
	equal(t, "requests", b.ledger(), "file(12) file(42) file(77) open(10) open(20) open(30) open(40) pay(11) pay(11) pay(21) pay(31) pay(41) pay(41)")
}

func TestSIGTERMDrainsAWorker(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	old := spawn(t, b.role)
	run := b.pay(t, "once", 0)
	ok(t, old.Process.Signal(syscall.SIGTERM))
	old.output.Scan()
	equal(t, "the worker", old.output.Text(), "draining")
	spawn(t, b.role)
	time.Sleep(12 * time.Second) // Longer than Temporal waits for a heartbeat.
	b.open()
	ok(t, old.Wait())
	equal(t, "output", string(run.want(wire.Completed).Output), "3")
	equal(t, "requests", b.ledger(), "file(2) open(0) pay(1)")
}

func TestStoppingWaitsForTheStepInFlight(t *testing.T) {
	t.Parallel()
	w, busy := new(world), newLatch(t)
	config, g := worker.Config{Client: testenv.Client(t, "")}, build("g", middle(busy.hold)(w)...)
	stop := serve(t, config, g)
	run := start(t, config.Client, g, input{})
	busy.await(t)
	time.AfterFunc(time.Second, busy.open)
	stop()
	select {
	case <-busy.opened:
	default:
		t.Fatal("stop returned while the tool was running")
	}
	serve(t, config, g)
	run.want(wire.Completed)
	equal(t, "effects", w.String(), "a(0) b(1) c(2)")
}
