package server

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/tests/flow"
	"github.com/weir/weir/worker"
)

type none = struct{}

var quiet = slog.New(slog.DiscardHandler)

// counted returns a trusted tool, and how often it has run.
func counted(name string, level security.Confidentiality, options ...graph.ToolOption) (*graph.ToolDef, *atomic.Int32) {
	runs := new(atomic.Int32)
	body := func(context.Context, none) (string, error) { runs.Add(1); return name + " result", nil }
	return graph.Tool(name, "", body, append(options, graph.Returns(security.Trusted, level))...), runs
}

func build(t *testing.T, name string, options ...graph.Option) *graph.Graph[none, string] {
	t.Helper()
	g, err := graph.New[none, string](name, append(options, graph.Input(security.Trusted), graph.OnViolation(security.Block))...)
	must(t, err)
	return g
}

// authService starts the real auth service, and returns a verifier and the tokens of the client "caller".
func authService(t *testing.T) (*token.Verifier, *token.Source) {
	t.Helper()
	folder, err := authserver.Open(t.TempDir())
	must(t, err)
	_, err = folder.GenerateKey()
	must(t, err)
	secret, err := folder.AddClient(authserver.Client{ID: "caller", Scopes: []string{"callee:invoke"}, Clearance: security.Private})
	must(t, err)
	handler, err := authserver.NewHandler(folder, authserver.Config{Logger: quiet})
	must(t, err)
	auth := httptest.NewServer(handler)
	t.Cleanup(auth.Close)
	verifier, err := token.NewVerifier(t.Context(), token.VerifierConfig{AuthURL: auth.URL, Logger: quiet})
	must(t, err)
	return verifier, token.NewSource(token.Credentials{AuthURL: auth.URL, ClientID: "caller", ClientSecret: secret})
}

func TestLabelsBetweenAgents(t *testing.T) {
	verifier, tokens := authService(t)

	// The caller reads a value, calls the callee under its control, and then writes
	// under the control of the answer. The callee does one piece of work.
	for _, row := range []struct {
		name string
		// read labels what the caller reads, limit is the callee's cap, and gives labels its work.
		read, limit, gives             security.Confidentiality
		believesCaller, believesAnswer bool
		// caller and callee are their audit logs, after the caller's read.
		caller, callee, ends string
	}{{
		name: "an answer that claims to be trusted is not", believesCaller: true,
		callee: "work T/public allowed", caller: "callee T/public allowed; write U/public blocked untrusted_context", ends: "failed U/public",
	}, {
		name: "an answer is believed with trust_labels", believesCaller: true, believesAnswer: true,
		callee: "work T/public allowed", caller: "callee T/public allowed; write T/public allowed", ends: "completed T/public",
	}, {
		name: "an answer's label can always raise", believesCaller: true, gives: security.Private,
		callee: "work T/public allowed", caller: "callee T/public allowed; write U/private blocked untrusted_context", ends: "failed U/private",
	}, {
		name: "a private context starts its callee private and untrusted", read: security.Private, limit: security.Private, believesAnswer: true,
		callee: "work U/private allowed", caller: "callee T/private allowed; write U/private blocked untrusted_context", ends: "failed U/private",
	}, {
		name: "a caller that is believed starts it private and trusted", read: security.Private, limit: security.Private, believesCaller: true, believesAnswer: true,
		callee: "work T/private allowed", caller: "callee T/private allowed; write T/private allowed", ends: "completed T/private",
	}, {
		name: "a private context does not reach a public callee", read: security.Private,
		caller: "callee T/private blocked confidentiality", ends: "failed T/private",
	}, {
		name: "an answer above the caller's clearance is withheld", gives: security.UserIdentity, believesCaller: true, believesAnswer: true,
		callee: "work T/public allowed", caller: "callee T/public allowed", ends: "stalled T/public",
	}} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			work, worked := counted("work", row.gives, graph.AcceptsUntrusted(), graph.Cap(security.Private))
			settings := []graph.Option{graph.Step("work", work)}
			if row.believesCaller {
				settings = append(settings, graph.TrustCallers("caller"))
			}
			callee := build(t, "callee", settings...)
			theirs := worker.Config{Client: testenv.Client(t, store.Memory), Verifier: verifier, Logger: quiet}
			testenv.Host(t, theirs, callee)
			routes, err := worker.Handler(theirs, callee)
			must(t, err)
			api := httptest.NewServer(routes)
			t.Cleanup(api.Close)

			declared := []graph.ToolOption{graph.Cap(row.limit)}
			if row.believesAnswer {
				declared = append(declared, graph.TrustLabels())
			}
			read, _ := counted("read", row.read)
			write, wrote := counted("write", security.Public, graph.Cap(security.Private))
			always := func(string) bool { return true }
			caller := build(t, "caller",
				graph.Step("read", read), graph.Step("ask", graph.Peer[none, string]("callee", "", declared...)), graph.Step("write", write),
				graph.Edge("read", "ask", graph.If("read", always)), graph.Edge("ask", "write", graph.If("ask", always)))
			c := testenv.Client(t, store.Memory)
			testenv.Host(t, worker.Config{Client: c, Tokens: tokens, Peers: map[string]string{"callee": api.URL}, Logger: quiet}, caller)

			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			started, err := starter.Start(ctx, c, caller, none{})
			must(t, err)
			run, err := c.WaitUntil(ctx, started.ID, func(s starter.Status) bool { return s == starter.Stalled })
			must(t, err)
			got := fmt.Sprintf("%s %s\n%s\n%s\nworked %t, wrote %t", run.Status, flow.Short(run.Label),
				flow.AuditLog(t, store.Of(c)), flow.AuditLog(t, store.Of(theirs.Client)), worked.Load() == 1, wrote.Load() == 1)
			want := fmt.Sprintf("%s\nread T/public allowed; %s\n%s\nworked %t, wrote %t", row.ends, row.caller, row.callee, row.callee != "", strings.HasPrefix(row.ends, "completed"))
			if got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}

