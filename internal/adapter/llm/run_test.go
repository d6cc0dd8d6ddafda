package llm_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// An outage is a provider that gives one response so many times, and then answers.
type outage struct {
	times, status    int
	retryAfter, body string
}

// A trial is a run of one agent with one tool, against an outage.
type trial struct {
	*inproc.Run
	store           *store.Store
	requests, calls atomic.Int64
	lastRequest     atomic.Value
}

func try(t *testing.T, o outage, options ...graph.Option) *trial {
	t.Helper()
	tr := &trial{}
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		tr.lastRequest.Store(string(request))
		body := choice(`"content":"done"`, "stop")
		if tr.requests.Add(1) <= int64(o.times) {
			body = o.body
			w.Header().Set("Retry-After", o.retryAfter)
			w.WriteHeader(o.status)
		}
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(provider.Close)
	type amount struct {
		Cents int `json:"cents"`
	}
	pay := graph.Tool("pay", "Pay.", func(context.Context, amount) (int64, error) { return tr.calls.Add(1), nil })
	g, err := graph.New[string, string]("g", append([]graph.Option{graph.Input(security.Trusted), graph.Agent("a", "Pay.", pay)}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	if tr.store, err = store.Open(t.Context(), store.Memory); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tr.store.Close() })
	tr.Run = inproc.Start(activities.Env{Graph: spec.Of(g), Store: tr.store, Model: &spec.Model{Name: "m", BaseURL: provider.URL}}, json.RawMessage(`"go"`))
	tr.settle(t)
	return tr
}

func (tr *trial) settle(t *testing.T) wire.Run {
	t.Helper()
	if err := tr.Settle(t.Context()); err != nil {
		t.Fatal(err)
	}
	return tr.Machine.Run
}

func choice(message, finish string) string {
	return fmt.Sprintf(`{"choices":[{"message":{"role":"assistant",%s},"finish_reason":%q}]}`, message, finish)
}

func payWith(arguments string) string {
	return fmt.Sprintf(`"tool_calls":[{"id":"c","type":"function","function":{"name":"pay","arguments":%q}}]`, arguments)
}

func TestARunOutlastsAShortOutage(t *testing.T) {
	for want, o := range map[time.Duration]outage{
		80 * time.Second:        {2, 503, "40", ""},
		1500 * time.Millisecond: {2, 500, "", ""},
	} {
		tr := try(t, o)
		run := tr.Machine.Run
		steps, err := tr.store.Steps(t.Context(), run.Key, 0)
		if err != nil {
			t.Fatal(err)
		}
		if waited := steps[len(steps)-1].Time.Sub(steps[0].Time); run.Status != wire.Completed || tr.requests.Load() != 3 || waited != want {
			t.Errorf("HTTP %d: %s after %d requests and %v, want completed after 3 and %v", o.status, run.Status, tr.requests.Load(), waited, want)
		}
	}
}

func TestARunWaitsOutARateLimit(t *testing.T) {
	limited := outage{20, 429, "", `{"error":{"details":[{"retryDelay":"45.8s"}]}}`}
	waits := map[time.Duration]bool{}
	for _, options := range [][]graph.Option{nil, {graph.Agent("b", "Apologise."), graph.OnError("a", "b")}} {
		tr := try(t, limited, options...)
		steps, err := tr.store.Steps(t.Context(), tr.Machine.Run.Key, 0)
		if err != nil {
			t.Fatal(err)
		}
		waited := steps[len(steps)-1].Time.Sub(steps[0].Time)
		if tr.Machine.Run.Status != wire.Completed || tr.requests.Load() != 21 || waited < 20*45800*time.Millisecond || strings.Contains(fmt.Sprint(tr.lastRequest.Load()), "Apologise.") {
			t.Errorf("the run is %s after %d requests and %v", tr.Machine.Run.Status, tr.requests.Load(), waited)
		}
		waits[waited] = true
	}
	if len(waits) != 2 {
		t.Errorf("two runs waited equally long: %v", waits)
	}
}

func TestARunStallsUntilTheProviderIsMended(t *testing.T) {
	for says, o := range map[string]outage{
		"waiting cannot help":  {1, 413, "", `{"error":{"code":"rate_limit_exceeded","message":"Limit 6000, Requested 14368"}}`},
		"had a server error":   {6, 500, "", ""},
		"rejected the API key": {1, 401, "", ""},
	} {
		tr := try(t, o)
		stalls := tr.Machine.Run.Stalls
		if len(stalls) != 1 || !strings.Contains(stalls[0].Failure.Message, says) || tr.requests.Load() != int64(o.times) {
			t.Fatalf("want a stall with %q after %d requests, got %+v after %d", says, o.times, tr.Machine.Run, tr.requests.Load())
		}
		tr.Resume(wire.Resume{Stall: stalls[0].ID})
		if run := tr.settle(t); run.Status != wire.Completed {
			t.Errorf("%s: the resumed run is %s", says, run.Status)
		}
	}
}

func TestARunFailsWhereAskingAgainWouldNotHelp(t *testing.T) {
	for says, o := range map[string]outage{
		"context window":    {1, 400, "", `{"error":{"code":"context_length_exceeded","message":"Too long."}}`},
		"refused to answer": {1, 200, "", choice(`"refusal":"No."`, "stop")},
		"cut off":           {1, 200, "", choice(payWith(`{"cents":1}`), "length")},
	} {
		tr := try(t, o)
		if run := tr.Machine.Run; run.Status != wire.Failed || !strings.Contains(run.Failure.Message, says) || tr.requests.Load() != 1 || tr.calls.Load() != 0 {
			t.Errorf("want a failure with %q, got %+v after %d requests and %d calls", says, run, tr.requests.Load(), tr.calls.Load())
		}
	}
}

func TestAnErrorPathIsTakenInsteadOfStallingOrFailing(t *testing.T) {
	for _, o := range []outage{{6, 500, "", ""}, {1, 413, "", ""}, {1, 401, "", ""}} {
		tr := try(t, o, graph.Agent("b", "Apologise."), graph.OnError("a", "b"))
		if status := tr.Machine.Run.Status; status != wire.Completed || !strings.Contains(fmt.Sprint(tr.lastRequest.Load()), "Apologise.") {
			t.Errorf("HTTP %d: the run is %s, and the last request was %s", o.status, status, tr.lastRequest.Load())
		}
	}
}

func TestInvalidArgumentsGoBackToTheModel(t *testing.T) {
	for arguments, says := range map[string]string{
		`{"cents":1}`:       "",
		`{"cents":`:         "not valid JSON",
		`{"cents":"1"}`:     "cents: must be a JSON integer",
		`{}`:                "cents: is required",
		`{"cents":1,"x":2}`: "not one of those declared",
	} {
		tr := try(t, outage{1, 200, "", choice(payWith(arguments), "tool_calls")})
		told, ran := fmt.Sprint(tr.lastRequest.Load()), tr.calls.Load() == 1
		if tr.Machine.Run.Status != wire.Completed || ran != (says == "") || !strings.Contains(told, says) {
			t.Errorf("%s: the run is %s after %d calls, and the model was sent %s", arguments, tr.Machine.Run.Status, tr.calls.Load(), told)
		}
	}
}
