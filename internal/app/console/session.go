package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/seal"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security/token"
)

const (
	// sessionLifetime is how long a session or a one-time link stays valid.
	sessionLifetime = 12 * time.Hour
	// maxSources bounds the memory that signing in over and over can take.
	maxSources = 10_000

	sessionCookie = "weir"
)

// errSignedOut is wrapped when a session does not exist, or no longer gives access.
var errSignedOut = errors.New("not signed in")

// credentials are what a session gets its tokens with: a client's id and secret, or a person's refresh token.
type credentials struct{ ClientID, ClientSecret, Refresh string }

// A session is a row in the store, which every instance of the inbox reads. The
// row is sealed with the key in the browser's cookie, so the store alone gives nothing away.
type session struct {
	store *store.Store
	key   seal.Key
}

func (c *Console) session(key string) session {
	return session{store.Of(c.config.Client), seal.Key(key)}
}

func (s session) id() string { return wire.Digest("session", string(s.key)) }

// Renew makes a session a [token.Login].
func (s session) Renew(ctx context.Context, trade func(string) (string, error)) error {
	var refused error
	err := s.store.ChangeSession(ctx, s.id(), func(sealed string) (string, error) {
		saved, _ := seal.Open[credentials](s.key, sealed) // The auth service refuses an empty token.
		if saved.Refresh, refused = trade(saved.Refresh); refused != nil {
			return sealed, nil
		}
		return seal.Close(s.key, saved)
	})
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("%w: %w", token.ErrUnavailable, err)
	}
	return errors.Join(err, refused)
}

// sourceCache keeps each session's tokens between requests. Losing an entry costs one more token.
type sourceCache struct {
	mu      sync.Mutex
	sources map[string]*token.Source
}

func (k *sourceCache) get(id string, c token.Credentials) *token.Source {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.sources[id] == nil {
		if k.sources == nil || len(k.sources) >= maxSources {
			k.sources = map[string]*token.Source{}
		}
		k.sources[id] = token.NewSource(c)
	}
	return k.sources[id]
}

// openSession stores a new session, and returns it if the auth service takes it for an approver's.
func (c *Console) openSession(ctx context.Context, with credentials) (session, token.Caller, error) {
	s := c.session(rand.Text())
	if with.Refresh == "" { // Anyone can send a wrong secret, which must not cost a write.
		if _, err := c.verify(ctx, token.NewSource(c.credentials(s, with))); err != nil {
			return s, token.Caller{}, err
		}
	}
	sealed, err := seal.Close(s.key, with)
	if err == nil {
		err = s.store.OpenSession(ctx, s.id(), sealed, time.Now().Add(sessionLifetime))
	}
	if err != nil {
		return s, token.Caller{}, err
	}
	_, who, err := c.identify(ctx, s)
	return s, who, err
}

func (c *Console) credentials(s session, saved credentials) token.Credentials {
	if saved.Refresh != "" {
		return token.Credentials{AuthURL: c.config.AuthURL, Login: s}
	}
	return token.Credentials{AuthURL: c.config.AuthURL, ClientID: saved.ClientID, ClientSecret: saved.ClientSecret}
}

// identify says whose a session is, and ends one that no longer gives access. It runs on every
// request, so a revocation or a lost role applies to a session as to any other holder of a token.
func (c *Console) identify(ctx context.Context, s session) (*token.Source, token.Caller, error) {
	sealed, err := s.store.Session(ctx, s.id())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, token.Caller{}, err
	}
	saved, ok := seal.Open[credentials](s.key, sealed)
	if !ok {
		return nil, token.Caller{}, errSignedOut
	}
	source := c.sources.get(s.id(), c.credentials(s, saved))
	who, err := c.verify(ctx, source)
	if errors.Is(err, errSignedOut) {
		err = errors.Join(err, s.store.CloseSession(ctx, s.id()))
	}
	return source, who, err
}

// verify returns whom a source's tokens name, with all their scopes, if that is an approver.
func (c *Console) verify(ctx context.Context, source *token.Source) (who token.Caller, _ error) {
	raw, err := source.Token(ctx, "")
	if err == nil {
		who, err = c.config.Verifier.Verify(ctx, raw, token.PlatformAudience)
	}
	switch {
	case errors.Is(err, token.ErrUnavailable):
		return token.Caller{}, err
	case err != nil || !who.HasScope(token.ScopeDecide):
		return token.Caller{}, errSignedOut
	}
	return who, nil
}

// cookie has the port in its name, since browsers share cookies between ports.
func (c *Console) cookie(name, value string) *http.Cookie {
	cookie := &http.Cookie{
		Name: name + c.origin.Port(), Value: value, Path: "/", HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // Lax, so that a link in a notification opens signed in.
	}
	if c.origin.Scheme == "https" {
		cookie.Name, cookie.Secure = "__Host-"+cookie.Name, true
	}
	return cookie
}

func (c *Console) cookieValue(r *http.Request, name string) string {
	if cookie, err := r.Cookie(c.cookie(name, "").Name); err == nil {
		return cookie.Value
	}
	return ""
}

func (c *Console) sessionOf(r *http.Request) session {
	return c.session(c.cookieValue(r, sessionCookie))
}

// signedIn serves a page to approvers, and sends everyone else to sign in.
func (c *Console) signedIn(page func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{w: w, r: r}
		var err error
		if v.source, v.Who, err = c.identify(r.Context(), c.sessionOf(r)); err == nil {
			err = page(v)
		}
		if errors.Is(err, errSignedOut) {
			http.Redirect(w, r, "/signin?next="+url.QueryEscape(r.URL.RequestURI()), http.StatusSeeOther)
		} else if err != nil {
			c.fail(v, err)
		}
	})
}
