// Package signin is the browser's part of signing in through OpenID Connect, for
// the inbox and for weir login. The auth service does the rest: only it talks to the provider.
package signin

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/security/token"
)

// ErrOtherAttempt says that a browser came back from a sign-in which was not begun here.
var ErrOtherAttempt = errors.New("this is not the sign-in that was started here, or it took too long")

var client = &http.Client{Timeout: 10 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// A Service is an auth service, and the address to which its provider sends browsers back.
type Service struct{ AuthURL, Callback string }

// An Attempt is what must be kept, in secret, while the browser is at the provider.
type Attempt struct{ State, Verifier string }

func (s Service) oauth() *oauth2.Config {
	base := strings.TrimRight(s.AuthURL, "/")
	return &oauth2.Config{ClientID: "weir", RedirectURL: s.Callback, Endpoint: oauth2.Endpoint{AuthURL: base + "/authorize", TokenURL: base + "/token", AuthStyle: oauth2.AuthStyleInParams}}
}

func get(ctx context.Context, address string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	return client.Do(req)
}

// Offered reports whether the auth service says that it has a provider.
func (s Service) Offered(ctx context.Context) bool {
	resp, err := get(ctx, strings.TrimRight(s.AuthURL, "/")+"/.well-known/oauth-authorization-server")
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	var metadata struct {
		Authorize string `json:"authorization_endpoint"`
	}
	return json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&metadata) == nil && metadata.Authorize != ""
}

// Begin returns the provider's page for a new attempt. It asks the auth service itself, which browsers need not reach.
func (s Service) Begin(ctx context.Context) (a Attempt, page string, err error) {
	a = Attempt{rand.Text(), oauth2.GenerateVerifier()}
	resp, err := get(ctx, s.oauth().AuthCodeURL(a.State, oauth2.S256ChallengeOption(a.Verifier)))
	if err != nil {
		return a, "", fmt.Errorf("%w: %w", token.ErrUnavailable, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusFound {
		return a, "", problem.Read(resp)
	}
	return a, resp.Header.Get("Location"), nil
}

// Finish takes the query with which the browser came back, and returns a refresh token for a [token.Login].
func (s Service) Finish(ctx context.Context, a Attempt, query url.Values) (string, error) {
	if a.State == "" || subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(a.State)) != 1 {
		return "", ErrOtherAttempt
	}
	if refused := query.Get("error"); refused != "" {
		return "", fmt.Errorf("the identity provider refused: %.100s %.200s", refused, query.Get("error_description"))
	}
	tokens, err := s.oauth().Exchange(context.WithValue(ctx, oauth2.HTTPClient, client), query.Get("code"), oauth2.VerifierOption(a.Verifier))
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok && answer.ErrorDescription != "" {
		return "", errors.New(answer.ErrorDescription)
	} else if err != nil {
		return "", fmt.Errorf("%w: %w", token.ErrUnavailable, err)
	}
	return tokens.RefreshToken, nil
}
