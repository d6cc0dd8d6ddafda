package authserver

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"
	"github.com/golang-jwt/jwt/v5/request"

	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

const (
	grantType            = "approval-grant+jwt"
	grantAudience        = "weir-approval"
	confirmationAudience = "weir-confirmation"
	// maxIDBytes is Temporal's default limit on a workflow's ID.
	maxIDBytes = 1000
)

func (h *handler) issueGrant(w http.ResponseWriter, c *call) error {
	var req struct {
		Run          string `json:"run"`
		Approval     string `json:"approval"`
		Approve      *bool  `json:"approve"`
		Graph        string `json:"graph"`
		Confirmation bool   `json:"confirmation"`
	}
	malformed := decodeJSON(c.body, &req)
	scope, kind := token.ScopeDecide, grantAudience
	if req.Confirmation { // Any caller of the graph gets one, and the run takes only its own caller's.
		scope, kind = req.Graph+":invoke", confirmationAudience
	}
	approver, audience, err := h.approver(c, scope)
	if err := cmp.Or(err, malformed); err != nil {
		return err
	}
	if req.Run == "" || req.Approval == "" || req.Approve == nil || max(len(req.Run), len(req.Approval), len(req.Graph)) > maxIDBytes {
		return badRequest("give run and approval, each of up to %d bytes, and approve as true or false", maxIDBytes)
	}
	// A graph that is sent a token can trade it only for grants that no other graph accepts.
	if !slices.ContainsFunc(audience, func(a string) bool { return a == h.Issuer || a == token.PlatformAudience || a == req.Graph && a != "" }) {
		return invalidToken("the token's audience is neither this service nor the graph that the request names")
	}
	d := token.Decision{Run: req.Run, Approval: req.Approval, Approve: *req.Approve, Graph: req.Graph}
	raw, jti, err := h.sign(c.state, grantType, approver, jwt.MapClaims{"aud": kind, "decision": d})
	if err != nil {
		return err
	}
	h.Logger.InfoContext(c.Context(), "grant issued", "client", approver.ID, "run", d.Run, "approval", d.Approval, "approve", d.Approve, "jti", jti)
	writeJSON(w, http.StatusOK, struct {
		Grant     string `json:"grant"`
		ExpiresIn int    `json:"expires_in"`
	}{raw, approver.secondsLeft()})
	return nil
}

// approver checks the request's bearer token. Unlike a token.Verifier it reads
// the folder, so a revocation or a lost scope counts at once.
func (h *handler) approver(c *call, scope string) (_ holder, audience []string, _ error) {
	keys, err := h.publicKeys(c.state)
	if err != nil {
		return holder{}, nil, err
	}
	raw, err := request.BearerExtractor{}.ExtractToken(c.Request)
	if err != nil {
		return holder{}, nil, invalidToken("send an access token in the header Authorization: Bearer TOKEN")
	}
	var claims struct {
		jwt.RegisteredClaims
		Scope        string                   `json:"scope"`
		Registration string                   `json:"reg"`
		Name         string                   `json:"name"`
		Roles        []string                 `json:"roles"`
		Clearance    security.Confidentiality `json:"clearance"`
	}
	_, err = jwt.ParseWithClaims(raw, &claims, func(t *jwt.Token) (any, error) {
		kid, _ := t.Header["kid"].(string)
		if t.Header["typ"] != accessType || keys[kid] == nil {
			return nil, errors.New("it is not an access token of this auth service")
		}
		return keys[kid], nil
	},
		jwt.WithValidMethods([]string{jwt.SigningMethodRS256.Alg()}),
		jwt.WithStrictDecoding(),
		jwt.WithIssuer(h.Issuer),
		jwt.WithExpirationRequired(),
	)
	if err != nil {
		return holder{}, nil, invalidToken(fmt.Sprintf("%.300s", err))
	}
	client, known := c.state.Clients[claims.Subject]
	who := h.holding(client)
	if strings.HasPrefix(claims.Subject, personPrefix) { // All that is known of a person is in their token, so a grant ends with it.
		who = holder{Client{ID: claims.Subject, Scopes: strings.Fields(claims.Scope), Roles: claims.Roles, Clearance: claims.Clearance}, claims.Name, claims.Registration, claims.ExpiresAt.Time}
		_, who.Revoked = c.state.Revoked[claims.Registration]
		known = c.state.Provider != nil
	}
	if _, revoked := c.state.Revoked[claims.ID]; revoked || !known || who.Revoked || who.registration != claims.Registration {
		return holder{}, nil, invalidToken("the token or its client has been revoked")
	}
	if !slices.Contains(strings.Fields(claims.Scope), scope) || !slices.Contains(who.Scopes, scope) {
		return holder{}, nil, &refusal{http.StatusForbidden, "insufficient_scope", fmt.Sprintf("a grant needs the scope %.100s", scope)}
	}
	return who, claims.Audience, nil
}

func invalidToken(detail string) error {
	return &refusal{http.StatusUnauthorized, "invalid_token", detail}
}
