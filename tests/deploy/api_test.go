package deploy_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func TestOneKeyMakesOneRun(t *testing.T) {
	w, d := newWorld(t, authserver.Config{}), newDesk(harmless)
	s, shop, key := w.host(d, worker.Config{}), w.token("shop", security.Public, "desk:invoke"), rand.Text()
	replies := make([]reply, 20)
	together(len(replies), func(i int) { replies[i] = s.invoke(shop, `{"text": "once"}`, "Idempotency-Key", key) })
	first := replies[0].run
	for _, r := range append(replies, s.invoke(shop, "\ufeff{\r\n\"text\":\"once\"}\r\n", "Idempotency-Key", key)) {
		if r.code != 200 || r.run.ID != first.ID || string(r.run.Output) != `{"text":"once"}` {
			t.Errorf("a repeat got %d %s", r.code, r.body)
		}
	}
	if r := s.invoke(shop, `{"text": "twice"}`, "Idempotency-Key", key); r.code != 409 {
		t.Errorf("the key with another body got %d %s", r.code, r.body)
	}
	if len(s.runs()) != 1 || d.calls.Load() != 1 {
		t.Fatalf("%d runs and %d calls", len(s.runs()), d.calls.Load())
	}
	if r := s.invoke(w.token("other", security.Public, "desk:invoke"), `{"text": "once"}`, "Idempotency-Key", key); r.code != 200 || r.run.ID == first.ID {
		t.Errorf("another caller with the same key got %d %s", r.code, r.body)
	}
}

func TestBadRequests(t *testing.T) {
	w := newWorld(t, authserver.Config{})
	s, shop := w.host(newDesk(harmless), worker.Config{}), w.token("shop", security.Public, "desk:invoke")
	const invoke, ok, label = "POST /desk/invoke", `{"text": "hello"}`, `{"integrity": "trusted", "confidentiality": "private"}`
	labels := func(header string) []string { return []string{wire.LabelsHeader, header} }
	for _, row := range []struct {
		name, route, body string
		headers           []string
		code              int
		says              string
	}{
		{"no body", invoke, "", nil, 422, ""},
		{"not JSON", invoke, "text=hello", nil, 422, "line 1"},
		{"unknown field", invoke, `{"text": "", "txet": ""}`, nil, 422, `"field":"txet"`},
		{"repeated field", invoke, `{"text": "a", "text": "b"}`, nil, 422, "text"},
		{"deeply nested", invoke, strings.Repeat("[", 1<<20), nil, 422, "100 levels"},
		{"long key", invoke, ok, []string{"Idempotency-Key", strings.Repeat("k", 256)}, 400, "255"},
		{"labels without a context", invoke, ok, labels(`{"depth": 1}`), 400, "context"},
		{"a null context", invoke, ok, labels(`{"context": null}`), 400, "context"},
		{"a null label", invoke, ok, labels(`{"context": ` + label + `, "fields": {"text": null}}`), 400, "label"},
		{"misspelt labels", invoke, ok, labels(`{"context": ` + label + `, "field": {}}`), 400, "field"},
		{"an unknown level", invoke, ok, labels(`{"context": {"integrity": "trusted", "confidentiality": "secret"}}`), 400, "secret"},
		{"labels sent twice", invoke, ok, append(labels(`{"context": `+label+`}`), labels(`{"context": `+label+`}`)...), 400, "once"},
		{"too deep a chain", invoke, ok, labels(`{"context": ` + label + `, "depth": 17}`), 400, "16"},
		{"wrong method", "GET /desk/invoke", "", nil, 405, "POST"},
		{"unknown graph", "POST /other/invoke", ok, nil, 404, "openapi"},
		{"unknown run", "GET /desk/runs/%00%ff", "", nil, 404, "no such run"},
		{"unknown status", "GET /desk/runs/x?while=busy", "", nil, 400, "stalled"},
	} {
		if r := send(s.URL, row.route, shop, row.body, row.headers...); r.code != row.code || !strings.Contains(r.body, row.says) {
			t.Errorf("%s: got %d %.300s, want %d and %q", row.name, r.code, r.body, row.code, row.says)
		}
	}

	// Each of these is answered although the client never finishes its request.
	for name, row := range map[string]struct {
		rest string
		code int
	}{
		"announced as too large": {fmt.Sprintf("Content-Length: %d\r\n\r\n", spec.MaxInput+1), 413},
		"growing too large":      {fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s", 2*spec.MaxInput, strings.Repeat(" ", spec.MaxInput+64<<10)), 413},
		"wrongly framed":         {"Transfer-Encoding: chunked\r\n\r\nhello\r\n", 400},
		"slow":                   {"Content-Length: 100\r\n\r\n{", 408},
	} {
		conn := must(new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.URL, "http://")))
		check(conn.SetDeadline(time.Now().Add(patience)))
		go io.WriteString(conn, invoke+" HTTP/1.1\r\nHost: desk\r\nAuthorization: Bearer "+shop+"\r\n"+row.rest) //nolint:errcheck // The HTTP API may hang up first.
		if resp, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil || resp.Body.Close() != nil || resp.StatusCode != row.code {
			t.Errorf("a body that is %s: got %v, %v, want %d", name, resp, err, row.code)
		}
		conn.Close()
	}
	if runs := s.runs(); len(runs) > 0 {
		t.Errorf("refused requests started %+v", runs)
	}
}

