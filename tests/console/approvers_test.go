package console

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// ways returns each way in which a new approver can say yes. Each returns what it was told, and whether that was a refusal.
func (w *team) ways(id string, roles ...string) []func(starter.Approval) (told string, refused bool) {
	ctx := w.t.Context()
	secret := must(w.folder.AddClient(authserver.Client{ID: id, Scopes: []string{token.ScopeDecide}, Roles: roles, Clearance: security.UserIdentity}))
	source := token.NewSource(token.Credentials{AuthURL: w.authURL, ClientID: id, ClientSecret: secret})
	api := httptest.NewServer(must(worker.Handler(worker.Config{Client: w.client, Verifier: w.verifier, Logger: quiet}, w.refunds)))
	w.t.Cleanup(api.Close)
	inbox := func(a starter.Approval) (string, bool) {
		v := w.visitor()
		v.send("/signin", url.Values{"client_id": {id}, "client_secret": {secret}})
		p := v.send("/approvals/"+a.ID, decision("approve"))
		return p.text, p.status == http.StatusForbidden
	}
	cli := func(a starter.Approval) (string, bool) {
		out, err := w.terminal("WEIR_CLIENT_ID="+id, "WEIR_CLIENT_SECRET="+secret).command("approve", a.ID).CombinedOutput()
		return string(out), err != nil
	}
	overHTTP := func(a starter.Approval) (string, bool) {
		resp, err := source.Client("refunds").Post(api.URL+"/refunds/approvals/"+a.ID+"/decision", "application/json", strings.NewReader(`{"approve": true}`))
		must(0, err)
		defer resp.Body.Close()
		return string(must(io.ReadAll(resp.Body))), resp.StatusCode == http.StatusForbidden
	}
	signal := func(a starter.Approval) (string, bool) {
		d := wire.Decision{ID: a.ID, Approve: new(true), Receipt: wire.NewID(), Grant: must(source.Grant(ctx, token.Decision{Run: a.Run, Approval: a.ID, Approve: true}))}
		before := len(must(w.client.Audit(ctx, a.Run, a.Asked)))
		must(0, temporal.SignalWorkflow(ctx, a.Run, "", wire.ApprovalSignal, d))
		var records []starter.AuditRecord
		eventually(w.t, "the signal's record", func() bool { records = must(w.client.Audit(ctx, a.Run, a.Asked)); return len(records) > before })
		return records[before].Why, records[before].Outcome == string(wire.DecisionRefused)
	}
	return []func(starter.Approval) (string, bool){inbox, cli, overHTTP, signal}
}

func TestARefundForFinanceIsRefusedFromAnyoneElse(t *testing.T) {
	t.Parallel()
	w := newTeam(t, sqlite(t), 0)
	a := w.refund(90000)
	var log []string
	refuse := func(ways []func(starter.Approval) (string, bool), by, why string) {
		for i, way := range ways {
			if told, refused := way(a); !refused || !strings.Contains(told, why) {
				t.Errorf("in way %d, %s was told: %s", i, by, told)
			}
			log = append(log, by+" decision_refused "+why)
		}
	}

	must(0, temporal.SignalWorkflow(t.Context(), a.Run, "", wire.ApprovalSignal, map[string]any{"id": a.ID, "approve": true, "by": "fay", "roles": []string{"finance"}, "verified": true}))
	log = append(log, "fay? decision_refused the decision is not signed")
	w.wantLog(a.Run, log...)
	refuse(w.ways("sam", "support"), "sam", "it needs the role finance")
	refuse(w.ways("shop", "finance"), "shop", "whoever started the run may not decide it")

	fay := w.ways("fay", "finance")
	if told, refused := fay[0](a); refused {
		t.Fatalf("fay was told: %s", told)
	}
	log = append(log, "fay approved_in_part")
	w.restartWorker() // The next one has only the history to learn of her yes from.
	refuse(fay, "fay", "one person cannot approve it twice")
	if w.wantLog(a.Run, log...); w.paid.Load() != 0 {
		t.Fatal("the refund was paid")
	}

	// Each way works for someone who may decide.
	for i, way := range w.ways("gus", "finance") {
		if i > 0 {
			a = w.refund(9000)
		}
		if told, refused := way(a); refused {
			t.Fatalf("in way %d, gus was told: %s", i, told)
		}
		if w.wantEnd(a.Run, starter.Completed); w.paid.Load() != int32(i+1) {
			t.Errorf("%d refunds have been paid, want %d", w.paid.Load(), i+1)
		}
	}
}
