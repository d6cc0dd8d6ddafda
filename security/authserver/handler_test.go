package authserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	josejwt "github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/weir/weir/security"
)

const (
	secret   = "ZJ4NQ7XK+2MWB5/RTD3HVC6YLPGA="
	formType = "application/x-www-form-urlencoded"
	jsonType = "application/json"
)

var booking = Client{ID: "booking-agent", Scopes: []string{"search:invoke", "pricing:read"}, Clearance: security.Private}

// A service has a key and the client booking. Its admin is a second Folder, as
// another process would have.
type service struct {
	*handler
	admin *Folder
	log   bytes.Buffer
}

func newService(t *testing.T) *service {
	dir := t.TempDir()
	s := &service{admin: must(Open(dir))}
	must(s.admin.GenerateKey())
	s.handler = must(newHandler(must(Open(dir)), Config{Logger: slog.New(slog.NewTextHandler(&s.log, nil))}))
	check(s.admin.EnsureClient(booking, secret))
	return s
}

func (s *service) post(contentType, body string, basic ...string) *httptest.ResponseRecorder {
	req, rec := httptest.NewRequest(http.MethodPost, "/token", strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Content-Type", contentType)
	if basic != nil {
		req.SetBasicAuth(basic[0], basic[1])
	}
	s.routes().ServeHTTP(rec, req)
	return rec
}

func (s *service) login(id, secret string) *httptest.ResponseRecorder {
	return s.post(formType, "grant_type=client_credentials", id, secret)
}

func TestTokenRequests(t *testing.T) {
	s := newService(t)
	const grant, all = "grant_type=client_credentials", `"token_type":"Bearer","expires_in":900,"scope":"search:invoke pricing:read"`
	basic := []string{booking.ID, secret}
	form := grant + "&client_id=booking-agent&client_secret=" + url.QueryEscape(secret)
	object := `{"client_id":"booking-agent","client_secret":"` + secret + `"`
	for _, c := range []struct {
		name, contentType, body string
		basic                   []string
		status                  int
		want                    string
	}{
		{"Basic", formType, grant, basic, 200, all},
		{"Basic, URL-encoded", formType, grant, []string{booking.ID, url.QueryEscape(secret)}, 200, all},
		{"form", formType, form, nil, 200, all},
		{"form from a file", formType, form + "\r\n", nil, 200, all},
		{"JSON", jsonType + "; charset=utf-8", object + "}", nil, 200, all},
		{"JSON from a file", jsonType, "\ufeff" + object + "}\r\n", nil, 200, all},
		{"null scope", jsonType, object + `,"scope":null}`, nil, 200, all},
		{"one scope", jsonType, object + `,"scope":"pricing:read pricing:read"}`, nil, 200, `"scope":"pricing:read"`},
		{"scope it lacks", formType, form + "&scope=pricing:read+agent:resume", nil, 403, `"invalid_scope","error_description":"client booking-agent does not have the scope agent:resume"`},
		{"prefix of a scope", formType, form + "&scope=search", nil, 403, "invalid_scope"},
		{"wrong secret", formType, grant, []string{booking.ID, "wrong"}, 401, "invalid_client"},
		{"nearly the secret", formType, grant, []string{booking.ID, secret + "x"}, 401, "invalid_client"},
		{"no credentials", formType, grant, nil, 401, "invalid_client"},
		{"credentials twice", formType, form, basic, 400, "not both"},
		{"repeated parameter", formType, form + "&scope=a&scope=b", nil, 400, "scope is given more than once"},
		{"other grant type", formType, "grant_type=password", basic, 400, "unsupported_grant_type"},
		{"no grant type", formType, "", basic, 400, "unsupported_grant_type"},
		{"two audiences", formType, form + "&audience=a+b", nil, 400, "audience"},
		{"misspelt field", jsonType, object + `,"scopes":"pricing:read"}`, nil, 400, "scopes"},
		{"scope as a list", jsonType, object + `,"scope":["pricing:read"]}`, nil, 400, "scope must be a string"},
		{"two objects", jsonType, object + "}{}", nil, 400, "goes on"},
		{"JSON sent as a form", formType, object + "}", nil, 400, "application/json"},
		{"no content type", "", form, nil, 400, "Content-Type"},
		{"deeply nested", jsonType, strings.Repeat("[", 15000), nil, 400, "invalid_request"},
		{"oversized", formType, form + "&pad=" + strings.Repeat("x", maxBodyBytes), nil, 413, "16 KiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			rec := s.post(c.contentType, c.body, c.basic...)
			if rec.Code != c.status || !strings.Contains(rec.Body.String(), c.want) || rec.Header().Get("Cache-Control") != "no-store" {
				t.Errorf("got %d %v %s, want %d with %s", rec.Code, rec.Header(), rec.Body, c.status, c.want)
			}
		})
	}
}

