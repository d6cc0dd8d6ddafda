package durable_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	sdk "go.temporal.io/sdk/worker"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// A callee stands in for the HTTP API of another graph. Its runs wait until its latch opens, except that for -1.
type callee struct {
	*latch
	url     string
	started atomic.Int64
}

func newCallee(t *testing.T) *callee {
	c, mux := &callee{latch: newLatch(t)}, http.NewServeMux()
	quick := "callee-" + wire.NewID()
	mux.HandleFunc("POST /callee/invoke", func(w http.ResponseWriter, r *http.Request) {
		var in input
		check(json.NewDecoder(r.Body).Decode(&in))
		answer := wire.Answer{ID: "callee-" + r.Header.Get("Idempotency-Key"), Status: wire.Waiting}
		if c.started.Add(1); in.N == -1 {
			answer.ID = quick
		}
		_ = json.NewEncoder(w).Encode(answer)
	})
	mux.HandleFunc("GET /callee/runs/{id}", func(w http.ResponseWriter, r *http.Request) {
		answer, hold := wire.Answer{ID: r.PathValue("id"), Status: wire.Completed, Output: json.RawMessage("1")}, time.Millisecond
		if r.Header.Get("Prefer") != "" {
			hold = 20 * time.Second
		}
		if answer.ID != quick {
			select {
			case <-c.opened:
			case <-time.After(hold):
				answer.Status = wire.Waiting
			}
		}
		_ = json.NewEncoder(w).Encode(answer)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

var callsCallee = graph.Step("call", graph.Peer[input, int]("callee", "Waits."), graph.With("n", "item"), graph.Each("input.items", 100))

func callerCredentials(t *testing.T) token.Credentials {
	_, credentials := authService(t, authserver.Client{ID: "caller", Scopes: []string{"callee:invoke"}})
	return credentials["caller"]
}

func TestWaitingCallersLeaveTheWorkerFree(t *testing.T) {
	t.Parallel()
	const slots, callers = 70, 80
	server, _ := testenv.Temporal(t)
	other, c, queue, g := newCallee(t), testenv.Client(t, ""), "slots-"+wire.NewID(), build("g", callsCallee)
	own := sdk.New(server, queue, sdk.Options{MaxConcurrentActivityExecutionSize: slots})
	config := worker.Config{Client: c, TaskQueue: queue, Tokens: token.NewSource(callerCredentials(t)), Peers: map[string]string{"callee": other.url}, Logger: quiet}
	ok(t, worker.Register(t.Context(), own, config, g))
	ok(t, own.Start())
	t.Cleanup(own.Stop)

	waiting := start(t, c, g, input{Items: upTo(callers)})
	eventually(t, "all callers wait", func() bool { return len(must(c.Run(t.Context(), waiting.id)).Callees) == callers })
	// A caller that holds a slot gives it up only after five minutes.
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	quick, err := c.Wait(ctx, start(t, c, g, input{Items: []int{-1}}).id)
	ok(t, err)
	equal(t, "the quick callee's answer", string(quick.Output), "[1]")
	other.open()
	equal(t, "answers", strings.Count(string(waiting.want(wire.Completed).Output), "1"), callers)
}

func TestACancelEndsACallThatCouldNotBeSent(t *testing.T) {
	t.Parallel()
	for _, down := range []string{"the auth service is unavailable", "callee cannot be reached"} {
		t.Run(down, func(t *testing.T) {
			t.Parallel()
			other, credentials := newCallee(t), callerCredentials(t)
			gone := httptest.NewServer(nil)
			config := worker.Config{Peers: map[string]string{"callee": other.url}}
			if strings.Contains(down, "auth") {
				auth := must(url.Parse(credentials.AuthURL))
				auth.Host = newRelay(t, "").address
				credentials.AuthURL = auth.String()
			} else {
				config.Peers["callee"] = gone.URL
			}
			gone.Close()
			config.Tokens = token.NewSource(credentials)
			run := onServer(t, config, build("g", callsCallee), input{Items: upTo(1)})
			eventually(t, "the run is delayed", func() bool { return must(run.Run(t.Context(), run.id)).Delay == down })
			time.Sleep(time.Second) // Long enough, on most machines, for another attempt.
			run.cancel()
			run.want(wire.Cancelled)
			equal(t, "runs of the callee", other.started.Load(), 0)
		})
	}
}

func TestAHiccupOfTemporalDoesNotCancelATurn(t *testing.T) {
	t.Parallel()
	_, address := testenv.Temporal(t)
	var refused, requests atomic.Int64
	back := newLatch(t)
	// Temporal is out of reach until one heartbeat has given up on it.
	hiccup := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, o ...grpc.CallOption) error {
		if !strings.HasSuffix(method, "/RecordActivityTaskHeartbeat") {
			return invoke(ctx, method, request, reply, conn, o...)
		}
		if refused.Add(1) == 1 {
			<-ctx.Done()
			return status.Error(codes.Unavailable, "down")
		}
		defer back.open()
		return invoke(ctx, method, request, reply, conn, o...)
	}
	temporal := must(client.Dial(client.Options{
		HostPort: address, Logger: log.NewStructuredLogger(quiet),
		ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(hiccup)}},
	}))
	t.Cleanup(temporal.Close)
	c := must(starter.New(t.Context(), starter.Config{Temporal: temporal, DatabaseURL: filepath.Join(t.TempDir(), "weir.db")}))
	t.Cleanup(func() { _ = c.Close() })
	model := httptest.NewServer(fakemodel.Model(func(fakemodel.Request) fakemodel.Reply {
		requests.Add(1)
		<-back.opened
		return says("done")
	}))
	t.Cleanup(model.Close)
	g := build("g", graph.Agent("agent", "Think."))
	serve(t, worker.Config{Client: c, Model: &graph.Model{BaseURL: model.URL, Name: "slow", APIKey: "none"}}, g)
	start(t, c, g, input{}).want(wire.Completed)
	equal(t, fmt.Sprintf("requests to the model, after %d heartbeats", refused.Load()), requests.Load(), 1)
}
