package deploy_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/guard"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// A tamperer stands between a client and the tests' Temporal. It calls send to let a call through.
type tamperer func(method string, request any, send func() error) error

func tampered(t *testing.T, database string, tamper tamperer) *starter.Client {
	_, address := testenv.Temporal(t)
	intercept := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		return tamper(method, request, func() error { return invoke(ctx, method, request, reply, conn, options...) })
	}
	temporal := must(client.Dial(client.Options{HostPort: address, Logger: quiet, ConnectionOptions: client.ConnectionOptions{
		DialOptions: []grpc.DialOption{grpc.WithUnaryInterceptor(intercept)},
	}}))
	t.Cleanup(temporal.Close)
	c := must(starter.New(t.Context(), starter.Config{Temporal: temporal, Namespace: client.DefaultNamespace, DatabaseURL: database}))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestAFailedStartLeavesNothingOutOfReach(t *testing.T) {
	t.Parallel()
	database, d := filepath.Join(t.TempDir(), "weir.db"), newDesk(harmless)
	var outage atomic.Value
	outage.Store("")
	c := tampered(t, database, func(method string, _ any, send func() error) error {
		now, start := outage.Load(), strings.HasSuffix(method, "/StartWorkflowExecution")
		if now == "answer" && start {
			check(send())
		}
		if now == "all" || now != "" && start {
			return serviceerror.NewUnavailable("down")
		}
		return send()
	})
	stored := func(lost string) bool {
		return strings.Contains(string(must(os.ReadFile(database)))+string(must(os.ReadFile(database+"-wal"))), "secret "+lost)
	}
	queue := wire.NewID()
	for _, lost := range []string{"all", "request", "answer"} {
		outage.Store(lost)
		if _, err := c.StartJSON(t.Context(), d, json.RawMessage(`{"text": "secret `+lost+`"}`), starter.ID(queue+lost), starter.TaskQueue(queue)); err == nil {
			t.Fatal("the start succeeded")
		}
	}
	outage.Store("")
	if stored("all") || !stored("request") {
		t.Errorf("stored while Temporal was down: %t; when only the start failed: %t", stored("all"), stored("request"))
	}
	must(c.ForgetBefore(t.Context(), time.Now()))
	if stored("request") {
		t.Error("the input outlasted forget")
	}
	testenv.Host(t, worker.Config{Client: c, TaskQueue: queue, Logger: quiet}, d)
	if run := must(c.Wait(t.Context(), queue+"answer")); run.Status != starter.Completed {
		t.Errorf("the start that Temporal took ended as %+v", run.Error)
	}
}

func TestSearchAttributesWhereListingThemIsRefused(t *testing.T) {
	t.Parallel()
	for _, known := range []bool{true, false} {
		c := tampered(t, filepath.Join(t.TempDir(), "weir.db"), func(method string, request any, send func() error) error {
			if strings.Contains(method, "OperatorService") {
				return serviceerror.NewPermissionDenied("Request unauthorized.", "")
			}
			if count, ok := request.(*workflowservice.CountWorkflowExecutionsRequest); ok && !known {
				count.Query = strings.ReplaceAll(count.Query, wire.IntegrityAttribute, "NeverRegistered")
			}
			return send()
		})
		d := newDesk(harmless)
		testenv.Host(t, worker.Config{Client: c, Logger: quiet}, d)
		id := must(c.StartJSON(t.Context(), d, json.RawMessage(`{"text": "hello"}`)))
		temporal, _ := testenv.Temporal(t)
		check(temporal.GetWorkflow(t.Context(), id, "").Get(t.Context(), nil))
		info := must(temporal.DescribeWorkflowExecution(t.Context(), id, "")).GetWorkflowExecutionInfo()
		if _, set := info.GetSearchAttributes().GetIndexedFields()[wire.StatusAttribute]; set != known {
			t.Errorf("the cluster knows them: %t; the run has them: %t", known, set)
		}
	}
}

func TestAnIDThatCannotWorkIsInvalid(t *testing.T) {
	t.Parallel()
	c := testenv.Client(t, "")
	for _, id := range []string{".", "..", "/", "é", "a\nb", strings.Repeat("a", 1001)} {
		if _, err := starter.Start(t.Context(), c, newDesk(harmless).Any.(*graph.Graph[note, note]), note{}, starter.ID(id)); !errors.Is(err, starter.ErrInvalid) {
			t.Errorf("%.20q: %v", id, err)
		}
	}
}