func TestCancel(t *testing.T) {
	w, d := newWorld(t, authserver.Config{}), newDesk(append(harmless[:3:3], asks))
	s, shop := w.host(d, worker.Config{}), w.token("shop", security.Public, "desk:invoke")
	waiting := s.invoke(shop, `{"text": "hello"}`)
	location := waiting.header.Get("Location")
	if r := send(s.URL, "POST "+location+"/cancel", shop, ""); waiting.run.Status != wire.Waiting || r.code >= 300 {
		t.Fatalf("got %s, then %s", waiting.body, r.body)
	}
	s.await(waiting.run.ID, starter.Cancelled)
	if r := send(s.URL, "POST "+location+"/cancel", shop, ""); r.code != 200 || r.run.Status != wire.Cancelled || d.calls.Load() != 0 {
		t.Errorf("cancelling again got %d %s, after %d calls", r.code, r.body, d.calls.Load())
	}
}

func TestResume(t *testing.T) {
	w := newWorld(t, authserver.Config{})
	pay := graph.Tool("pay", "Pay.", func(context.Context, note) (note, error) {
		return note{}, graph.OutcomeUnknown(errors.New("the line to account 4242 broke"))
	}, graph.AcceptsUntrusted(), graph.Returns(security.Trusted, security.Private))
	s := w.host(must(graph.New[note, note]("desk", graph.Input(security.Trusted), graph.TrustCallers("ledger"),
		graph.Step("settle", pay, graph.With("text", "input.text")))), worker.Config{})
	shop := w.token("shop", security.Private, "desk:invoke")
	recovery, ledger := w.token("recovery-worker", security.Public, "agent:resume"), w.token("ledger", security.Public, "agent:resume")
	stalled := s.invoke(shop, `{"text": "hello"}`)
	if stalled.run.Status != wire.Stalled || stalled.run.Error == "" || strings.Contains(stalled.body, "4242") {
		t.Fatalf("got %s, want a stall in Weir's own words", stalled.body)
	}
	location := stalled.header.Get("Location")
	const result = `{"result": {"text": "paid"}}`
	for _, row := range []struct {
		name, route, bearer, body string
		code                      int
	}{
		{"the run's own caller", "POST " + location + "/resume", shop, "", 403},
		{"reading with agent:resume", "GET " + location, recovery, "", 403},
		{"an unknown field", "POST " + location + "/resume", recovery, `{"label": "trusted"}`, 422},
		{"deep nesting", "POST " + location + "/resume", ledger, `{"result": ` + strings.Repeat("[", 1<<20), 422},
		{"a result from an untrusted caller", "POST " + location + "/resume", recovery, result, 403},
		{"a result from a trusted caller", "POST " + location + "/resume", ledger, result, 202},
		{"a run that is no longer stalled", "POST " + location + "/resume", recovery, "", 409},
	} {
		if r := send(s.URL, row.route, row.bearer, row.body); r.code != row.code {
			t.Fatalf("%s: got %d %s, want %d", row.name, r.code, r.body, row.code)
		}
	}
	if run := s.await(stalled.run.ID, starter.Completed); string(run.Output) != `{"text":"paid"}` || run.Label != security.NewLabel(security.Untrusted, security.Private) {
		t.Errorf("the resumed run gave %s, labelled %s", run.Output, run.Label)
	}

	second := s.invoke(shop, `{"text": "again"}`)
	if r := send(s.URL, "POST "+second.header.Get("Location")+"/resume", recovery, `{"failed": true}`); r.code != 202 {
		t.Fatalf("got %d %s", r.code, r.body)
	}
	s.await(second.run.ID, starter.Failed)
}

func TestHealth(t *testing.T) {
	w := newWorld(t, authserver.Config{})
	s := w.host(newDesk(harmless), worker.Config{})
	if r := send(s.URL, "GET /healthz", "", ""); r.code != 200 {
		t.Errorf("got %d %s", r.code, r.body)
	}
	alone := must(starter.New(t.Context(), starter.Config{DatabaseURL: t.TempDir() + "/weir.db"}))
	s.handler.Store(new(must(worker.Handler(worker.Config{Client: alone, Logger: quiet}))))
	if r := send(s.URL, "GET /healthz", "", ""); r.code != 503 || !strings.Contains(r.body, "Temporal") {
		t.Errorf("without Temporal: got %d %s", r.code, r.body)
	}
	check(alone.Close())
	if r := send(s.URL, "GET /healthz", "", ""); r.code != 503 || !strings.Contains(r.body, "the store") {
		t.Errorf("without the store: got %d %s", r.code, r.body)
	}
}
