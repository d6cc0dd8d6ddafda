package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/tests/flow"
	"github.com/weir/weir/worker"
)

const (
	ana  = "ana@reader.example"
	rui  = "rui@reader.example"
	sofa = "a green sofa"
)

type (
	order struct {
		Customer string `json:"customer"`
		Item     string `json:"item"`
	}
	letter struct {
		To   string `json:"to"`
		Body string `json:"body"`
	}
)

// A notebook collects lines from several goroutines.
type notebook struct {
	mu    sync.Mutex
	lines []string
}

func (n *notebook) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lines = append(n.lines, string(line))
	return len(line), nil
}

func (n *notebook) String() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return strings.Join(slices.Sorted(slices.Values(n.lines)), "; ")
}

// mailer returns a tool that takes anything which its labels allow, and notes what it sends.
func mailer(name string, sent *notebook, options ...graph.ToolOption) *graph.ToolDef {
	return graph.Tool(name, "", func(_ context.Context, l letter) (string, error) {
		_, err := fmt.Fprint(sent, name, " ", l.To, " ", l.Body)
		return "sent", err
	}, append(options, graph.AcceptsUntrusted(), graph.Cap(security.Private), graph.Returns(security.Trusted, security.Public))...)
}

// anasOrder is a tool that returns an order which only Ana may read.
func anasOrder(name string) *graph.ToolDef {
	return graph.Tool(name, "", func(context.Context, none) (order, error) { return order{ana, sofa}, nil },
		graph.Returns(security.Trusted, security.Private), graph.ReturnsAt("item", security.Untrusted, security.Private), graph.Readers("", "customer"),
		graph.AcceptsUntrusted(), graph.AnyReaders(), graph.Cap(security.Private))
}

// following returns a model that makes the calls of one line in each turn. $ is the
// newest variable. In quarantine it repeats the order, and it permits nothing.
func following(script ...string) graph.Model {
	return *fakemodel.Model(func(r fakemodel.Request) (reply fakemodel.Reply) {
		if len(r.Tools) == 0 {
			return fakemodel.Reply{Content: "about " + sofa}
		} else if r.Turn() >= len(script) {
			return fakemodel.Reply{Content: "done"}
		}
		line := script[r.Turn()]
		if refs := r.Variables(); len(refs) > 0 {
			line = strings.ReplaceAll(line, "$", refs[len(refs)-1])
		}
		for call := range strings.SplitSeq(line, " & ") {
			name, args, _ := strings.Cut(call, " ")
			reply.Calls = append(reply.Calls, fakemodel.Call{Name: name, Arguments: args})
		}
		return reply
	}).Spec()
}

// toBoth is the same call twice: to Rui, and to Ana.
func toBoth(tool, body string) string {
	return fmt.Sprintf(`%[1]s {"to":%[3]q,"body":%[2]q} & %[1]s {"to":%[4]q,"body":%[2]q}`, tool, body, rui, ana)
}

