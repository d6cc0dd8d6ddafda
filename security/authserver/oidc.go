package authserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"
)

const (
	offlineAccess = oidc.ScopeOfflineAccess
	// providerTimeout bounds all that one request asks of the provider. Clients wait longer.
	providerTimeout = 8 * time.Second
)

var (
	// subjectPattern is what OpenID Connect allows, without the space that ends a subject where it is shown.
	subjectPattern = regexp.MustCompile(`^[!-~]{1,255}$`)
	shownPattern   = regexp.MustCompile(`^[\pL\pN._@+' -]{1,128}$`)
)

// A relyingParty is the auth service as a client of the provider.
type relyingParty struct {
	settings Provider
	provider *oidc.Provider
	oauth    oauth2.Config
}

// A person is what the provider says of someone.
type person struct {
	Subject string   `json:"sub"`
	Name    string   `json:"name"`
	Groups  []string `json:"groups"`
	// Refresh is the provider's refresh token, if it gave one.
	Refresh string `json:"refresh"`
}

type discovered struct {
	issuer   string
	provider *oidc.Provider
}

// relyingParty reads the provider's metadata the first time that it is needed.
func (h *handler) relyingParty(ctx context.Context, p Provider, redirectURI string) (*relyingParty, error) {
	known := h.discovered.Load()
	if known == nil || known.issuer != p.Issuer {
		provider, err := oidc.NewProvider(oidc.ClientContext(ctx, &http.Client{Timeout: providerTimeout}), p.Issuer)
		if err != nil {
			return nil, err
		}
		known = &discovered{p.Issuer, provider}
		h.discovered.Store(known)
	}
	return &relyingParty{p, known.provider, oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: known.provider.Endpoint(),
		RedirectURL: redirectURI, Scopes: distinct(append([]string{oidc.ScopeOpenID}, p.Scopes...)),
	}}, nil
}

// signInURL returns where a browser signs in. The PKCE challenge is also the
// nonce, so an ID token is good only to whoever has the challenge's verifier.
func (r *relyingParty) signInURL(state, challenge string) string {
	options := []oauth2.AuthCodeOption{oidc.Nonce(challenge), oauth2.SetAuthURLParam("code_challenge", challenge), oauth2.SetAuthURLParam("code_challenge_method", "S256")}
	if slices.Contains(r.settings.Scopes, offlineAccess) {
		options = append(options, oauth2.ApprovalForce) // OpenID Connect demands prompt=consent with that scope.
	}
	return r.oauth.AuthCodeURL(state, options...)
}

// redeem returns who signed in.
func (r *relyingParty) redeem(ctx context.Context, code, verifier string) (person, error) {
	tokens, err := r.oauth.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return person{}, err
	}
	id, err := r.verify(ctx, tokens)
	switch {
	case err != nil:
		return person{}, err
	case id.Nonce != oauth2.S256ChallengeFromVerifier(verifier):
		return person{}, invalidGrant("the ID token's nonce is not that of this sign-in")
	case !subjectPattern.MatchString(id.Subject):
		return person{}, invalidGrant("the ID token's subject is not up to 255 ASCII characters without a space")
	}
	return r.describe(ctx, id.Subject, tokens, id)
}

// recheck returns what the provider now says of someone who signed in earlier.
func (r *relyingParty) recheck(ctx context.Context, p person) (person, error) {
	tokens, err := r.oauth.TokenSource(ctx, &oauth2.Token{RefreshToken: p.Refresh}).Token()
	if err != nil {
		return person{}, err
	}
	var id *oidc.IDToken
	if tokens.Extra("id_token") != nil { // A refresh need not bring one.
		if id, err = r.verify(ctx, tokens); err != nil {
			return person{}, err
		}
	}
	return r.describe(ctx, p.Subject, tokens, id)
}

// verify checks an ID token's signature, issuer, audience and expiry.
func (r *relyingParty) verify(ctx context.Context, tokens *oauth2.Token) (*oidc.IDToken, error) {
	raw, _ := tokens.Extra("id_token").(string)
	id, err := r.provider.Verifier(&oidc.Config{ClientID: r.settings.ClientID}).Verify(ctx, raw)
	if err == nil && len(id.Audience) > 1 {
		err = errors.New("it has other audiences too")
	}
	if err != nil {
		return nil, invalidGrant(fmt.Sprintf("the ID token is not valid: %.300s", err))
	}
	return id, nil
}

// describe reads a person's claims from their ID token or, unless that lists groups, from the UserInfo endpoint.
func (r *relyingParty) describe(ctx context.Context, subject string, tokens *oauth2.Token, id *oidc.IDToken) (person, error) {
	claims := map[string]json.RawMessage{}
	if id != nil {
		if err := id.Claims(&claims); err != nil {
			return person{}, err
		}
	}
	if claims[r.settings.GroupsClaim] == nil && r.provider.UserInfoEndpoint() != "" {
		info, err := r.provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		if err != nil {
			return person{}, err
		}
		if delete(claims, "sub"); info.Claims(&claims) != nil {
			return person{}, invalidGrant("the provider's claims are not a JSON object")
		}
	}
	claim := func(name string) (value string) {
		_ = json.Unmarshal(claims[name], &value) // Anything but a string counts as none.
		return value
	}
	if claim("sub") != subject || id != nil && id.Subject != subject {
		return person{}, invalidGrant("the provider answered about another person")
	}
	var groups jwt.ClaimStrings
	if listed := claims[r.settings.GroupsClaim]; listed != nil && json.Unmarshal(listed, &groups) != nil {
		return person{}, invalidGrant("the claim " + r.settings.GroupsClaim + " is not a list of names")
	}
	p := person{Subject: subject, Groups: groups, Refresh: tokens.RefreshToken}
	if name := cmp.Or(claim("email"), claim("preferred_username"), claim("name")); shownPattern.MatchString(name) {
		p.Name = name
	}
	return p, nil
}

// providerError tells the provider's refusal, which ends a sign-in, from an outage, which does not.
func (h *handler) providerError(ctx context.Context, err error) error {
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok && answer.Response.StatusCode < 500 && answer.Response.StatusCode != http.StatusTooManyRequests {
		err = invalidGrant(fmt.Sprintf("the identity provider refused: %.100s %.200s", answer.ErrorCode, answer.ErrorDescription))
	}
	if _, refused := errors.AsType[*refusal](err); refused {
		h.Logger.WarnContext(ctx, "sign-in refused", "why", err)
		return err
	}
	h.Logger.ErrorContext(ctx, "the identity provider cannot be used", "error", err)
	return &refusal{http.StatusServiceUnavailable, "temporarily_unavailable", "the identity provider cannot be used: see the auth service's log"}
}

func invalidGrant(detail string) error {
	return &refusal{http.StatusBadRequest, "invalid_grant", detail}
}