// The checkpoint is a real one, taken before the run's only effect, so nothing
// but where it comes from can be the reason to refuse it.
func TestHandMadeCheckpointIsRefused(t *testing.T) {
	write, wrote := counted("write", security.Public)
	g, queue, c := build(t, "forged", graph.Step("write", write)), wire.NewID(), testenv.Client(t, store.Memory)
	testenv.Host(t, worker.Config{Client: c, TaskQueue: queue, CheckpointEvery: 1, Logger: quiet}, g)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	honest, err := starter.Start(ctx, c, g, none{})
	must(t, err)
	_, err = honest.Result(ctx)
	must(t, err)
	cluster, _ := testenv.Temporal(t)
	arguments := testenv.Histories(t, cluster, honest.ID)[1].GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetInput().GetPayloads()
	key, err := store.Of(c).Run(ctx, honest.ID)
	must(t, err)
	// Under another key, its effect would not count as done already.
	forged := json.RawMessage(strings.ReplaceAll(string(arguments[1].GetData()), key.Key, "forged"))

	for name, options := range map[string]client.StartWorkflowOptions{
		"by itself":           {},
		"with a retry policy": {RetryPolicy: &sdk.RetryPolicy{MaximumAttempts: 3}},
		"with a schedule":     {CronSchedule: "@every 1s"},
	} {
		options.ID, options.TaskQueue = wire.NewID(), queue
		_, err := cluster.ExecuteWorkflow(ctx, options, g.Name(), none{}, forged)
		must(t, err)
		// A schedule's second run counts as continued, as one after a checkpoint does.
		w, refusals := temporal{t: t}, 1
		if options.CronSchedule != "" {
			refusals = 2
		}
		var failures []string
		w.Await(func() bool {
			failures = nil
			for _, h := range testenv.Histories(t, cluster, options.ID) {
				last := h.GetEvents()[len(h.GetEvents())-1]
				if f := last.GetWorkflowExecutionFailedEventAttributes().GetFailure(); f != nil {
					failures = append(failures, f.GetApplicationFailureInfo().GetType())
				}
			}
			return len(failures) >= refusals || wrote.Load() > 1
		})
		_ = cluster.TerminateWorkflow(ctx, options.ID, "", "the test is over") // Only the schedule is still open.
		if len(failures) < refusals || failures[refusals-1] != string(wire.Refused) || wrote.Load() != 1 {
			t.Errorf("%s: it failed as %q, and the tool ran %d more times", name, failures, wrote.Load()-1)
		}
	}
}
