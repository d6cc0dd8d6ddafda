package authserver

import (
	"cmp"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/big"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/security/token"
)

const (
	maxBodyBytes = 16 << 10
	// maxWait bounds reading a body, and waiting for bcrypt.
	maxWait = 10 * time.Second
	// maxInterval keeps every token's life far below keepFor.
	maxInterval = time.Hour
)

// Config sets up the auth service. The zero Config is ready for use.
type Config struct {
	// Issuer is the iss of every token. Empty means [token.DefaultIssuer].
	Issuer string
	// URL is where clients reach the service, for its metadata. Empty means the
	// scheme and host of each request.
	URL string
	// API is the address of the graphs' HTTP API. A token for the RFC 8707 resource
	// API/GRAPH gets that graph as its audience. Any other resource is its own
	// audience, which no graph accepts. Empty means that no resource is a graph.
	API string
	// TokenLifetime is how long access tokens and grants are valid, from a
	// second to an hour. Zero means 15 minutes.
	TokenLifetime time.Duration
	// RefreshInterval is how long verifiers may cache the keys, and so how long
	// a new key is published before it signs, up to an hour. Zero means a minute.
	RefreshInterval time.Duration
	// Logger records what is issued and refused. Nil means slog.Default().
	Logger *slog.Logger
}

type handler struct {
	Config
	folder   *Folder
	secrets  secretChecker
	failures *rate.Limiter
	codes    *rate.Limiter

	discovered atomic.Pointer[discovered]

	keysMu sync.Mutex
	keys   map[string]*rsa.PrivateKey
}

// NewHandler returns the auth service for a folder that has a key. It never
// writes to the folder. It serves:
//
//	POST /token
//	POST /grant
//	GET  /authorize
//	GET  /revocations
//	GET  /.well-known/jwks.json
//	GET  /.well-known/oauth-authorization-server
func NewHandler(folder *Folder, config Config) (http.Handler, error) {
	h, err := newHandler(folder, config)
	if err != nil {
		return nil, err
	}
	return h.routes(), nil
}

func newHandler(folder *Folder, c Config) (*handler, error) {
	c.Issuer = cmp.Or(c.Issuer, token.DefaultIssuer)
	c.TokenLifetime = cmp.Or(c.TokenLifetime, 15*time.Minute).Truncate(time.Second)
	c.RefreshInterval = cmp.Or(c.RefreshInterval, time.Minute)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.TokenLifetime <= 0 || c.TokenLifetime > maxInterval {
		return nil, fmt.Errorf("%w token lifetime: use from a second to an hour", ErrInvalid)
	}
	if c.RefreshInterval < 0 || c.RefreshInterval > maxInterval {
		return nil, fmt.Errorf("%w refresh interval: use up to an hour", ErrInvalid)
	}
	if u, err := url.Parse(c.API); c.API != "" && (err != nil || u.Scheme == "" || u.Host == "") {
		return nil, fmt.Errorf("%w address of the HTTP API: use a URL such as https://agents.example.com", ErrInvalid)
	}
	h := &handler{
		Config:   c,
		folder:   folder,
		secrets:  secretChecker{isHashOf: storedSecret.isHashOf, proofs: map[storedSecret]*proof{}},
		failures: rate.NewLimiter(5, 20),
		codes:    rate.NewLimiter(10, 100),
		keys:     map[string]*rsa.PrivateKey{},
	}
	s, err := folder.readKeyed()
	if err != nil {
		return nil, err
	}
	if _, err := h.publicKeys(s); err != nil {
		return nil, err
	}
	return h, nil
}

func (h *handler) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /token", h.endpoint(h.issueToken, writeOAuthError))
	mux.Handle("POST /grant", h.endpoint(h.issueGrant, writeProblem))
	mux.Handle("GET /authorize", h.endpoint(h.authorize, writeProblem))
	mux.Handle("GET /revocations", h.endpoint(listRevocations, writeProblem))
	mux.Handle("GET /.well-known/jwks.json", h.endpoint(h.listKeys, writeProblem))
	mux.Handle("GET /.well-known/oauth-authorization-server", h.endpoint(h.describe, writeProblem))
	return mux
}

// A refusal is an error that the caller may be told about.
type refusal struct {
	status int
	code   string // from RFC 6749 or RFC 6750
	detail string
}

func (r *refusal) Error() string { return r.detail }

func badRequest(format string, args ...any) error {
	return &refusal{http.StatusBadRequest, "invalid_request", fmt.Sprintf(format, args...)}
}

