package authserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	clientCredentials = "client_credentials"
	accessType        = "JWT"
)

var audiencePattern = regexp.MustCompile(`^[!-~]{1,256}$`)

type tokenRequest struct {
	GrantType    string    `json:"grant_type"`
	ClientID     string    `json:"client_id"`
	ClientSecret string    `json:"client_secret"`
	Scope        string    `json:"scope"`
	Audience     string    `json:"audience"`
	Resource     resources `json:"resource"`
	// These are for a person's sign-in.
	Code         string `json:"code"`
	CodeVerifier string `json:"code_verifier"`
	RedirectURI  string `json:"redirect_uri"`
	RefreshToken string `json:"refresh_token"`
}

// A holder is the client or the person that a token or a grant is issued to.
type holder struct {
	Client
	// name is a person's.
	name, registration string
	// expires is when what is issued now must end.
	expires time.Time
}

func (h *handler) holding(client clientRecord) holder {
	return holder{Client: client.Client, registration: client.Registration, expires: time.Now().Add(h.TokenLifetime)}
}

func (who holder) secondsLeft() int {
	return int(time.Until(who.expires).Round(time.Second) / time.Second)
}

func (h *handler) issueToken(w http.ResponseWriter, c *call) error {
	req, err := readTokenRequest(c)
	if err != nil {
		return err
	}
	audiences, err := h.audiences(req)
	if err != nil {
		return err
	}
	who, scopes, refresh, err := h.holderOf(c, req)
	if err != nil {
		return err
	}
	scope := strings.Join(scopes, " ")
	claims := jwt.MapClaims{"aud": audiences, "scope": scope}
	if len(audiences) == 1 {
		claims["aud"] = audiences[0]
	}
	addTemporalPermissions(claims, audiences, scopes)
	raw, jti, err := h.sign(c.state, accessType, who, claims)
	if err != nil {
		return err
	}
	h.Logger.InfoContext(c.Context(), "token issued", "client", who.ID, "scope", scope, "audience", strings.Join(audiences, " "), "jti", jti)
	writeJSON(w, http.StatusOK, struct {
		AccessToken string `json:"access_token"`
		TokenType   string `json:"token_type"`
		ExpiresIn   int    `json:"expires_in"`
		Scope       string `json:"scope"`
		Refresh     string `json:"refresh_token,omitempty"`
	}{raw, "Bearer", who.secondsLeft(), scope, refresh})
	return nil
}

// holderOf says whom a request is from, and which scopes their token gets.
func (h *handler) holderOf(c *call, req tokenRequest) (who holder, scopes []string, refresh string, err error) {
	if req.GrantType == clientCredentials {
		var client clientRecord
		client, err = h.authenticate(c, req)
		who = h.holding(client)
	} else {
		who, refresh, err = h.signIn(c, req)
	}
	if scopes = distinct(strings.Fields(req.Scope)); err != nil || len(scopes) == 0 {
		return who, who.Scopes, refresh, err
	}
	lacks := func(scope string) bool { return !slices.Contains(who.Scopes, scope) }
	// A person gets fewer scopes instead, since a refusal would lose a refresh token that the provider has just replaced.
	if i := slices.IndexFunc(scopes, lacks); i >= 0 && refresh == "" {
		return who, nil, "", &refusal{http.StatusForbidden, "invalid_scope", fmt.Sprintf("client %s does not have the scope %.128s", who.ID, scopes[i])}
	}
	return who, slices.DeleteFunc(scopes, lacks), refresh, nil
}

func readTokenRequest(c *call) (req tokenRequest, err error) {
	switch mediaType, _, _ := mime.ParseMediaType(c.Header.Get("Content-Type")); mediaType {
	case "application/json":
		req.GrantType = clientCredentials
		err = decodeJSON(c.body, &req)
	case "application/x-www-form-urlencoded":
		req, err = decodeForm(c.body)
	default:
		err = badRequest("set Content-Type to application/x-www-form-urlencoded or application/json")
	}
	if err != nil {
		return req, err
	}
	if !slices.Contains([]string{clientCredentials, authorizationCode, refreshToken}, req.GrantType) {
		return req, &refusal{http.StatusBadRequest, "unsupported_grant_type", "set grant_type to " + clientCredentials}
	}
	if req.Audience != "" && !audiencePattern.MatchString(req.Audience) {
		return req, badRequest("audience must be one name of up to 256 ASCII characters")
	}
	if id, secret, ok := c.BasicAuth(); ok {
		// OAuth clients URL-encode these and curl does not. Leaving + alone suits
		// both. What cannot be decoded is empty, and matches no client.
		id, _ = url.PathUnescape(id)
		if req.ClientSecret != "" || req.ClientID != "" && req.ClientID != id {
			return req, badRequest("send the credentials in the Authorization header or in the body, not both")
		}
		req.ClientID = id
		req.ClientSecret, _ = url.PathUnescape(secret)
	}
	return req, nil
}

