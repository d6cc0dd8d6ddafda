package token_test

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

func TestTokensAndGrants(t *testing.T) {
	type m = map[string]any
	ctx, w := t.Context(), newWorld(t)
	booking := w.source("booking-agent", "search:invoke", "search", "search:invoke-all")
	alice, bob := w.source("alice", token.ScopeDecide, "search:invoke"), w.source("bob", token.ScopeDecide, "search:invoke")
	decision := token.Decision{Run: "trip-1", Approval: "a1", Approve: true}
	denial := token.Decision{Run: "trip-1", Approval: "a1"}

	good, grant := must(booking.Token(ctx, "search")), must(alice.Grant(ctx, decision))
	approver := must(alice.Token(ctx, ""))
	revoked, revokedGrant := must(alice.Token(ctx, "search")), must(alice.Grant(ctx, decision))
	bobs, bobsGrant := must(bob.Token(ctx, "")), must(bob.Grant(ctx, decision))
	revokedApprover := must(alice.Token(ctx, token.DefaultIssuer))
	for _, raw := range []string{revoked, revokedGrant, revokedApprover} {
		check(w.folder.RevokeToken(jti(raw)))
	}
	check(w.folder.RevokeClient("bob"))

	signedBy := func(raw string, method jwt.SigningMethod, key any) string {
		forged := parse(raw)
		forged.Method, forged.Header["alg"] = method, method.Alg()
		return must(forged.SignedString(key))
	}
	private := must(jwt.ParseRSAPrivateKeyFromPEM(w.privateKeyPEM()))
	public := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(&private.PublicKey))})
	altered := func(raw string) string {
		other := w.resign(raw, nil, m{"clearance": "user_identity"})
		return other[:strings.LastIndex(other, ".")] + raw[strings.LastIndex(raw, "."):]
	}
	past, future := time.Now().Add(-time.Second).Unix(), time.Now().Add(time.Hour).Unix()

	// send returns the status with which a handler answers, and the reason for a refusal.
	v := w.verifier()
	send := func(h http.Handler, raw string) (int, string) {
		req := httptest.NewRequest(http.MethodPost, "/grant", strings.NewReader(`{"run":"r","approval":"a","approve":true}`))
		if raw != "" {
			req.Header.Set("Authorization", "Bearer "+raw)
		}
		rec := httptest.NewRecorder()
		h.ServeHTTP(rec, req)
		challenge := rec.Header().Get("WWW-Authenticate")
		if rec.Code != 200 && (!strings.HasPrefix(challenge, "Bearer ") || rec.Header().Get("Content-Type") != "application/problem+json") {
			t.Errorf("a refusal has the headers %v", rec.Header())
		}
		return rec.Code, rec.Body.String()
	}
	route := func(raw string) (int, string) { return send(v.Require("search", "search:invoke", answer(200)), raw) }
	issue := func(raw string) (int, string) { return send(w.auth, raw) }
	decides := func(d token.Decision) func(string) (int, string) {
		return func(raw string) (int, string) {
			if _, err := v.VerifyGrant(ctx, raw, d); errors.Is(err, token.ErrUnavailable) {
				return 503, err.Error()
			} else if err != nil {
				return 401, err.Error()
			}
			return 200, ""
		}
	}
	decide := decides(decision)

	for _, c := range []struct {
		name   string
		api    func(string) (int, string)
		raw    string
		status int
		reason string
	}{
		{"valid", route, good, 200, ""},
		{"valid, signed again", route, w.resign(good, nil, nil), 200, ""},
		{"platform audience", route, must(booking.Token(ctx, "")), 200, ""},
		{"no token", route, "", 401, "Authorization"},
		{"not a JWT", route, "hello", 401, "not a JWT"},
		{"oversized", route, w.resign(good, nil, m{"pad": strings.Repeat("x", 16<<10)}), 401, "16 KiB"},
		{"expired", route, w.resign(good, nil, m{"exp": past}), 401, "expired"},
		{"not yet valid", route, w.resign(good, nil, m{"nbf": future}), 401, "not valid yet"},
		{"issued in the future", route, w.resign(good, nil, m{"iat": future}), 401, "before issued"},
		{"no exp", route, w.resign(good, nil, m{"exp": nil}), 401, "exp claim is required"},
		{"no iss", route, w.resign(good, nil, m{"iss": nil}), 401, "iss claim is required"},
		{"no aud", route, w.resign(good, nil, m{"aud": nil}), 401, "aud claim is required"},
		{"no sub", route, w.resign(good, nil, m{"sub": nil}), 401, "sub and jti"},
		{"no jti", route, w.resign(good, nil, m{"jti": nil}), 401, "sub and jti"},
		{"unknown clearance", route, w.resign(good, nil, m{"clearance": "all"}), 401, "confidentiality"},
		{"wrong issuer", route, w.resign(good, nil, m{"iss": "other"}), 401, "issuer"},
		{"another agent's audience", route, must(booking.Token(ctx, "supplier")), 401, "audience"},
		{"alg none", route, signedBy(good, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType), 401, "method none is invalid"},
		{"HS256 with the public key", route, signedBy(good, jwt.SigningMethodHS256, public), 401, "method HS256 is invalid"},
		{"PS256 with the real key", route, signedBy(good, jwt.SigningMethodPS256, private), 401, "method PS256 is invalid"},
		{"unknown kid", route, w.resign(good, m{"kid": "other"}, nil), 401, "unknown key"},
		{"no kid", route, w.resign(good, m{"kid": nil}, nil), 401, "unknown key"},
		{"altered payload", route, altered(good), 401, "signature"},
		{"revoked token", route, revoked, 401, "revoked"},
		{"revoked client", route, bobs, 401, "revoked"},
		{"scope is a prefix of the route's", route, must(booking.Token(ctx, "search", "search")), 403, "search:invoke"},
		{"route's is a prefix of the scope", route, must(booking.Token(ctx, "search", "search:invoke-all")), 403, "search:invoke"},
		{"grant as access token", route, grant, 401, "typ"},
		{"grant with an access token's typ", route, w.resign(grant, m{"typ": "JWT"}, nil), 401, "audience"},

		{"valid grant", decide, grant, 200, ""},
		{"valid denial", decides(denial), must(alice.Grant(ctx, denial)), 200, ""},
		{"no grant", decide, "", 401, "not a JWT"},
		{"access token as grant", decide, approver, 401, "typ"},
		{"access token with a grant's audience", decide, must(alice.Token(ctx, "weir-approval")), 401, "typ"},
		{"grant with the platform audience", decide, w.resign(grant, nil, m{"aud": token.PlatformAudience}), 401, "audience"},
		{"grant for another run", decides(token.Decision{Run: "trip-2", Approval: "a1", Approve: true}), grant, 401, "another"},
		{"grant for another approval", decides(token.Decision{Run: "trip-1", Approval: "a2", Approve: true}), grant, 401, "another"},
		{"grant for another decision", decides(denial), grant, 401, "another"},
		{"grant for no decision", decides(token.Decision{}), w.resign(grant, nil, m{"decision": nil}), 401, "another"},
		{"expired grant", decide, w.resign(grant, nil, m{"exp": past}), 401, "expired"},
		{"altered grant", decide, altered(grant), 401, "signature"},
		{"revoked grant", decide, revokedGrant, 401, "revoked"},
		{"revoked approver's grant", decide, bobsGrant, 401, "revoked"},

		{"approver asks for a grant", issue, approver, 200, ""},
		{"asks with the issuer as audience", issue, must(alice.Token(ctx, token.DefaultIssuer, token.ScopeDecide)), 200, ""},
		{"asks with no token", issue, "", 401, "Authorization"},
		{"asks without the scope", issue, must(booking.Token(ctx, "")), 403, token.ScopeDecide},
		{"asks with a narrowed token", issue, must(alice.Token(ctx, "", "search:invoke")), 403, token.ScopeDecide},
		{"asks with a scope the client lacks", issue, w.resign(good, nil, m{"aud": token.PlatformAudience, "scope": token.ScopeDecide}), 403, token.ScopeDecide},
		{"asks with another agent's audience", issue, must(alice.Token(ctx, "supplier")), 401, "audience"},
		{"asks with a grant", issue, grant, 401, "not an access token"},
		{"asks with an expired token", issue, w.resign(approver, nil, m{"exp": past}), 401, "expired"},
		{"asks with no exp", issue, w.resign(approver, nil, m{"exp": nil}), 401, "exp claim"},
		{"asks with the wrong issuer", issue, w.resign(approver, nil, m{"iss": "other"}), 401, "issuer"},
		{"asks with HS256", issue, signedBy(approver, jwt.SigningMethodHS256, public), 401, "method HS256 is invalid"},
		{"asks with an altered token", issue, altered(approver), 401, "signature"},
		{"asks with a revoked token", issue, revokedApprover, 401, "revoked"},
		{"asks with an earlier registration", issue, w.resign(approver, nil, m{"reg": "EARLIER"}), 401, "revoked"},
		{"revoked approver asks", issue, bobs, 401, "revoked"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if status, reason := c.api(c.raw); status != c.status || !strings.Contains(reason, c.reason) {
				t.Errorf("got %d %s, want %d with %q", status, reason, c.status, c.reason)
			}
		})
	}
}