// Escaped, the page would be past the limit: as this graph's input, as its request, and as the other's input.
func TestHTMLCountsAsItsOwnBytes(t *testing.T) {
	w := newWorld(t, authserver.Config{})
	page := strings.Repeat("<&>", spec.MaxInput/17)
	quick := graph.Scanning(guard.Off)
	callee := w.host(newDesk(harmless, quick), worker.Config{})
	g := must(graph.New[note, note]("front", graph.Input(security.Trusted), quick,
		graph.Step("ask", graph.Peer[note, note]("desk", "The desk."), graph.With("text", "input.text"))))
	caller := w.hostCaller(g, callee, security.Public)
	if out, err := must(starter.Start(t.Context(), caller.Client, g, note{page})).Result(t.Context()); err != nil || out.Text != page {
		t.Errorf("got %d bytes of %d, and %v", len(out.Text), len(page), err)
	}
}

func TestAKeyThatTheFirstReleaseStoredStillMatches(t *testing.T) {
	w := newWorld(t, authserver.Config{})
	s := w.host(newDesk(harmless), worker.Config{})
	bearer, key := w.token("shop", security.Public, "desk:invoke"), wire.NewID()
	id := "desk-" + wire.Digest("shop", key)[:24]
	must(store.Of(s.Client).Reserve(t.Context(), id, wire.Digest(id, "", `{"text":"\u003cb\u003e \u0026 \u2028"}`)))
	for body, want := range map[string]int{"\ufeff{ \"text\": \"<b> & \u2028\" }": http.StatusOK, `{"text": "<i>"}`: http.StatusConflict} {
		if r := s.invoke(bearer, body, "Idempotency-Key", key); r.code != want {
			t.Errorf("%s: got %d %s, want %d", body, r.code, r.body, want)
		}
	}
}

func TestACallerIsHeldToItsLimits(t *testing.T) {
	w := newWorld(t, authserver.Config{})
	shop, other, key := w.token("shop", security.Public, "desk:invoke"), w.token("other", security.Public, "desk:invoke"), wire.NewID()
	var s *service
	want := func(code int, bearer string, headers ...string) reply {
		t.Helper()
		r := send(s.URL, "POST /desk/invoke", bearer, `{"text": "hello"}`, append(headers, "Prefer", "wait=0")...)
		if r.code != code || (r.header.Get("Retry-After") != "") != (code == http.StatusTooManyRequests) {
			t.Fatalf("got %d %v %s, want %d", r.code, r.header, r.body, code)
		}
		return r
	}
	s = w.host(newDesk(append(harmless[:3:3], asks)), worker.Config{Limits: worker.CallerLimits{OpenRuns: 1}})
	first := want(http.StatusAccepted, shop, "Idempotency-Key", key).run.ID
	want(http.StatusTooManyRequests, shop)
	want(http.StatusAccepted, shop, "Idempotency-Key", key)
	want(http.StatusAccepted, other)
	check(s.Cancel(t.Context(), first))
	s.await(first, starter.Cancelled)
	want(http.StatusAccepted, shop)

	s = w.host(newDesk(append(harmless[:3:3], asks)), worker.Config{Limits: worker.CallerLimits{StartsPerMinute: 1}})
	first = want(http.StatusAccepted, shop).run.ID
	want(http.StatusTooManyRequests, shop)
	want(http.StatusAccepted, other)
	if r := send(s.URL, "GET /desk/runs/"+first, shop, ""); r.code != http.StatusAccepted || len(s.runs()) != 2 {
		t.Errorf("reading got %d, and there are %d runs", r.code, len(s.runs()))
	}
}

func TestAWorkerClosesTerminatedRunsAndErasesOldOnes(t *testing.T) {
	w := newWorld(t, authserver.Config{})
	s := w.host(newDesk(append(harmless[:3:3], asks)), worker.Config{Retention: time.Millisecond})
	input := `{"text": "` + strings.Repeat("long ", 500) + `"}`
	ended, open := s.pending(s.begin(input)), s.pending(s.begin(input))
	temporal, _ := testenv.Temporal(t)
	check(temporal.TerminateWorkflow(t.Context(), ended.Run, "", "by hand"))
	eventually(t, "the arguments to be erased", func() bool { return len(must(s.Approval(t.Context(), ended.ID)).Arguments) == 0 })
	if left := must(s.Approvals(t.Context(), "", starter.Page{})); len(left) != 1 || left[0].ID != open.ID || len(left[0].Arguments) != 1 {
		t.Errorf("pending: %.200v", left)
	}
}
