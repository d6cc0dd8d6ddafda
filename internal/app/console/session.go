package console

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/security/token"
)

const (
	// keyLifetime is how long a session or a one-time link stays valid.
	keyLifetime = 12 * time.Hour
	// maxKeys bounds the memory that signing in over and over can take.
	maxKeys = 10_000
)

// A sessionTable holds the sessions of those who have signed in, each under a random key.
type sessionTable struct {
	mu sync.Mutex
	// sessions is indexed by each key's hash, so that timing a look-up reveals nothing of a key.
	sessions map[[sha256.Size]byte]session
}

type session struct {
	source *token.Source
	until  time.Time
}

// open returns a new key, or false if there are too many sessions.
func (k *sessionTable) open(source *token.Source) (string, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.sessions == nil {
		k.sessions = map[[sha256.Size]byte]session{}
	}
	now, key := time.Now(), rand.Text()
	maps.DeleteFunc(k.sessions, func(_ [sha256.Size]byte, l session) bool { return now.After(l.until) })
	if len(k.sessions) >= maxKeys {
		return "", false
	}
	k.sessions[sha256.Sum256([]byte(key))] = session{source, now.Add(keyLifetime)}
	return key, true
}

// find returns nil for a key that is unknown or too old. With spend, it also deletes the key.
func (k *sessionTable) find(key string, spend bool) *token.Source {
	k.mu.Lock()
	defer k.mu.Unlock()
	hash := sha256.Sum256([]byte(key))
	l := k.sessions[hash]
	if spend {
		delete(k.sessions, hash)
	}
	if time.Now().After(l.until) {
		return nil
	}
	return l.source
}

// OneTimeLink returns a link that signs in its first visitor as the source's
// client, within twelve hours.
func (c *Console) OneTimeLink(source *token.Source) string {
	key, _ := c.links.open(source) // If the table is full, the key is empty and the link signs nobody in.
	return c.origin.String() + "/signin/" + key
}

// identify verifies the session's token. It runs on every request, so a revocation
// or a lower clearance applies to a session as to any other holder of a token.
func (c *Console) identify(ctx context.Context, source *token.Source) (token.Caller, error) {
	raw, err := source.Token(ctx, "", token.ScopeDecide)
	if err != nil {
		return token.Caller{}, err
	}
	caller, err := c.config.Verifier.Verify(ctx, raw, token.PlatformAudience)
	if err == nil && !caller.HasScope(token.ScopeDecide) {
		err = errors.New("the token lacks the scope " + token.ScopeDecide)
	}
	return caller, err
}

// cookie has the port in its name, since browsers share cookies between ports.
func (c *Console) cookie(value string) *http.Cookie {
	cookie := &http.Cookie{
		Name: "weir" + c.origin.Port(), Value: value, Path: "/", HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // Lax, so that a link in a notification opens signed in.
	}
	if c.origin.Scheme == "https" {
		cookie.Name, cookie.Secure = "__Host-"+cookie.Name, true
	}
	return cookie
}

func (c *Console) sessionKey(r *http.Request) string {
	if cookie, err := r.Cookie(c.cookie("").Name); err == nil {
		return cookie.Value
	}
	return ""
}

// signedIn serves a page to approvers, and sends everyone else to sign in.
func (c *Console) signedIn(page func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := c.sessionKey(r)
		v := &visit{w: w, r: r, source: c.sessions.find(key, false)}
		err := errors.New("no session")
		if v.source != nil {
			v.Who, err = c.identify(r.Context(), v.source)
		}
		switch {
		case errors.Is(err, token.ErrUnavailable):
			c.fail(v, err)
		case err != nil:
			c.sessions.find(key, true)
			http.Redirect(w, r, "/signin?next="+url.QueryEscape(r.URL.EscapedPath()), http.StatusSeeOther)
		default:
			if err := page(v); err != nil {
				c.fail(v, err)
			}
		}
	})
}

type signInForm struct{ Next, Client, Problem string }

func (c *Console) signInPage(w http.ResponseWriter, r *http.Request) {
	c.render(&visit{w: w, r: r}, http.StatusOK, "signin", signInForm{Next: r.FormValue("next")})
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) {
	form := signInForm{Next: r.PostFormValue("next"), Client: strings.TrimSpace(r.PostFormValue("client_id"))}
	c.admit(w, r, form, token.NewSource(token.Credentials{
		AuthURL: c.config.AuthURL, ClientID: form.Client, ClientSecret: strings.TrimSpace(r.PostFormValue("client_secret")),
	}))
}

func (c *Console) followLink(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodHead { // A link checker must not use the link up.
		return
	}
	if source := c.links.find(r.PathValue("key"), true); source != nil {
		c.admit(w, r, signInForm{}, source)
	} else if c.sessions.find(c.sessionKey(r), false) != nil {
		http.Redirect(w, r, "/", http.StatusSeeOther)
	} else {
		c.render(&visit{w: w, r: r}, http.StatusUnauthorized, "signin", signInForm{Problem: "That link has been used, or is too old. Sign in here, or restart weir dev for a new one."})
	}
}

// ownPage matches the pages to go on to after signing in. None is on another host.
var ownPage = regexp.MustCompile(`^/(approvals|runs)(/[^/\\]+)?$`)

// admit starts a session, if the auth service knows the source as an approver.
func (c *Console) admit(w http.ResponseWriter, r *http.Request, form signInForm, source *token.Source) {
	refuse := func(status int, problem string) {
		form.Problem = problem
		c.render(&visit{w: w, r: r}, status, "signin", form)
	}
	caller, err := c.identify(r.Context(), source)
	if errors.Is(err, token.ErrUnavailable) {
		refuse(http.StatusServiceUnavailable, "The auth service cannot be reached, or there have been too many attempts. Try again shortly.")
		return
	} else if err != nil {
		c.config.Logger.InfoContext(r.Context(), "sign-in refused") // The id may be a secret, typed in the wrong field.
		refuse(http.StatusUnauthorized, "The id or the secret is wrong, or this client lacks the scope "+token.ScopeDecide+".")
		return
	}
	c.sessions.find(c.sessionKey(r), true)
	key, ok := c.sessions.open(source)
	if !ok {
		refuse(http.StatusServiceUnavailable, "The inbox has too many sessions. Restarting it ends them all.")
		return
	}
	c.config.Logger.InfoContext(r.Context(), "signed in", "approver", caller.Subject)
	http.SetCookie(w, c.cookie(key))
	if !ownPage.MatchString(form.Next) {
		form.Next = "/"
	}
	http.Redirect(w, r, form.Next, http.StatusSeeOther)
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) {
	c.sessions.find(c.sessionKey(r), true)
	http.Redirect(w, r, "/signin", http.StatusSeeOther)
}