func TestHandlerGetsTheCallerWithNoRequestToAuth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		var got token.Caller
		w.serve("search.test", w.verifier().Require("search", "search:invoke", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			got, _ = token.CallerFrom(r.Context())
		})))
		synctest.Wait()
		client := w.source("booking-agent", "search:invoke", "pricing:read").Client("search", "search:invoke")
		for range 20 {
			must(callSearch(client))
		}
		if got.Subject != "booking-agent" || !slices.Equal(got.Scopes, []string{"search:invoke"}) ||
			got.Clearance != security.Private || got.TokenID == "" || time.Until(got.Expires) != 15*time.Minute {
			t.Errorf("caller is %+v", got)
		}
		if n := w.count("/.well-known/jwks.json"); n != 1 {
			t.Errorf("keys were fetched %d times", n)
		}
		if _, ok := token.CallerFrom(t.Context()); ok {
			t.Error("a plain context has a caller")
		}
	})
}

func TestRotationRefusesNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		v := w.verifier()
		var live []string // each is checked every second until it expires
		mint := func() any {
			raw := must(w.source("booking-agent").Token(t.Context(), "search"))
			live = append(live, raw)
			return parse(raw).Header["kid"]
		}
		old := mint()
		outlivesKey := w.resign(live[0], nil, map[string]any{"exp": time.Now().Add(time.Hour).Unix()})
		fresh := must(w.folder.Rotate())
		for _, step := range []struct {
			wait time.Duration
			kid  any
		}{{0, old}, {59 * time.Second, old}, {time.Second, fresh}} {
			time.Sleep(step.wait)
			if kid := mint(); kid != step.kid {
				t.Fatalf("signed with %v, want %v", kid, step.kid)
			}
		}
		must(v.Verify(t.Context(), outlivesKey, "search"))

		w.search()
		client := w.source("steady", "search:invoke").Client("search")
		const seconds = 20 * 60
		for range seconds {
			if status := must(callSearch(client)); status != http.StatusNoContent {
				t.Fatalf("%v: status %d", time.Now(), status)
			}
			for _, raw := range live {
				if exp := must(parse(raw).Claims.GetExpirationTime()); time.Now().Before(exp.Time) {
					must(v.Verify(t.Context(), raw, "search"))
				}
			}
			time.Sleep(time.Second)
		}
		if n := w.count("/invoke"); n != seconds {
			t.Errorf("%d calls took %d requests", seconds, n)
		}
		if _, err := v.Verify(t.Context(), outlivesKey, "search"); err == nil || !strings.Contains(err.Error(), "unknown key") {
			t.Errorf("the old key is not retired: %v", err)
		}
	})
}

func TestUnknownKeyIsFetchedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		v := must(token.NewVerifier(t.Context(), token.VerifierConfig{AuthURL: authURL + "/", HTTPClient: w.client(), RefreshInterval: time.Hour}))
		synctest.Wait()
		must(w.folder.Rotate())
		time.Sleep(time.Minute)
		raw := must(w.source("booking-agent").Token(t.Context(), "search"))
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() {
				if _, err := v.Verify(t.Context(), raw, "search"); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if n := w.count("/.well-known/jwks.json"); n != 2 {
			t.Errorf("keys were fetched %d times, want 2", n)
		}
	})
}

func TestUnknownKeysDoNotFloodTheAuthService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		v, good := w.verifier(), must(w.source("booking-agent").Token(t.Context(), "search"))
		for range 1000 {
			forged := parse(good)
			forged.Header["kid"] = rand.Text()
			_, err := v.Verify(t.Context(), must(forged.SigningString())+".AAAA", "search")
			if err == nil || !strings.Contains(err.Error(), "unknown key") {
				t.Fatal(err)
			}
			must(v.Verify(t.Context(), good, "search"))
			time.Sleep(5 * time.Millisecond)
		}
		// One at the start, a burst of three, and one for each of five seconds.
		if n := w.count("/.well-known/jwks.json"); n < 2 || n > 9 {
			t.Errorf("keys were fetched %d times", n)
		}
	})
}

