package console

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/weir/weir/internal/app/signin"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security/token"
)

const (
	// attemptCookie holds a sign-in while the browser is at the identity provider.
	attemptCookie   = "weir-signin"
	attemptLifetime = 10 * time.Minute
)

// ownPage matches the pages to go on to after signing in. None is on another host.
var ownPage = regexp.MustCompile(`^/([a-z]+(/[!-\[\]-~]*)?)?(\?[!-~]*)?$`)

type signInForm struct {
	Next, Client, Problem string
	// Provider says that people can sign in through an identity provider.
	Provider bool
}

func (c *Console) provider() signin.Service {
	return signin.Service{AuthURL: c.config.AuthURL, Callback: c.origin.String() + "/signin/callback"}
}

func (c *Console) showSignIn(w http.ResponseWriter, r *http.Request, status int, form signInForm, problem string) {
	form.Problem, form.Provider = problem, c.provider().Offered(r.Context())
	c.render(&visit{w: w, r: r}, status, "signin", form)
}

func (c *Console) signInPage(w http.ResponseWriter, r *http.Request) {
	c.showSignIn(w, r, http.StatusOK, signInForm{Next: r.FormValue("next")}, "")
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) {
	form := signInForm{Next: r.PostFormValue("next"), Client: strings.TrimSpace(r.PostFormValue("client_id"))}
	c.admit(w, r, form, credentials{ClientID: form.Client, ClientSecret: strings.TrimSpace(r.PostFormValue("client_secret"))})
}

func (c *Console) goToProvider(w http.ResponseWriter, r *http.Request) {
	form := signInForm{Next: r.FormValue("next")}
	attempt, page, err := c.provider().Begin(r.Context())
	if err != nil {
		c.refuseSignIn(w, r, form, err)
		return
	}
	cookie := c.cookie(attemptCookie, url.Values{"state": {attempt.State}, "verifier": {attempt.Verifier}, "next": {form.Next}}.Encode()) //nolint:gosec // It is Secure wherever the inbox has HTTPS.
	cookie.MaxAge = int(attemptLifetime / time.Second)
	http.SetCookie(w, cookie)
	http.Redirect(w, r, page, http.StatusSeeOther)
}

func (c *Console) backFromProvider(w http.ResponseWriter, r *http.Request) {
	kept, _ := url.ParseQuery(c.cookieValue(r, attemptCookie)) // Without a state, it matches no sign-in.
	form := signInForm{Next: kept.Get("next")}
	refresh, err := c.provider().Finish(r.Context(), signin.Attempt{State: kept.Get("state"), Verifier: kept.Get("verifier")}, r.URL.Query())
	if !errors.Is(err, signin.ErrOtherAttempt) {
		spent := c.cookie(attemptCookie, "") //nolint:gosec // As above.
		spent.MaxAge = -1
		http.SetCookie(w, spent)
	}
	if err != nil {
		c.refuseSignIn(w, r, form, err)
		return
	}
	c.admit(w, r, form, credentials{Refresh: refresh})
}

func (c *Console) refuseSignIn(w http.ResponseWriter, r *http.Request, form signInForm, err error) {
	c.config.Logger.InfoContext(r.Context(), "sign-in refused", "why", err)
	if errors.Is(err, token.ErrUnavailable) { // Its text names internal addresses.
		c.showSignIn(w, r, http.StatusServiceUnavailable, form, "The auth service cannot be reached, or there have been too many attempts. Try again shortly.")
		return
	}
	c.showSignIn(w, r, http.StatusUnauthorized, form, "You are not signed in: "+err.Error()+".")
}

type link struct {
	credentials
	until time.Time
}

// OneTimeLink returns a link that signs in its first visitor as a client. It
// works at this instance alone, for twelve hours.
func (c *Console) OneTimeLink(client token.Credentials) string {
	key := rand.Text()
	c.links.Store(wire.Digest(key), link{credentials{ClientID: client.ClientID, ClientSecret: client.ClientSecret}, time.Now().Add(sessionLifetime)})
	return c.origin.String() + "/signin/" + key
}

func (c *Console) followLink(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodHead { // A link checker must not use the link up.
		return
	}
	found, _ := c.links.LoadAndDelete(wire.Digest(r.PathValue("key")))
	if l, ok := found.(link); ok && time.Now().Before(l.until) {
		c.admit(w, r, signInForm{}, l.credentials)
	} else if _, _, err := c.identify(r.Context(), c.sessionOf(r)); err == nil {
		http.Redirect(w, r, "/", http.StatusSeeOther)
	} else {
		c.showSignIn(w, r, http.StatusUnauthorized, signInForm{}, "That link has been used, or is too old. Sign in here, or restart weir dev for a new one.")
	}
}

// admit starts a session in place of the browser's last, if the credentials are an approver's.
func (c *Console) admit(w http.ResponseWriter, r *http.Request, form signInForm, with credentials) {
	s, who, err := c.openSession(r.Context(), with)
	if last := c.sessionOf(r); err == nil {
		err = last.store.CloseSession(r.Context(), last.id())
	}
	switch {
	case errors.Is(err, errSignedOut) && with.Refresh != "":
		c.refuseSignIn(w, r, form, errors.New("none of your groups has the scope "+token.ScopeDecide))
	case errors.Is(err, errSignedOut): // The id is not logged: it may be a secret, typed in the wrong field.
		c.refuseSignIn(w, r, form, errors.New("the id or the secret is wrong, or this client lacks the scope "+token.ScopeDecide))
	case errors.Is(err, token.ErrUnavailable):
		c.refuseSignIn(w, r, form, err)
	case err != nil:
		c.fail(&visit{w: w, r: r}, err)
	default:
		c.config.Logger.InfoContext(r.Context(), "signed in", "approver", who.Subject)
		http.SetCookie(w, c.cookie(sessionCookie, string(s.key)))
		if !ownPage.MatchString(form.Next) {
			form.Next = "/"
		}
		http.Redirect(w, r, form.Next, http.StatusSeeOther)
	}
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) {
	s := c.sessionOf(r)
	if err := s.store.CloseSession(r.Context(), s.id()); err != nil {
		c.fail(&visit{w: w, r: r}, err)
		return
	}
	http.Redirect(w, r, "/signin", http.StatusSeeOther)
}
