package console

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

const webhookKey = "a key of thirty-two bytes, to go"

var webhookSecret = "whsec_" + base64.StdEncoding.EncodeToString([]byte(webhookKey))

func next[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case v := <-from:
		return v
	case <-time.After(patience):
		t.Fatal("no notice came")
		panic("unreachable")
	}
}

func collect(notices chan<- worker.Notice) func(context.Context, worker.Notice) error {
	return func(_ context.Context, n worker.Notice) error {
		notices <- n
		return nil
	}
}

func TestAReceiverThatWasDownGetsItsNotice(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	var refused atomic.Int32
	bodies := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			refused.Add(1)
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		body, mac := string(must(io.ReadAll(r.Body))), hmac.New(sha256.New, []byte(webhookKey))
		mac.Write([]byte(r.Header.Get("webhook-id") + "." + r.Header.Get("webhook-timestamp") + "." + body))
		if got, want := r.Header.Get("webhook-signature"), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)); got != want {
			t.Errorf("the signature is %q, want %q", got, want)
		}
		bodies <- body
	}))
	defer receiver.Close()

	w := newWorld(t)
	g := w.booking(poisoned)
	config := worker.Config{TaskQueue: wire.NewID(), Notify: must(worker.Webhook(receiver.URL+"/a-secret-path", webhookSecret))}
	stop := w.host(config, g)
	a := w.waiting(w.start(g))
	eventually(t, "a refused attempt", func() bool { return refused.Load() > 0 })
	if err := w.client.Approve(t.Context(), a.ID); err != nil {
		t.Fatal(err)
	}
	w.wantEnd(a.Run, starter.Completed)
	if err := temporal.GetWorkflow(t.Context(), a.Run, "").Get(t.Context(), nil); err != nil {
		t.Fatal(err)
	}

	// The run has ended and its worker has gone. Another delivers the notice.
	stop()
	up.Store(true)
	w.host(config, g)
	body := next(t, bodies)
	var n worker.Notice
	if err := json.Unmarshal([]byte(body), &n); err != nil || n.Type != worker.ApprovalWaiting || n.Run != a.Run || n.URL != w.url+"/approvals/"+a.ID {
		t.Errorf("the notice is %s (%v)", body, err)
	}
	wantNone(t, "the notice and its history", body+testenv.HistoryText(t, temporal, n.ID), guest, poisoned.Name, injection, "a-secret-path")
}

func TestAReceiverThatHangsHoldsUpNothing(t *testing.T) {
	t.Parallel()
	w, called := newWorld(t), make(chan struct{}, 10)
	g := w.booking(plain)
	w.host(worker.Config{Notify: func(context.Context, worker.Notice) error {
		called <- struct{}{}
		<-t.Context().Done()
		return errors.New("the test is over")
	}}, g)
	a := w.waiting(w.start(g))
	next(t, called)
	if err := w.client.Approve(t.Context(), a.ID); err != nil {
		t.Fatal(err)
	}
	w.wantEnd(a.Run, starter.Completed)
}

func TestExpiryIsNotified(t *testing.T) {
	t.Parallel()
	w, notices := newWorld(t), make(chan worker.Notice, 10)
	g := w.booking(plain, graph.ApprovalExpiry(2*time.Second))
	w.host(worker.Config{Notify: collect(notices)}, g)
	w.start(g)
	first, second := next(t, notices), next(t, notices)
	if first.Type == worker.ApprovalExpired { // Notices have no order.
		first, second = second, first
	}
	if first.Type != worker.ApprovalWaiting || second.Type != worker.ApprovalExpired || first.Approval != second.Approval || first.ID == second.ID {
		t.Errorf("the notices are %+v and %+v", first, second)
	}
}

func TestEachStallIsNotified(t *testing.T) {
	t.Parallel()
	w, notices := newWorld(t), make(chan worker.Notice, 10)
	charge := graph.Tool("charge", "Charge a card.", func(context.Context, struct{}) (reservation, error) {
		return reservation{}, graph.OutcomeUnknown(errors.New("no answer about " + guest))
	})
	g := must(graph.New[trip, reservation]("booking", graph.Input(security.Trusted), graph.Step("pay", charge)))
	w.host(worker.Config{Notify: collect(notices)}, g)
	run := w.start(g)
	first := next(t, notices)
	if want := "booking is stalled at pay (outcome_unknown): " + w.url + "/runs/" + run; first.Type != worker.RunStalled || first.Text != want {
		t.Errorf("the notice is %+v, want the text %q", first, want)
	}
	wantNone(t, "the notice", string(must(json.Marshal(first))), guest)

	must(w.client.WaitUntil(t.Context(), run, func(s starter.Status) bool { return s == starter.Stalled }))
	wantAll(t, "the run's page", w.approver("alice", security.Private).send("/runs/"+run, nil).text, "Stalled at pay", "no answer about")
	if err := w.client.Resume(t.Context(), run, starter.Resumption{}); err != nil {
		t.Fatal(err)
	}
	if second := next(t, notices); second.Type != worker.RunStalled || second.ID == first.ID {
		t.Errorf("after a second stall the notice is %+v", second)
	}
}

func TestWebhookFollowsNoRedirectAndKeepsItsAddress(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
	}))
	defer receiver.Close()
	notify := must(worker.Webhook(receiver.URL+"/a-secret-path", webhookSecret))
	if err := notify(t.Context(), worker.Notice{}); err == nil || requests.Load() != 1 {
		t.Errorf("a redirect gave %v, after %d requests", err, requests.Load())
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := notify(ended, worker.Notice{}); err == nil || strings.Contains(err.Error(), "a-secret-path") {
		t.Errorf("a failed request gave %v", err)
	}
}

func TestWebhookSettings(t *testing.T) {
	for _, c := range []struct{ url, secret, problem string }{
		{"", "", ""},
		{"https://hooks.example/weir", webhookSecret, ""},
		{"https://hooks.example/weir", strings.TrimPrefix(webhookSecret, "whsec_"), ""},
		{"https://hooks.example/weir", "", "openssl rand"},
		{"https://hooks.example/weir", "c2hvcnQ=", "24 to 64"},
		{"hooks.example/weir", webhookSecret, "not a URL"},
	} {
		t.Setenv("WEIR_WEBHOOK_URL", c.url)
		t.Setenv("WEIR_WEBHOOK_SECRET", c.secret)
		notify, err := worker.WebhookFromEnv()
		if (err != nil) != (c.problem != "") || err != nil && !strings.Contains(err.Error(), c.problem) || (notify != nil) != (c.url != "" && err == nil) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}