func TestRevocationArrivesWithin30Seconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		v, source := w.verifier(), w.source("booking-agent")
		one, other := must(source.Token(t.Context(), "search")), must(source.Token(t.Context(), ""))
		valid := func(raw string) bool {
			time.Sleep(30 * time.Second)
			_, err := v.Verify(t.Context(), raw, "search")
			return err == nil
		}
		if !valid(one) {
			t.Fatal("refused before it was revoked")
		}
		check(w.folder.RevokeToken(jti(one)))
		if valid(one) || !valid(other) {
			t.Error("revoking a token must affect it and no other")
		}
		check(w.folder.RevokeClient("booking-agent"))
		if valid(other) {
			t.Error("a revoked client's token is valid")
		}
		w.serve("auth.test", nil)
		if valid(one) || valid(other) {
			t.Error("an outage undid a revocation")
		}
	})
}

func TestVerifierFailsClosedWithoutKeysOrRevocations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		raw := must(w.source("booking-agent", "search:invoke").Token(t.Context(), "search"))
		w.serve("auth.test", nil)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		v := must(token.NewVerifier(ctx, token.VerifierConfig{AuthURL: authURL, HTTPClient: w.client(), Logger: quiet}))
		expect := func(when string, want int) {
			req, rec := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
			req.Header.Set("Authorization", "bearer "+raw)
			v.Require("search", "search:invoke", answer(200)).ServeHTTP(rec, req)
			if rec.Code != want {
				t.Errorf("%s: got %d %s, want %d", when, rec.Code, rec.Body, want)
			}
		}
		expect("before the auth service is up", 503)

		keysOnly := http.NewServeMux()
		keysOnly.Handle("/.well-known/jwks.json", w.auth)
		w.serve("auth.test", keysOnly)
		expect("without revocations", 503)

		w.serve("auth.test", w.auth)
		expect("once it is up", 200)

		stop()
		synctest.Wait()
		expect("after the context has ended", 503)
	})
}

func BenchmarkVerify(b *testing.B) {
	w := newWorld(b)
	v, raw := w.verifier(), must(w.source("booking-agent", "search:invoke").Token(b.Context(), "search"))
	for b.Loop() {
		must(v.Verify(b.Context(), raw, "search"))
	}
}
