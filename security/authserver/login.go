package authserver

import (
	"context"
	"crypto/rand"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/weir/weir/internal/seal"
)

const (
	authorizationCode = "authorization_code"
	refreshToken      = "refresh_token"
	// personPrefix starts the subject of every person. No client's name has a colon.
	personPrefix = "user:"
	// loginLifetime is how long a sign-in lasts. It is below keepFor, so a revoked one stays revoked.
	loginLifetime = 12 * time.Hour
	// maxStale is how long the provider's word on a person holds. No token or grant of theirs outlasts it.
	maxStale = 5 * time.Minute
)

var (
	challengePattern = regexp.MustCompile(`^[\w-]{43}$`)

	errNoProvider = badRequest("nobody can sign in here: the operator has not run weir auth provider set")
	errSignedOut  = invalidGrant("the sign-in has ended: sign in again")
)

// A login is one sign-in of one person. The service keeps nothing of it: sealed, it is the refresh token.
type login struct {
	person
	// ID is the reg of all its tokens, by which it is revoked.
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	// Checked is when the provider was last asked.
	Checked time.Time `json:"checked"`
}

// authorize sends a browser on to the provider. That allows only the redirect URIs that are registered with it.
func (h *handler) authorize(w http.ResponseWriter, c *call) error {
	q := c.URL.Query()
	if c.state.Provider == nil {
		return errNoProvider
	} else if q.Get("redirect_uri") == "" || q.Get("state") == "" || !challengePattern.MatchString(q.Get("code_challenge")) {
		return badRequest("give redirect_uri, state and an S256 code_challenge")
	}
	party, err := h.relyingParty(c.Context(), c.state.Provider.Provider, q.Get("redirect_uri"))
	if err != nil {
		return h.providerError(c.Context(), err)
	}
	http.Redirect(w, c.Request, party.signInURL(q.Get("state"), q.Get("code_challenge")), http.StatusFound) //nolint:gosec // It leads to the operator's provider, whatever the query says.
	return nil
}

// signIn trades a code or a refresh token for what its person may now do, and the next refresh token.
func (h *handler) signIn(c *call, req tokenRequest) (_ holder, refresh string, err error) {
	if c.state.Provider == nil {
		return holder{}, "", errNoProvider
	}
	fresh := min(h.TokenLifetime, maxStale)
	l, err := h.loginOf(c, req, fresh)
	if err != nil {
		return holder{}, "", err
	}
	who := holder{Client: c.state.accessOf(l.Groups), name: l.Name, registration: l.ID, expires: l.Checked.Add(fresh).Truncate(time.Second)}
	who.ID = personPrefix + l.Subject
	if time.Until(who.expires) < time.Second {
		return holder{}, "", errSignedOut
	}
	if len(who.Scopes) == 0 {
		h.Logger.WarnContext(c.Context(), "sign-in refused", "client", who.ID, "name", who.name, "groups", l.Groups)
		return holder{}, "", invalidGrant("none of your groups has been given access: ask an operator to run weir auth group set")
	}
	if req.GrantType == authorizationCode {
		h.Logger.InfoContext(c.Context(), "signed in", "client", who.ID, "name", who.name, "roles", who.Roles, "reg", l.ID)
	}
	// A person can be in more groups than a token has room for.
	l.Groups = slices.DeleteFunc(l.Groups, func(name string) bool { return c.state.Groups[name].Name == "" })
	refresh, err = seal.Close(c.state.Provider.Key, l)
	return who, refresh, err
}

// loginOf starts a login, or opens one and asks the provider again if its word is half as old as it may get.
func (h *handler) loginOf(c *call, req tokenRequest, fresh time.Duration) (login, error) {
	now := time.Now()
	l := login{ID: rand.Text(), Started: now}
	if req.GrantType == refreshToken {
		var ok bool
		l, ok = seal.Open[login](c.state.Provider.Key, req.RefreshToken)
		if _, revoked := c.state.Revoked[l.ID]; !ok || revoked || now.Sub(l.Started) > loginLifetime {
			return login{}, errSignedOut
		} else if now.Sub(l.Checked) < fresh/2 || l.Refresh == "" {
			return l, nil
		}
	} else if req.Code == "" || req.CodeVerifier == "" || req.RedirectURI == "" {
		return login{}, badRequest("give code, code_verifier and redirect_uri")
	} else if !h.codes.Allow() { // Anyone can make up a code, and each is put to the provider.
		return login{}, &refusal{http.StatusTooManyRequests, "temporarily_unavailable", "too many sign-ins at once"}
	}

	ctx, cancel := context.WithTimeout(c.Context(), providerTimeout)
	defer cancel()
	party, err := h.relyingParty(ctx, c.state.Provider.Provider, req.RedirectURI)
	if err == nil && req.GrantType == refreshToken {
		l.person, err = party.recheck(ctx, l.person)
	} else if err == nil {
		l.person, err = party.redeem(ctx, req.Code, req.CodeVerifier)
	}
	if err != nil {
		return login{}, h.providerError(ctx, err)
	}
	l.Checked = now
	return l, nil
}