func TestOtherLibrariesGetAndVerifyAToken(t *testing.T) {
	s := newService(t)
	server := httptest.NewServer(s.routes())
	defer server.Close()
	get := func(url string, into any) {
		resp, err := server.Client().Get(url)
		check(err)
		defer resp.Body.Close()
		check(json.NewDecoder(resp.Body).Decode(into))
	}
	var metadata struct {
		Issuer string `json:"issuer"`
		Token  string `json:"token_endpoint"`
		JWKS   string `json:"jwks_uri"`
	}
	get(server.URL+"/.well-known/oauth-authorization-server", &metadata)
	var keys jose.JSONWebKeySet
	get(metadata.JWKS, &keys)
	if len(keys.Keys) != 1 || !keys.Keys[0].IsPublic() || metadata.Issuer != "auth-service" {
		t.Fatalf("keys %v, metadata %v", keys, metadata)
	}
	for _, style := range []oauth2.AuthStyle{oauth2.AuthStyleAutoDetect, oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams} {
		config := clientcredentials.Config{ClientID: booking.ID, ClientSecret: secret, TokenURL: metadata.Token, Scopes: []string{"search:invoke"}, AuthStyle: style}
		raw := must(config.Token(t.Context())).AccessToken
		var std josejwt.Claims
		var own map[string]any
		check(must(josejwt.ParseSigned(raw, []jose.SignatureAlgorithm{jose.RS256})).Claims(keys, &std, &own))
		check(std.Validate(josejwt.Expected{Issuer: metadata.Issuer, Subject: booking.ID, AnyAudience: []string{"agent-platform"}}))
		if *std.Expiry-*std.IssuedAt != 900 || own["scope"] != "search:invoke" || own["clearance"] != "private" {
			t.Errorf("claims are %v", own)
		}
		if want := "client=booking-agent scope=search:invoke audience=agent-platform jti=" + std.ID; !strings.Contains(s.log.String(), want) {
			t.Errorf("the log lacks %s:\n%s", want, &s.log)
		}
	}
	s.login(secret, booking.ID)
	if log := s.log.String(); strings.Contains(log, "eyJ") || strings.Contains(log, secret[:prefixLength]) || !strings.Contains(log, "client refused") {
		t.Errorf("the log must have the refusal, and no token or secret:\n%s", log)
	}
}

func TestGuessesCostNoBcryptAndLockNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService(t)
		var hashes atomic.Int32
		s.secrets.isHashOf = func(stored storedSecret, secret string) bool {
			hashes.Add(1)
			return stored.isHashOf(secret)
		}
		wrong, unknown := s.login(booking.ID, strings.Repeat("A", 26)), s.login("nobody", secret)
		if wrong.Code != 401 || fmt.Sprint(wrong.Code, wrong.Header(), wrong.Body) != fmt.Sprint(unknown.Code, unknown.Header(), unknown.Body) {
			t.Errorf("a wrong secret gets %v, and an unknown client %v", wrong, unknown)
		}
		statuses := map[int]int{}
		for i := range 500 {
			statuses[s.login(booking.ID, fmt.Sprintf("%026d", i)).Code]++
		}
		if statuses[401] != 18 || statuses[429] != 482 || hashes.Load() != 0 {
			t.Errorf("statuses %v after %d hashes", statuses, hashes.Load())
		}

		// The real client has the same address, and has not been seen before.
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() {
				if rec := s.login(booking.ID, secret); rec.Code != 200 {
					t.Errorf("the real client got %d", rec.Code)
				}
			})
		}
		wg.Wait()
		if rec := s.login(booking.ID, secret+"x"); rec.Code != 429 || hashes.Load() != 1 {
			t.Errorf("a near guess got %d, after %d hashes in all", rec.Code, hashes.Load())
		}
		time.Sleep(time.Second)
		if rec := s.login(booking.ID, "wrong"); rec.Code != 401 {
			t.Errorf("the limit did not lift: %d", rec.Code)
		}
	})
}

func TestPrefixAloneIsNotEnough(t *testing.T) {
	s := newService(t)
	longest := strings.Repeat("k3", 36)
	check(s.admin.EnsureClient(Client{ID: "long"}, longest))
	for id, guess := range map[string]string{booking.ID: secret[:len(secret)-1] + "x", "long": longest + "x"} {
		if rec := s.login(id, guess); rec.Code != 401 {
			t.Errorf("%s got %d", id, rec.Code)
		}
	}
}

// pipeListener accepts the connections sent to it.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func TestSlowBodyIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &http.Server{Handler: newService(t).routes(), ReadHeaderTimeout: time.Hour}
		listener := make(pipeListener)
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		near, far := net.Pipe()
		defer near.Close()
		listener <- far
		start := time.Now()
		must(fmt.Fprint(near, "POST /token HTTP/1.1\r\nHost: auth.test\r\nContent-Length: 100\r\n\r\ngrant"))
		var answer bytes.Buffer
		must(answer.ReadFrom(near))
		if !strings.HasPrefix(answer.String(), "HTTP/1.1 408") || time.Since(start) > maxWait+time.Second {
			t.Errorf("after %v: %s", time.Since(start), &answer)
		}
	})
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
