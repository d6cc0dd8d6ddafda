package console

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/app/telemetry"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// A recording keeps what is written to it.
type recording struct {
	mu   sync.Mutex
	data []byte
}

func (r *recording) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.data = append(r.data, p...)
	return len(p), nil
}

func (r *recording) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return string(r.data)
}

func scrape(t *testing.T) string {
	page := httptest.NewRecorder()
	telemetry.Metrics().ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	return page.Body.String()
}

func sample(metrics, series string) float64 {
	for line := range strings.Lines(metrics) {
		if value, ok := strings.CutPrefix(line, series+" "); ok {
			return must(strconv.ParseFloat(strings.TrimSpace(value), 64))
		}
	}
	return 0
}

// searchGraph puts the guest in a tool's error and result, in a tool name that
// the model makes up, and in the model's answer.
func searchGraph() *graph.Graph[trip, hotel] {
	var attempts atomic.Int32
	find := graph.Tool("search_hotels", "Find a hotel.", func(_ context.Context, in trip) (hotel, error) {
		if attempts.Add(1) == 1 {
			return hotel{}, errors.New("no connection for " + in.Guest)
		}
		return hotel{Name: plain.Name, Review: in.Guest + ": " + injection}, nil
	}, graph.Idempotent(), graph.AcceptsUntrusted(), graph.Cap(security.Private))
	model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if r.Turn() == 0 {
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: guest, Arguments: "{}"}}}
		}
		return fakemodel.Reply{Content: "It suits " + guest}
	})
	return must(graph.New[trip, hotel]("search", graph.Input(security.Trusted), graph.Output("find"),
		graph.Step("find", find, graph.With("guest", "input.guest")),
		graph.Agent("rank", "Rank it.", graph.UseModel(*model.Spec()), graph.With("hotel", "find")),
		graph.Edge("find", "rank")))
}

// It is not parallel, since OpenTelemetry's providers are the process's.
func TestLogsMetricsAndOneTrace(t *testing.T) {
	var logs, exported recording
	otlp := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		must(exported.Write(must(io.ReadAll(r.Body)))) // Messages laid end to end read as one.
	}))
	defer otlp.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", otlp.URL)
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf")
	shutdown := must(telemetry.Setup(t.Context()))
	before := scrape(t)

	w, logger := newWorld(t), slog.New(slog.NewTextHandler(&logs, &slog.HandlerOptions{Level: slog.LevelDebug}))
	search := searchGraph()
	stopSearch := w.host(worker.Config{Logger: logger}, search)
	api := httptest.NewServer(must(worker.Handler(worker.Config{Client: w.client, Verifier: w.verifier, Logger: logger}, search)))
	defer api.Close()
	booking := must(graph.New[trip, reservation]("booking", graph.Input(security.Trusted),
		graph.Step("find", graph.Peer[trip, hotel]("search", "Search.", graph.Cap(security.Private)), graph.With("guest", "input.guest")),
		graph.Step("reserve", w.reserveTool(), graph.With("hotel", "find.name"), graph.With("guest", "input.guest")),
		graph.Edge("find", "reserve")))
	config := worker.Config{
		TaskQueue: wire.NewID(), CheckpointEvery: 3, Logger: logger,
		Tokens: w.source("booking-agent", security.Private, "search:invoke"), Peers: map[string]string{"search": api.URL},
	}
	stop := w.host(config, booking)
	a := w.waiting(w.start(booking))
	eventually(t, "the wait to be logged", func() bool { return strings.Contains(logs.String(), "run waiting") })
	stop()
	stop = w.host(config, booking) // This worker has seen none of the run's spans.
	eventually(t, "the approval", func() bool {
		return !errors.Is(w.client.Approve(t.Context(), a.ID, starter.Note("for "+guest)), starter.ErrUnconfirmed)
	})
	w.wantEnd(a.Run, starter.Completed)
	stop()
	stopSearch()
	if err := shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if len(testenv.Histories(t, temporal, a.Run)) < 2 {
		t.Error("the run had no checkpoint")
	}

	var request collector.ExportTraceServiceRequest
	if err := proto.Unmarshal([]byte(exported.String()), &request); err != nil {
		t.Fatal(err)
	}
	spans, traces := map[string][]*tracepb.Span{}, map[string]bool{}
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				if strings.HasPrefix(scope.GetScope().GetName(), "github.com/weir/weir") {
					spans[span.GetName()], traces[string(span.GetTraceId())] = append(spans[span.GetName()], span), true
				}
			}
		}
	}
	if len(traces) != 1 {
		t.Errorf("the spans are in %d traces, want one", len(traces))
	}
	for child, parent := range map[string]string{
		"execute_tool search": "invoke_workflow booking", "invoke_workflow search": "execute_tool search",
		"execute_tool search_hotels": "invoke_workflow search", "turn rank": "invoke_workflow search", "chat fake": "turn rank",
		"approval reserve_hotel": "invoke_workflow booking", "execute_tool reserve_hotel": "invoke_workflow booking", "end booking": "invoke_workflow booking",
	} {
		if len(spans[child]) == 0 || len(spans[parent]) == 0 || !bytes.Equal(spans[child][0].GetParentSpanId(), spans[parent][0].GetSpanId()) {
			t.Errorf("there is no span %q under %q", child, parent)
		}
	}

	wantAll(t, "the request's span", fmt.Sprint(spans["chat fake"]), "SPAN_KIND_CLIENT", "gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.request.model",
		"gen_ai.usage.input_tokens", "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.reasoning.output_tokens")
	wantAll(t, "the call's span", fmt.Sprint(spans["execute_tool search_hotels"]), "gen_ai.tool.name", "gen_ai.tool.call.id", "error.type")
	if cost := must(w.client.RunCost(t.Context(), a.Run)); len(cost.Models) != 1 || cost.Models[0].Input == 0 {
		t.Errorf("the run's cost lacks that of its callee's model: %+v", cost)
	}

	metrics := scrape(t)
	for _, series := range []string{
		`weir_runs_started_total{graph="booking"}`,
		`weir_runs_ended_total{graph="booking",status="completed"}`,
		`weir_steps_held_total{for="approval",graph="booking",node="reserve"}`,
		`weir_gate_decisions_total{graph="booking",outcome="approved",tool="reserve_hotel"}`,
		`weir_gate_violations_total{graph="booking",kind="untrusted_argument",tool="reserve_hotel"}`,
		`weir_approval_duration_seconds_count{graph="booking",outcome="approved",tool="reserve_hotel"}`,
		`weir_step_duration_seconds_count{graph="search",kind="call",outcome="transient",step="search_hotels"}`,
	} {
		if got := sample(metrics, series) - sample(before, series); got != 1 {
			t.Errorf("%s rose by %v, want 1", series, got)
		}
	}
	wantAll(t, "the metrics", metrics, `weir_scanner_findings_total{graph="search",rule=`, `weir_model_tokens_total{direction="input",graph="search",node="rank"}`)
	wantAll(t, "the log", logs.String(), `msg="run started" graph=booking run=`+a.Run, "approval="+a.ID, `msg="scanner finding"`, "source=search_hotels",
		"tool=reserve_hotel outcome=approved violations=[untrusted_argument]", `msg="run ended" graph=booking run=`+a.Run+" status=completed")
	for where, text := range map[string]string{"the log": logs.String(), "the metrics": metrics, "the trace": exported.String()} {
		wantNone(t, where, text, guest, plain.Name, injection)
	}
}
