// Package console is the approval inbox: pages on which approvers, signed in
// through the auth service, read what waits for them and decide it.
package console

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

// maxForm bounds a request's body. The longest note fits, however it is encoded.
const maxForm = 32 << 10

//go:embed pages static
var files embed.FS

// Config is what the inbox needs.
type Config struct {
	// Client, AuthURL and Verifier are required.
	Client   *starter.Client
	AuthURL  string
	Verifier *token.Verifier
	// TemporalUI is where a browser finds Temporal's UI. Empty means no links to it.
	TemporalUI string
	// URL is where a browser finds the inbox, and gives the only Host and Origin
	// that it accepts. It is required, and has no path.
	URL string
	// Logger records sign-ins and decisions. Nil means slog.Default().
	Logger *slog.Logger
}

// A Console serves the inbox. Its sessions are in the store, so any number may serve one URL.
type Console struct {
	config  Config
	origin  *url.URL
	mux     *http.ServeMux
	sources sourceCache
	// links holds each one-time [link] under its key's digest.
	links sync.Map
}

// New returns the inbox. It makes no request.
func New(config Config) (*Console, error) {
	if config.Client == nil || config.AuthURL == "" || config.Verifier == nil {
		return nil, errors.New("the inbox needs a client, the auth service's URL and a verifier")
	}
	u, err := webAddress(config.URL)
	if err != nil || strings.Trim(u.Path, "/") != "" {
		return nil, fmt.Errorf("the inbox's address %.100q is not a URL without a path, such as https://inbox.example.com", config.URL)
	}
	if _, err := webAddress(config.TemporalUI); err != nil && config.TemporalUI != "" {
		return nil, fmt.Errorf("the Temporal UI's address %.100q is not a URL such as https://temporal.example.com", config.TemporalUI)
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	c := &Console{config: config, origin: &url.URL{Scheme: u.Scheme, Host: canonical(u.Scheme, u.Host)}, mux: http.NewServeMux()}

	c.mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
	c.mux.HandleFunc("GET /signin", c.signInPage)
	c.mux.HandleFunc("POST /signin", c.signIn)
	c.mux.HandleFunc("GET /signin/provider", c.goToProvider)
	c.mux.HandleFunc("GET /signin/callback", c.backFromProvider)
	c.mux.HandleFunc("GET /signin/{key}", c.followLink)
	c.mux.HandleFunc("POST /signout", c.signOut)
	c.mux.Handle("GET /{$}", c.signedIn(c.inbox))
	c.mux.Handle("GET /approvals/{id}", c.signedIn(c.approval))
	c.mux.Handle("POST /approvals/{id}", c.signedIn(c.decide))
	c.mux.Handle("GET /review", c.signedIn(c.review))
	c.mux.Handle("POST /review", c.signedIn(c.review))
	c.mux.Handle("GET /decisions", c.signedIn(c.decisions))
	c.mux.Handle("POST /runs/{id}", c.signedIn(c.operate))
	c.mux.Handle("GET /runs", c.signedIn(c.runs))
	c.mux.Handle("GET /runs/{id}", c.signedIn(c.run))
	c.mux.Handle("GET /runs/{id}/transcript", c.signedIn(c.transcript))
	c.mux.Handle("/", c.signedIn(func(*visit) error { return starter.ErrNotFound }))
	return c, nil
}

func webAddress(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err == nil && (u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "") {
		err = errors.New("not an http or https URL")
	}
	return u, err
}

// canonical returns a host as browsers send it.
func canonical(scheme, host string) string {
	return strings.TrimSuffix(strings.ToLower(host), map[string]string{"http": ":80", "https": ":443"}[scheme])
}

// ServeHTTP refuses what another site could have sent, and serves the rest.
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin") // With no-referrer, forms would send the origin "null".
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")

	// Another Host is how a rebound DNS name reaches loopback. Cookies ignore ports,
	// so only Origin tells the inbox from another server on the same machine.
	origin, reads := r.Header.Get("Origin"), r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case canonical(c.origin.Scheme, r.Host) != c.origin.Host:
		http.Error(w, "The inbox answers only at "+c.origin.String(), http.StatusMisdirectedRequest)
	case origin != c.origin.String() && (origin != "" || !reads):
		http.Error(w, "The inbox takes requests only from its own pages.", http.StatusForbidden)
	default:
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		c.mux.ServeHTTP(w, r)
	}
}