// decodeJSON refuses unknown fields, since a misspelt scope or audience would
// otherwise get a broader token than was meant.
func decodeJSON[T any](body []byte, into *T) error {
	d := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	d.DisallowUnknownFields()
	if err := d.Decode(into); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			return badRequest("%s must be a %s, not a JSON %.20s", wrong.Field, wrong.Type, wrong.Value)
		}
		return badRequest("the body is not the expected JSON object: %.200s", err)
	}
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return badRequest("the body goes on after its JSON object")
	}
	return nil
}

// decodeForm ignores unknown parameters, as RFC 6749 requires.
func decodeForm(body []byte) (tokenRequest, error) {
	if json.Valid(body) {
		return tokenRequest{}, badRequest("the body is JSON: set Content-Type to application/json")
	}
	form, err := url.ParseQuery(strings.TrimSpace(string(body)))
	if err != nil {
		return tokenRequest{}, badRequest("the body is not a URL-encoded form")
	}
	req := tokenRequest{Resource: form["resource"]}
	for name, field := range map[string]*string{
		"grant_type": &req.GrantType, "client_id": &req.ClientID, "client_secret": &req.ClientSecret,
		"scope": &req.Scope, "audience": &req.Audience,
		"code": &req.Code, "code_verifier": &req.CodeVerifier, "redirect_uri": &req.RedirectURI, "refresh_token": &req.RefreshToken,
	} {
		if len(form[name]) > 1 {
			return tokenRequest{}, badRequest("%s is given more than once", name)
		}
		*field = form.Get(name)
	}
	return req, nil
}

// authenticate does the same work, and gives the same answer, for an unknown
// client and for a wrong secret. The right secret never meets the rate limit.
func (h *handler) authenticate(c *call, req tokenRequest) (clientRecord, error) {
	ctx, cancel := context.WithTimeout(c.Context(), maxWait)
	defer cancel()
	client := c.state.Clients[req.ClientID]
	ok, err := h.secrets.matches(ctx, client.Secret, req.ClientSecret)
	if ok && !client.Revoked {
		return client, nil
	}
	if err != nil || !h.failures.Allow() {
		return clientRecord{}, &refusal{http.StatusTooManyRequests, "temporarily_unavailable", "too many failed attempts: check the client's name and secret"}
	}
	// An unknown name is logged as empty: it may be a secret in the wrong field.
	h.Logger.WarnContext(ctx, "client refused", "client", client.ID, "revoked", client.Revoked, "address", c.RemoteAddr)
	return clientRecord{}, &refusal{http.StatusUnauthorized, "invalid_client", "the client is unknown or revoked, or its secret is wrong"}
}

// sign adds the claims that access tokens and grants share, and signs them.
func (h *handler) sign(s *state, typ string, who holder, claims jwt.MapClaims) (raw, jti string, err error) {
	now := time.Now()
	record := h.signingKey(s, now)
	key, err := h.privateKey(record)
	if err != nil {
		return "", "", err
	}
	jti = rand.Text()
	claims["iss"], claims["sub"], claims["jti"] = h.Issuer, who.ID, jti
	claims["iat"], claims["exp"] = now.Unix(), who.expires.Unix()
	claims["clearance"], claims["reg"] = who.Clearance, who.registration
	if len(who.Roles) > 0 {
		claims["roles"] = who.Roles
	}
	if who.name != "" {
		claims["name"] = who.name
	}
	t := jwt.NewWithClaims(jwt.SigningMethodRS256, claims)
	t.Header["typ"], t.Header["kid"] = typ, record.ID
	raw, err = t.SignedString(key)
	return raw, jti, err
}

func writeOAuthError(w http.ResponseWriter, r *refusal) {
	switch r.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Basic realm="token"`)
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, r.status, map[string]string{"error": r.code, "error_description": r.detail})
}