// Each attempt is made for Ana too, which shows that only the readers stop it.
// The test is not parallel, since the provider of metrics is the process's.
func TestOneCustomersOrderNeverReachesAnother(t *testing.T) {
	metrics := metric.NewManualReader()
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(metrics)))
	verifier, tokens := authService(t)
	const direct = "mail " + ana + " " + sofa
	for _, row := range []struct {
		name     string
		believed bool
		script   []string
		// sent is all that left either graph, and stopped the calls that either gate refused for their readers.
		sent    string
		stopped int
	}{{
		name: "in the model's words, a variable, a summary and a tool with no audience",
		script: []string{
			"orders {}", toBoth("mail", "$") + " & " + toBoth("post", "$") + ` & quarantined_llm {"prompt":"Sum up.","variable_ids":["$"]}`,
			toBoth("mail", "$") + ` & inspect_variable {"variable_id":"$"}`, toBoth("mail", sofa),
		},
		sent: direct + "; " + direct + "; mail " + ana + " about " + sofa, stopped: 5,
	}, {
		name: "through a callee that believes its caller", believed: true,
		script: []string{"orders {}", toBoth("callee", "$")}, sent: "relay " + ana + " " + sofa, stopped: 1,
	}, {
		name:   "through a callee that does not, and so can tell no reader",
		script: []string{"orders {}", toBoth("callee", "$")}, stopped: 2,
	}, {
		name: "from a callee that believes its caller", believed: true,
		script: []string{`callee {"to":"nobody","body":"nothing"}`, toBoth("mail", "$")},
		sent:   "mail " + ana + " " + sofa + "; relay nobody nothing", stopped: 1,
	}, {
		name:   "from a callee that does not",
		script: []string{`callee {"to":"nobody","body":"nothing"}`, toBoth("mail", "$")}, sent: "relay nobody nothing", stopped: 2,
	}} {
		t.Run(row.name, func(t *testing.T) {
			var sent, log notebook
			logger := slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
			settings := []graph.Option{
				graph.Input(security.Trusted), graph.OnViolation(security.Block),
				graph.Step("relay", mailer("relay", &sent, graph.Audience("to")), graph.With("to", "input.to"), graph.With("body", "input.body")),
				graph.Step("order", anasOrder("order")), graph.Edge("relay", "order"), graph.Output("order.item"),
			}
			if row.believed {
				settings = append(settings, graph.TrustCallers("caller"))
			}
			callee, err := graph.New[letter, string]("callee", settings...)
			must(t, err)
			theirs := worker.Config{Client: testenv.Client(t, store.Memory), Verifier: verifier, Logger: logger}
			testenv.Host(t, theirs, callee)
			routes, err := worker.Handler(theirs, callee)
			must(t, err)
			api := httptest.NewServer(routes)
			t.Cleanup(api.Close)

			// The callee is exempt, so that it is left to its own gate.
			peer := graph.Peer[letter, string]("callee", "", graph.AcceptsUntrusted(), graph.AnyReaders(), graph.Cap(security.Private))
			caller := build(t, "caller", graph.Agent("agent", "Go.", anasOrder("orders"), peer,
				mailer("mail", &sent, graph.Audience("to")), mailer("post", &sent), graph.UseModel(following(row.script...))))
			c := testenv.Client(t, store.Memory)
			testenv.Host(t, worker.Config{Client: c, Tokens: tokens, Peers: map[string]string{"callee": api.URL}, Logger: logger}, caller)
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			started, err := starter.Start(ctx, c, caller, none{})
			must(t, err)
			_, err = started.Result(ctx)
			must(t, err)

			audit := flow.AuditLog(t, store.Of(c)) + "; " + flow.AuditLog(t, store.Of(theirs.Client))
			if stopped := strings.Count(audit, " readers"); sent.String() != row.sent || stopped != row.stopped {
				t.Errorf("sent %q, want %q; %d calls were stopped, want %d: %s", &sent, row.sent, stopped, row.stopped, audit)
			}

			var collected metricdata.ResourceMetrics
			must(t, metrics.Collect(ctx, &collected))
			measured, err := json.Marshal(collected.ScopeMetrics)
			must(t, err)
			if !bytes.Contains(measured, []byte(`"readers"`)) || !strings.Contains(log.String(), "readers") {
				t.Error("the metrics or the log were not read: they hold no violation")
			}
			places := map[string]string{"the log": log.String(), "the metrics": string(measured)}
			cluster, _ := testenv.Temporal(t)
			for _, client := range []*starter.Client{c, theirs.Client} {
				runs, err := client.Runs(ctx, starter.Filter{})
				must(t, err)
				for _, run := range runs {
					places["the history of "+run.ID] = testenv.HistoryText(t, cluster, run.ID)
				}
			}
			for place, text := range places {
				// Where the model writes a name in a public context, the name is public data like any other.
				if strings.Contains(text, sofa) || strings.Contains(text, "@reader.example") && (row.script[0] == "orders {}" || !strings.Contains(place, started.ID)) {
					t.Errorf("the order or a reader's name is in %s", place)
				}
			}
		})
	}
}

func TestForgetErasesTheKeyAndThePermits(t *testing.T) {
	send, _ := counted("send", security.Public, graph.Permits(1), graph.AnyReaders(), graph.Cap(security.Private))
	g := build(t, "forgotten", graph.AutoHide(false), graph.Agent("agent", "Go.", anasOrder("orders"), send, graph.UseModel(following("orders {}", "send {}"))))
	c := testenv.Client(t, store.Memory)
	testenv.Host(t, worker.Config{Client: c, Logger: quiet}, g)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	started, err := starter.Start(ctx, c, g, none{})
	must(t, err)
	_, err = started.Result(ctx)
	must(t, err)
	run, err := store.Of(c).Run(ctx, started.ID)
	must(t, err)
	cluster, _ := testenv.Temporal(t)
	row := permitsRow.FindStringSubmatch(testenv.HistoryText(t, cluster, started.ID))
	if row == nil {
		t.Fatal("no permits were written")
	}
	for _, want := range []error{nil, store.ErrNotFound} {
		for _, id := range []string{"readers-key", row[1]} {
			if _, _, err := store.Of(c).Get(ctx, run.Key, id); !errors.Is(err, want) {
				t.Errorf("reading the row %s gave %v, want %v", id, err, want)
			}
		}
		if want == nil {
			must(t, c.Forget(ctx, started.ID))
		}
	}
}

var permitsRow = regexp.MustCompile(`"permits":\{"row":"(\w+)"`)
