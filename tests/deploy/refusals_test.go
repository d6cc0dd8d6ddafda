package deploy_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// Every attempt is made against one run, which waits for a signed approval.
func TestRefusals(t *testing.T) {
	w := newWorld(t, authserver.Config{})
	d := newDesk(append(harmless[:3:3], asks), graph.SignedApprovals())
	s, ctx := w.host(d, worker.Config{}), t.Context()
	shop, approver := w.client("shop", security.Public, "desk:invoke"), w.client("on-call", security.Public, token.ScopeDecide)
	good := must(shop.Token(ctx, "desk"))
	run := s.invoke(good, `{"text": "hello"}`).run.ID
	approval := s.pending(run).ID

	key := must(jwt.ParseRSAPrivateKeyFromPEM(must(os.ReadFile(must(filepath.Glob(filepath.Join(w.dir, "*.pem")))[0]))))
	publicKey := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(&key.PublicKey))})
	// forge signs the good token again, with changes. A nil value removes its claim.
	forge := func(method jwt.SigningMethod, key any, header, changes map[string]any) string {
		claims := jwt.MapClaims{}
		forged, _, err := jwt.NewParser().ParseUnverified(good, claims)
		check(err)
		forged.Method, forged.Header["alg"] = method, method.Alg()
		maps.Copy(forged.Header, header)
		maps.Copy(claims, changes)
		maps.DeleteFunc(claims, func(_ string, v any) bool { return v == nil })
		return must(forged.SignedString(key))
	}
	with := func(claim string, value any) string {
		return forge(jwt.SigningMethodRS256, key, nil, map[string]any{claim: value})
	}
	altered := strings.Split(good, ".")
	altered[1] = strings.Split(with("clearance", "user_identity"), ".")[1]
	grant := func(run, approval string, approve bool) string {
		return must(approver.Grant(ctx, token.Decision{Run: run, Approval: approval, Approve: approve}))
	}

	jti := rand.Text()
	revokedToken, revokedClient := with("jti", jti), w.token("former", security.Public, "desk:invoke")
	check(errors.Join(w.folder.RevokeToken(jti), w.folder.RevokeClient("former")))
	eventually(t, "the revocations", func() bool { return send(s.URL, "GET /desk/runs/"+run, revokedClient, "").code == 401 })
	stranger := w.token("stranger", security.UserIdentity, "desk:invoke")

	// An attempt's outcome is an HTTP status, or the Go client's error.
	type attempt func() any
	at := func(route, bearer string) attempt {
		return func() any {
			r := send(s.URL, route, bearer, `{"text": "hello"}`)
			if (r.code == 401 || r.code == 403) && r.header.Get("WWW-Authenticate") == "" || r.code >= 400 && r.header.Get("Content-Type") != "application/problem+json" {
				return r
			}
			return r.code
		}
	}
	invoke := func(bearer string) attempt { return at("POST /desk/invoke", bearer) }
	approve := func(options ...starter.DecideOption) attempt {
		return func() any {
			err := s.Approve(ctx, approval, options...)
			if errors.Is(err, starter.ErrGrant) {
				return starter.ErrGrant
			}
			return err
		}
	}
	temporal, _ := testenv.Temporal(t)
	bareSignal := func() any {
		check(temporal.SignalWorkflow(ctx, run, "", wire.ApprovalSignal, wire.Decision{ID: approval, Approve: new(true), By: "on-call", Receipt: "bare"}))
		var now wire.Approval
		eventually(t, "the signal to be taken", func() bool {
			now = must(store.Of(s.Client).Approval(ctx, approval)).Doc
			return now.Status != wire.Pending || strings.Contains(strings.Join(now.Rejected, " "), "bare")
		})
		return now.Status
	}

	for _, row := range []struct {
		name string
		try  attempt
		want any
	}{
		{"the good token, signed again", at("GET /desk/runs/"+run, with("jti", rand.Text())), 202},
		{"no token", invoke(""), 401},
		{"expired", invoke(with("exp", time.Now().Add(-time.Second).Unix())), 401},
		{"not yet valid", invoke(with("nbf", time.Now().Add(time.Hour).Unix())), 401},
		{"no exp", invoke(with("exp", nil)), 401},
		{"wrong issuer", invoke(with("iss", "another")), 401},
		{"another agent's audience", invoke(must(shop.Token(ctx, "search"))), 401},
		{"alg none", invoke(forge(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, nil, nil)), 401},
		{"HS256 with the public key", invoke(forge(jwt.SigningMethodHS256, publicKey, nil, nil)), 401},
		{"unknown kid", invoke(forge(jwt.SigningMethodRS256, must(rsa.GenerateKey(rand.Reader, 2048)), map[string]any{"kid": "another"}, nil)), 401},
		{"altered payload", invoke(strings.Join(altered, ".")), 401},
		{"revoked token", invoke(revokedToken), 401},
		{"revoked client", invoke(revokedClient), 401},
		{"a scope that is only a prefix", invoke(with("scope", "desk:inv")), 403},
		{"a scope that only starts the same", invoke(with("scope", "desk:invoke:all")), 403},
		{"resume without agent:resume", at("POST /desk/runs/"+run+"/resume", good), 403},
		{"reading another caller's run", at("GET /desk/runs/"+run, stranger), 404},
		{"cancelling another caller's run", at("POST /desk/runs/"+run+"/cancel", stranger), 404},
		{"a grant as an access token", invoke(grant(run, approval, true)), 401},
		{"an access token as a grant", approve(starter.Grant(must(approver.Token(ctx, "")))), starter.ErrGrant},
		{"a grant for another approval", approve(starter.Grant(grant(run, "another", true))), starter.ErrGrant},
		{"a grant for another run", approve(starter.Grant(grant("another", approval, true))), starter.ErrGrant},
		{"a grant for the other decision", approve(starter.Grant(grant(run, approval, false))), starter.ErrGrant},
		{"an unsigned approval", approve(starter.By("on-call")), starter.ErrGrant},
		{"an unsigned signal", bareSignal, wire.Pending},
	} {
		if got := row.try(); got != row.want {
			t.Errorf("%s: got %v, want %v", row.name, got, row.want)
		}
	}
	if runs := s.runs(); len(runs) != 1 || runs[0].Status != starter.Waiting || d.calls.Load() != 0 {
		t.Fatalf("the attempts had an effect: %d calls, runs %+v", d.calls.Load(), runs)
	}

	check(s.Approve(ctx, approval, starter.By("someone else"), starter.Grant(grant(run, approval, true))))
	s.await(run, starter.Completed)
	if a := must(s.Approval(ctx, approval)); a.By != "on-call" || !a.Verified || d.calls.Load() != 1 {
		t.Errorf("the right grant gave %+v and %d calls", a.Decider, d.calls.Load())
	}
}
