package token

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/security"
)

const (
	accessType    = "JWT"
	maxTokenBytes = 16 << 10
	// maxClockSkew is how far ahead of ours the auth service's clock may be.
	maxClockSkew = time.Minute
)

// VerifierConfig says whose tokens a [Verifier] accepts.
type VerifierConfig struct {
	// AuthURL is the auth service's base URL. It is required. Whoever can answer
	// at it can forge tokens, so use HTTPS across any network you do not trust.
	AuthURL string
	// Issuer is the iss that tokens must have. Empty means [DefaultIssuer].
	Issuer string
	// HTTPClient fetches keys and revocations. Nil means one with
	// http.DefaultTransport.
	HTTPClient *http.Client
	// RefreshInterval is how often they are fetched. Zero means 10 seconds.
	RefreshInterval time.Duration
	// Logger reports when fetching starts to fail. Nil means slog.Default().
	Logger *slog.Logger
}

// A Caller is the client or the person that a valid token was issued to.
type Caller struct {
	// Subject is the client's name or, for a person who signed in, "user:" and
	// their id at the identity provider. No client's name has a colon.
	Subject string
	// Name is a person's email address or name. It is to be shown, and identifies nobody.
	Name string
	// Roles are those in which the caller may decide approvals.
	Roles []string
	// Scopes are those of this token, which may be fewer than the client has.
	Scopes []string
	// Clearance is the most confidential data that the client may read.
	Clearance security.Confidentiality
	// TokenID is the token's jti, by which it is logged and revoked.
	TokenID string
	// Expires is when the token stops being valid.
	Expires time.Time
}

// HasScope reports whether the caller has exactly this scope.
func (c Caller) HasScope(scope string) bool { return slices.Contains(c.Scopes, scope) }

// A Verifier checks tokens against cached keys and revocations, with no request
// for each token. It is safe for concurrent use.
type Verifier struct {
	issuer string
	cache  *trustCache
}

// NewVerifier returns a Verifier that refreshes its keys and revocations until
// ctx ends. The auth service need not be up yet: until it has answered once,
// verifying fails with [ErrUnavailable]. So it does after ctx has ended.
func NewVerifier(ctx context.Context, config VerifierConfig) (*Verifier, error) {
	base, err := baseURL(config.AuthURL)
	if err != nil {
		return nil, err
	}
	if config.RefreshInterval < 0 {
		return nil, fmt.Errorf("refresh interval %v is negative", config.RefreshInterval)
	}
	cache := newTrustCache(base, withoutRedirects(config.HTTPClient), cmp.Or(config.Logger, slog.Default()))
	go cache.run(ctx, cmp.Or(config.RefreshInterval, 10*time.Second))
	return &Verifier{cmp.Or(config.Issuer, DefaultIssuer), cache}, nil
}

// AuthURL returns the auth service's base URL.
func (v *Verifier) AuthURL() string { return v.cache.base }

// Verify checks that raw is a valid access token for audience or for
// [PlatformAudience]. It does not check scopes.
func (v *Verifier) Verify(ctx context.Context, raw, audience string) (Caller, error) {
	c, err := v.verify(ctx, raw, accessType, time.Now(), cmp.Or(audience, PlatformAudience), PlatformAudience)
	if err != nil {
		return Caller{}, err
	}
	return c.caller(), nil
}

func (v *Verifier) verify(ctx context.Context, raw, typ string, at time.Time, audiences ...string) (*claims, error) {
	if !compact(raw) {
		return nil, errors.New("the token is not a JWT of at most 16 KiB")
	}
	var (
		c       claims
		trusted *trust
	)
	_, err := jwt.ParseWithClaims(raw, &c, func(t *jwt.Token) (_ any, err error) {
		if t.Header["typ"] != typ {
			return nil, fmt.Errorf("its typ is not %s", typ)
		}
		kid, _ := t.Header["kid"].(string)
		if trusted, err = v.cache.withKey(ctx, kid); err != nil {
			return nil, err
		}
		return trusted.keys[kid], nil
	},
		jwt.WithValidMethods([]string{jwt.SigningMethodRS256.Alg()}),
		jwt.WithStrictDecoding(),
		jwt.WithIssuer(v.issuer),
		jwt.WithAudience(audiences...),
		jwt.WithExpirationRequired(),
		jwt.WithTimeFunc(func() time.Time { return at }),
	)
	if err != nil {
		return nil, err
	}
	if trusted.revoked[c.ID] || trusted.revoked[c.Registration] {
		return nil, errors.New("the token or its client has been revoked")
	}
	return &c, nil
}

// compact reports whether raw has the size and shape of a signed JWT.
func compact(raw string) bool {
	return len(raw) <= maxTokenBytes && strings.Count(raw, ".") == 2 &&
		!strings.ContainsFunc(raw, func(r rune) bool { return r <= ' ' || r > '~' })
}

type claims struct {
	jwt.RegisteredClaims
	Name      string                   `json:"name"`
	Roles     []string                 `json:"roles"`
	Scope     string                   `json:"scope"`
	Clearance security.Confidentiality `json:"clearance"`
	// Registration is the ID by which all of a client's tokens are revoked.
	Registration string    `json:"reg"`
	Decision     *Decision `json:"decision"`
}

// Validate adds to the parser's checks.
func (c *claims) Validate() error {
	if c.Subject == "" || c.ID == "" {
		return errors.New("sub and jti are required")
	}
	if c.IssuedAt != nil && time.Until(c.IssuedAt.Time) > maxClockSkew {
		return jwt.ErrTokenUsedBeforeIssued
	}
	return nil
}

func (c *claims) caller() Caller {
	return Caller{c.Subject, c.Name, c.Roles, strings.Fields(c.Scope), c.Clearance, c.ID, c.ExpiresAt.Time}
}
