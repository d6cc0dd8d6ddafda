package token_test

import (
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
)

const (
	authURL = "http://auth.test"
	secret  = "ZJ4NQ7XK2MWB5RTD3HVC6YLPGA"
)

var quiet = slog.New(slog.DiscardHandler)

// A world is the real auth service behind a network in memory, so that tests
// can run on synctest's clock.
type world struct {
	t      testing.TB
	dir    string
	folder *authserver.Folder

	mu       sync.Mutex
	hosts    map[string]http.Handler
	requests map[string]int // by path
	auth     http.Handler
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, dir: t.TempDir(), hosts: map[string]http.Handler{}, requests: map[string]int{}}
	w.folder = must(authserver.Open(w.dir))
	must(w.folder.GenerateKey())
	w.auth = must(authserver.NewHandler(must(authserver.Open(w.dir)), authserver.Config{Logger: quiet}))
	w.serve("auth.test", w.auth)
	return w
}

// serve puts a handler on a host. Nil takes the host down.
func (w *world) serve(host string, h http.Handler) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hosts[host] = h
}

func (w *world) count(path string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.requests[path]
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	w.mu.Lock()
	h := w.hosts[r.URL.Host]
	w.requests[r.URL.Path]++
	w.mu.Unlock()
	if h == nil {
		return nil, errors.New("connection refused")
	}
	if r = r.Clone(r.Context()); r.Body == nil {
		r.Body = http.NoBody
	}
	rec := httptest.NewRecorder()
	h.ServeHTTP(rec, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return rec.Result(), nil
}

func (w *world) client() *http.Client { return &http.Client{Transport: w} }

func (w *world) source(id string, scopes ...string) *token.Source {
	check(w.folder.EnsureClient(authserver.Client{ID: id, Scopes: scopes, Clearance: security.Private}, secret))
	return token.NewSource(token.Credentials{AuthURL: authURL, ClientID: id, ClientSecret: secret, HTTPClient: w.client()})
}

func (w *world) verifier() *token.Verifier {
	return must(token.NewVerifier(w.t.Context(), token.VerifierConfig{AuthURL: authURL, HTTPClient: w.client(), Logger: quiet}))
}

// search starts a service that needs search:invoke, and answers 204.
func (w *world) search() {
	w.serve("search.test", w.verifier().Require("search", "search:invoke", answer(http.StatusNoContent)))
}

func (w *world) privateKeyPEM() []byte {
	return must(os.ReadFile(must(filepath.Glob(filepath.Join(w.dir, "*.pem")))[0]))
}

// resign changes a real token and signs it with the real key. A nil value
// removes its claim.
func (w *world) resign(raw string, header, claims map[string]any) string {
	t := parse(raw)
	maps.Copy(t.Header, header)
	maps.Copy(t.Claims.(jwt.MapClaims), claims)
	maps.DeleteFunc(t.Claims.(jwt.MapClaims), func(_ string, v any) bool { return v == nil })
	return must(t.SignedString(must(jwt.ParseRSAPrivateKeyFromPEM(w.privateKeyPEM()))))
}

func parse(raw string) *jwt.Token {
	t, _, err := jwt.NewParser().ParseUnverified(raw, jwt.MapClaims{})
	check(err)
	return t
}

func jti(raw string) string { return parse(raw).Claims.(jwt.MapClaims)["jti"].(string) }

func answer(status int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
}

func callSearch(c *http.Client) (int, error) {
	resp, err := c.Get("http://search.test/invoke")
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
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
