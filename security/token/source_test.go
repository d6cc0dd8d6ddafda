package token_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/security/token"
)

// slowly delays a handler, as long as its caller waits.
func slowly(delay time.Duration, h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(delay):
			h.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
}

func TestFiftyCallersCauseOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.serve("auth.test", slowly(500*time.Millisecond, w.auth))
		source := w.source("booking-agent")

		// The caller who starts the request gives up, which must not fail the rest.
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := source.Token(ctx, "search"); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		for round := 1; round <= 3; round++ {
			var wg sync.WaitGroup
			for range 50 {
				wg.Go(func() { must(source.Token(t.Context(), "search")) })
			}
			wg.Wait()
			if n := w.count("/token"); n != round {
				t.Fatalf("%d requests after %d rounds", n, round)
			}
			time.Sleep(time.Duration(round) * 14 * time.Minute) // Due for renewal, then expired.
		}
	})
}

func TestCacheAndRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := newWorld(t).source("booking-agent", "a", "b")
		get := func(audience string, scopes ...string) string {
			return must(source.Token(t.Context(), audience, scopes...))
		}
		first := get("search", "a", "b")
		if get("search", "b", "a", "a") != first || get("search", "a") == first || get("supplier", "a", "b") == first {
			t.Error("tokens must be cached by audience and set of scopes")
		}
		time.Sleep(14*time.Minute - time.Second)
		if get("search", "a", "b") != first {
			t.Error("renewed 61 seconds before expiry")
		}
		time.Sleep(time.Second)
		if get("search", "a", "b") == first {
			t.Error("not renewed 60 seconds before expiry")
		}
	})
}

func TestCallsGoOnDuringAnOutage(t *testing.T) {
	for name, outage := range map[string]http.Handler{
		"unreachable": nil, "503": answer(503), "429": answer(429), "silent": slowly(time.Hour, nil),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t)
				w.search()
				client := w.source("booking-agent", "search:invoke").Client("search")
				expires := time.Now().Add(15 * time.Minute)
				must(callSearch(client))

				w.serve("auth.test", outage)
				for time.Until(expires) > 2*time.Second {
					if status, err := callSearch(client); status != http.StatusNoContent {
						t.Fatalf("%v before expiry: %d %v", time.Until(expires), status, err)
					}
					time.Sleep(time.Second)
				}
				if n := w.count("/token"); n < 2 || n > 13 {
					t.Errorf("%d token requests, want one and then at most one in five seconds", n)
				}
				time.Sleep(time.Until(expires))
				if _, err := callSearch(client); !errors.Is(err, token.ErrUnavailable) {
					t.Errorf("after expiry: %v", err)
				}

				w.serve("auth.test", w.auth)
				if status, err := callSearch(client); status != http.StatusNoContent {
					t.Errorf("after the outage: %d %v", status, err)
				}
			})
		})
	}
}

func TestRefusalsAreNotOutages(t *testing.T) {
	w := newWorld(t)
	w.source("booking-agent", "search:invoke")
	for want, c := range map[string]token.Credentials{
		"invalid_client":   {AuthURL: authURL, ClientID: "booking-agent", ClientSecret: "wrong"},
		"approvals:decide": {AuthURL: authURL, ClientID: "booking-agent", ClientSecret: secret},
		"not a URL":        {AuthURL: "auth.test:80", ClientID: "booking-agent", ClientSecret: secret},
	} {
		c.HTTPClient = w.client()
		_, tokenErr := token.NewSource(c).Token(t.Context(), "search", token.ScopeDecide)
		_, grantErr := token.NewSource(c).Grant(t.Context(), token.Decision{Run: "r", Approval: "a"})
		for _, err := range []error{tokenErr, grantErr} {
			if err == nil || errors.Is(err, token.ErrUnavailable) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want a refusal with %q", err, want)
			}
		}
	}
}

func TestUnauthorizedCausesOneRenewalAndOneRetry(t *testing.T) {
	for _, c := range []struct {
		name     string
		body     io.Reader
		statuses []int
	}{
		{"accepted on retry", strings.NewReader("hello"), []int{401, 200}},
		{"refused twice", strings.NewReader("hello"), []int{401, 401}},
		{"forbidden", strings.NewReader("hello"), []int{403}},
		{"body that cannot be read again", io.MultiReader(strings.NewReader("hello")), []int{401}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			var tokens []string
			w.serve("search.test", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
				if body := must(io.ReadAll(r.Body)); string(body) != "hello" {
					t.Errorf("body is %q", body)
				}
				rw.WriteHeader(c.statuses[len(tokens)])
				tokens = append(tokens, r.Header.Get("Authorization"))
			}))
			req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://search.test/invoke", c.body))
			resp, err := w.source("booking-agent").Client("search").Do(req)
			check(err)
			defer resp.Body.Close()
			n := len(c.statuses)
			if resp.StatusCode != c.statuses[n-1] || len(slices.Compact(tokens)) != n || w.count("/token") != n {
				t.Errorf("status %d after %d calls and %d token requests", resp.StatusCode, len(tokens), w.count("/token"))
			}
			if len(req.Header) != 0 {
				t.Errorf("the caller's request was changed: %v", req.Header)
			}
		})
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	w := newWorld(t)
	away := http.RedirectHandler("http://elsewhere.test/collect", http.StatusTemporaryRedirect)
	w.serve("search.test", away)
	w.serve("elsewhere.test", answer(200))
	source := w.source("alice", token.ScopeDecide)
	if status := must(callSearch(source.Client("search"))); status != http.StatusTemporaryRedirect {
		t.Errorf("status %d", status)
	}
	if _, err := callSearch(&http.Client{Transport: source.Client("search").Transport}); err == nil {
		t.Error("the transport followed a redirect in another client")
	}
	must(source.Token(t.Context(), "", token.ScopeDecide)) // So that it is the grant's request that is redirected.
	w.serve("auth.test", away)
	if _, err := source.Token(t.Context(), "supplier"); err == nil || !strings.Contains(err.Error(), "307") {
		t.Errorf("token request: %v", err)
	}
	if _, err := source.Grant(t.Context(), token.Decision{}); err == nil || !strings.Contains(err.Error(), "getting a grant: the auth service refused: 307") {
		t.Errorf("grant request: %v", err)
	}
	if n := w.count("/collect"); n != 0 {
		t.Errorf("%d redirects were followed", n)
	}
}

func TestGrantsTellRefusalFromOutage(t *testing.T) {
	w := newWorld(t)
	source := w.source("alice@example.com", token.ScopeDecide)
	d := token.Decision{Run: "trip-1", Approval: "a1", Approve: true}
	grant := must(source.Grant(t.Context(), d))
	if approver := must(w.verifier().VerifyGrant(t.Context(), grant, d)); approver.Subject != "alice@example.com" || len(approver.Scopes) != 0 {
		t.Errorf("approver is %+v", approver)
	}
	if _, err := source.Grant(t.Context(), token.Decision{}); err == nil || errors.Is(err, token.ErrUnavailable) {
		t.Errorf("an empty decision: %v", err)
	}
	for _, outage := range []http.Handler{nil, answer(502)} {
		w.serve("auth.test", outage)
		if _, err := source.Grant(t.Context(), d); !errors.Is(err, token.ErrUnavailable) {
			t.Errorf("during an outage: %v", err)
		}
	}
}