// endpoint gives serve the request's body and the folder's current state, and
// answers its errors with refuse.
func (h *handler) endpoint(serve func(http.ResponseWriter, *call) error, refuse func(http.ResponseWriter, *refusal)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		c, err := h.begin(w, r)
		if err == nil {
			err = serve(w, c)
		}
		if err == nil {
			return
		}
		why, ok := errors.AsType[*refusal](err)
		if !ok {
			h.Logger.ErrorContext(r.Context(), "auth request failed", "path", r.URL.Path, "error", err)
			why = &refusal{http.StatusInternalServerError, "server_error", "the auth service cannot use its folder: see its log"}
		}
		refuse(w, why)
	})
}

// A call is a request whose body has been read, with the state that answers it.
type call struct {
	*http.Request
	body  []byte
	state *state
}

func (h *handler) begin(w http.ResponseWriter, r *http.Request) (*call, error) {
	// A writer with no connection behind it has no deadlines, and needs none.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(maxWait))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, &refusal{http.StatusRequestEntityTooLarge, "invalid_request", "the body is over 16 KiB"}
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, &refusal{http.StatusRequestTimeout, "invalid_request", "the body took over 10 seconds to arrive"}
	} else if err != nil {
		return nil, badRequest("the body is cut short")
	}
	s, err := h.folder.readKeyed()
	return &call{r, body, s}, err
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	// A failed write means that the client has gone.
	_ = json.NewEncoder(w).Encode(body)
}

func writeProblem(w http.ResponseWriter, r *refusal) {
	if r.status == http.StatusUnauthorized || r.status == http.StatusForbidden {
		w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer error=%q, scope=%q", r.code, token.ScopeDecide))
	}
	problem.Write(w, r.status, r.detail)
}

func listRevocations(w http.ResponseWriter, c *call) error {
	ids := slices.AppendSeq([]string{}, maps.Keys(c.state.Revoked))
	slices.Sort(ids)
	writeJSON(w, http.StatusOK, map[string][]string{"revoked": ids})
	return nil
}

func (h *handler) publicKeys(s *state) (map[string]*rsa.PublicKey, error) {
	keys := map[string]*rsa.PublicKey{}
	for _, k := range h.publishedKeys(s, time.Now()) {
		key, err := h.privateKey(k)
		if err != nil {
			return nil, err
		}
		keys[k.ID] = &key.PublicKey
	}
	return keys, nil
}

func (h *handler) listKeys(w http.ResponseWriter, c *call) error {
	keys, err := h.publicKeys(c.state)
	if err != nil {
		return err
	}
	var set []map[string]string
	for _, kid := range slices.Sorted(maps.Keys(keys)) {
		set = append(set, map[string]string{
			"kty": "RSA", "use": "sig", "alg": "RS256", "kid": kid,
			"n": base64.RawURLEncoding.EncodeToString(keys[kid].N.Bytes()),
			"e": base64.RawURLEncoding.EncodeToString(big.NewInt(int64(keys[kid].E)).Bytes()),
		})
	}
	w.Header().Set("Cache-Control", fmt.Sprintf("max-age=%d", h.RefreshInterval/time.Second))
	writeJSON(w, http.StatusOK, map[string][]map[string]string{"keys": set})
	return nil
}

// describe answers with RFC 8414 metadata.
func (h *handler) describe(w http.ResponseWriter, c *call) error {
	scheme := "http://"
	if c.TLS != nil {
		scheme = "https://"
	}
	base := cmp.Or(strings.TrimRight(h.URL, "/"), scheme+c.Host)
	metadata := struct {
		Issuer        string   `json:"issuer"`
		TokenEndpoint string   `json:"token_endpoint"`
		JWKS          string   `json:"jwks_uri"`
		GrantTypes    []string `json:"grant_types_supported"`
		AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`
		ResponseTypes []string `json:"response_types_supported"`
		Authorize     string   `json:"authorization_endpoint,omitempty"`
	}{
		h.Issuer, base + "/token", base + "/.well-known/jwks.json",
		[]string{clientCredentials}, []string{"client_secret_basic", "client_secret_post"}, []string{}, "",
	}
	if m := &metadata; c.state.Provider != nil {
		m.Authorize, m.ResponseTypes = base+"/authorize", []string{"code"}
		m.GrantTypes, m.AuthMethods = append(m.GrantTypes, authorizationCode, refreshToken), append(m.AuthMethods, "none")
	}
	writeJSON(w, http.StatusOK, metadata)
	return nil
}
