package durable_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// authService starts the real auth service, and returns a verifier and each client's credentials.
func authService(t *testing.T, clients ...authserver.Client) (*token.Verifier, map[string]token.Credentials) {
	folder := must(authserver.Open(t.TempDir()))
	must(folder.GenerateKey())
	server := httptest.NewServer(must(authserver.NewHandler(folder, authserver.Config{Logger: quiet})))
	t.Cleanup(server.Close)
	credentials := map[string]token.Credentials{}
	for _, c := range clients {
		credentials[c.ID] = token.Credentials{AuthURL: server.URL, ClientID: c.ID, ClientSecret: must(folder.AddClient(c))}
	}
	return must(token.NewVerifier(t.Context(), token.VerifierConfig{AuthURL: server.URL, Logger: quiet})), credentials
}

// A pair is a graph named callee behind its HTTP API, and a caller.
type pair struct {
	live
	api        string
	down, lost *atomic.Bool
}

func TestCallsBetweenGraphs(t *testing.T) {
	t.Parallel()
	verifier, credentials := authService(t,
		authserver.Client{ID: "caller", Scopes: []string{"callee:invoke"}}, authserver.Client{ID: "recovery", Scopes: []string{"agent:resume"}})
	tokens := token.NewSource(credentials["caller"])
	open := graph.AcceptsUntrusted()
	peer := graph.Peer[input, int]("callee", "Adds.", open)
	asNode := graph.Step("call", peer, graph.With("n", "input.n"))

	connect := func(t *testing.T, config worker.Config, down bool, graphs ...*testGraph) pair {
		config.Client, config.Verifier, config.Tokens = testenv.Client(t, ""), verifier, tokens
		p, api := pair{down: new(atomic.Bool), lost: new(atomic.Bool)}, must(worker.Handler(config, graphs[0]))
		p.down.Store(down)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if p.down.Load() {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			if p.lost.Load() && r.Method == http.MethodGet {
				w.WriteHeader(http.StatusNotFound)
				return
			}
			api.ServeHTTP(w, r)
		}))
		t.Cleanup(server.Close)
		config.Peers = map[string]string{"callee": server.URL, "forbidden": server.URL}
		for _, g := range graphs {
			serve(t, config, g)
		}
		p.live, p.api = start(t, config.Client, graphs[len(graphs)-1], input{N: 4}), server.URL
		return p
	}
	callees := func(p pair) []starter.Run { return must(p.Runs(t.Context(), starter.Filter{Graph: "callee"})) }

	for _, every := range []int{0, 1} {
		config := worker.Config{CheckpointEvery: every}
		test := func(name string, f func(*testing.T, *world)) {
			t.Run(fmt.Sprintf("%s/CheckpointEvery=%d", name, every), func(t *testing.T) { t.Parallel(); f(t, new(world)) })
		}

		test("the callee's approval is listed, and the caller says what it waits for", func(t *testing.T, w *world) {
			run := connect(t, config, false, build("callee", w.step("pay", "input.n", nil)), build("caller", asNode))
			waiting, pending := run.want(wire.Waiting), run.pending()
			if len(pending) != 1 || len(waiting.Callees) != 1 {
				t.Fatalf("approvals %+v, callees %+v", pending, waiting.Callees)
			}
			equal(t, "callee", waiting.Callees[0], wire.Callee{Graph: "callee", ID: pending[0].Run, Status: wire.Waiting})
			run.decide(true)
			r := run.want(wire.Completed)
			equal(t, "output", string(r.Output), "5")
			equal(t, "label", r.Label, tainted)
			equal(t, "effects", w.String(), "pay(4)")
		})

		test("an agent calls a graph as a tool", func(t *testing.T, w *world) {
			config := config
			config.Model = fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
				if r.Turn() == 0 {
					return calls("callee", 1, 7)
				}
				return says(strings.Join(r.Variables(), " and "))
			}).Spec()
			run := connect(t, config, false, build("callee", w.step("add", "input.n", nil, open)), build("caller", graph.Agent("agent", "Ask.", peer)))
			r := run.want(wire.Completed)
			equal(t, "output", string(r.Output), `"2 and 8"`)
			equal(t, "label", r.Label, tainted)
			equal(t, "runs of the callee", len(callees(run)), 2)
		})

		test("a cancel reaches the callee, which undoes its own calls first", func(t *testing.T, w *world) {
			callee := build("callee", w.step("hold", "input.n", nil, open, w.undo("hold", nil)), w.step("pay", "hold", nil), graph.Edge("hold", "pay"))
			run := connect(t, config, false, callee, build("caller", w.step("a", "input.n", nil, w.undo("a", nil)), asNode, graph.Edge("a", "call")))
			run.want(wire.Waiting)
			run.cancel()
			run.want(wire.Cancelled)
			equal(t, "effects", w.String(), "a(4) hold(4) undo-hold(4) undo-a(4)")
			equal(t, "the callee", callees(run)[0].Status, wire.Cancelled)
			equal(t, "who cancelled it", live{run.Client, t, callees(run)[0].ID}.acts(), `cancelled by caller (verified: true) ""`)
		})

		test("a failed callee takes the error path", func(t *testing.T, w *world) {
			run := connect(t, config, false, build("callee", w.step("add", "input.n", always(errSoldOut), open)),
				build("caller", asNode, w.step("other", "input.n", nil, open), graph.OnError("call", "other")))
			run.want(wire.Completed)
			equal(t, "effects", w.String(), "add(4) other(4)")
		})

		test("a callee that can no longer be read stalls its caller, whatever its error path", func(t *testing.T, w *world) {
			run := connect(t, config, true, build("callee", w.step("pay", "input.n", nil)),
				build("caller", asNode, w.step("other", "input.n", nil, open), graph.OnError("call", "other")))
			run.lost.Store(true)
			run.down.Store(false)
			contains(t, run.want(wire.Stalled).Stalls[0].Reason.Message, "callee refused the call")
			equal(t, "effects", w.String(), "")
		})

		test("a stalled callee is resumed through its caller, or its HTTP API", func(t *testing.T, w *world) {
			run := connect(t, config, false, build("callee", w.step("add", "input.n", always(errLost), open), graph.TrustCallers("recovery")), build("caller", asNode))
			id := run.want(wire.Stalled).Callees[0].ID
			run.resume(again)
			eventually(t, "the callee has stalled again", func() bool { return len(w.list()) == 2 && callees(run)[0].Status == wire.Stalled })
			post := func(client *http.Client) int {
				resp, err := client.Post(run.api+"/callee/runs/"+id+"/resume", "application/json", strings.NewReader(`{"result":9,"note":"asked the bank"}`))
				ok(t, err)
				defer resp.Body.Close()
				return resp.StatusCode
			}
			equal(t, "resume without the scope", post(tokens.Client("callee")), http.StatusForbidden)
			equal(t, "resume", post(token.NewSource(credentials["recovery"]).Client("callee")), http.StatusAccepted)
			equal(t, "output", string(run.want(wire.Completed).Output), "9")
			equal(t, "who resumed it", live{run.Client, t, id}.acts(), `resumed by unknown (verified: false) ""; marked_done by recovery (verified: true) "asked the bank"`)
		})

		test("a callee that is down delays the caller", func(t *testing.T, w *world) {
			run := connect(t, config, true, build("callee", w.step("add", "input.n", nil, open)), build("caller", asNode))
			eventually(t, "the run says why it is delayed", func() bool { return must(run.Run(t.Context(), run.id)).Delay == "callee is unavailable" })
			run.down.Store(false)
			equal(t, "output", string(run.want(wire.Completed).Output), "5")
			equal(t, "runs of the callee", len(callees(run)), 1)
		})

		test("a call that was never made can be cancelled", func(t *testing.T, w *world) {
			run := connect(t, config, false, build("caller", graph.Step("call", graph.Peer[input, int]("forbidden", "Out of scope."))))
			equal(t, "stall", run.want(wire.Stalled).Stalls[0].Reason.Kind, string(wire.NotAttempted))
			run.cancel()
			run.want(wire.Cancelled)
		})
	}

	t.Run("a graph that calls itself stops at the limit", func(t *testing.T) {
		t.Parallel()
		run := connect(t, worker.Config{}, false, build("callee", asNode))
		run.want(wire.Failed)
		runs := callees(run)
		equal(t, "runs", len(runs), spec.MaxCallDepth+1)
		contains(t, runs[0].Error.Message, fmt.Sprintf("only %d deep", spec.MaxCallDepth))
	})
}
