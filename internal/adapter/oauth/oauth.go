// Package oauth gets the access tokens with which Weir calls MCP servers and A2A agents.
package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"

	"github.com/weir/weir/internal/engine/spec"
)

const (
	tokenTimeout = 30 * time.Second
	// MinSecret is the length below which a value, such as "1", is too common to be taken out of a message.
	MinSecret = 4
)

// A Client is a client of the client credentials grant. Its secret goes only to
// TokenURL: nothing that a server says can name another place.
type Client struct {
	TokenURL, ClientID, ClientSecret string
	Scopes                           []string
	// Params are sent with the request for a token, as resource or audience may need to be.
	Params map[string]string
}

// Check says what o lacks.
func (o *Client) Check() error {
	if o.TokenURL == "" || o.ClientID == "" || o.ClientSecret == "" {
		return errors.New("oauth needs a token_url, a client_id and a client_secret")
	}
	return nil
}

// Tokens keeps a server's access token.
type Tokens struct {
	config   clientcredentials.Config
	client   *http.Client
	current  atomic.Pointer[oauth2.Token]
	fetching singleflight.Group
}

// WithoutRedirects returns a copy of a client, which may be nil. A redirect would take credentials and arguments to another address.
func WithoutRedirects(base *http.Client) *http.Client {
	client := *cmp.Or(base, &http.Client{})
	if client.Transport == nil {
		client.Transport = http.DefaultTransport
	}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client
}

// NewTokens returns nil if o is nil. It makes no request.
func NewTokens(o *Client, base *http.Client) (*Tokens, error) {
	if o == nil {
		return nil, nil
	}
	u, err := url.Parse(o.TokenURL)
	if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()) {
		return nil, errors.New("its token_url must be like https://host/token, since the secret is sent there; http is only for this machine")
	}
	t := &Tokens{client: WithoutRedirects(base)}
	t.config = clientcredentials.Config{TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: o.ClientSecret, Scopes: o.Scopes, EndpointParams: url.Values{}}
	for name, value := range o.Params {
		t.config.EndpointParams.Set(name, value)
	}
	return t, nil
}

// Get returns the value of an Authorization header. A refusal is a [*spec.NotAttemptedError].
func (t *Tokens) Get(ctx context.Context) (string, error) {
	if token := t.current.Load(); token.Valid() {
		return "Bearer " + token.AccessToken, nil
	}
	select {
	case r := <-t.fetching.DoChan("", t.fetch):
		authorization, _ := r.Val.(string)
		return authorization, r.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

var errorCode = regexp.MustCompile(`^(invalid_(request|client|grant|scope|target)|unauthorized_client|unsupported_grant_type|access_denied)$`)

// fetch gives errors that quote nothing of the token endpoint's answer but a standard code.
func (t *Tokens) fetch() (any, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), oauth2.HTTPClient, t.client), tokenTimeout)
	defer cancel()
	token, err := t.config.Token(ctx)
	if err == nil {
		t.current.Store(token)
		return "Bearer " + token.AccessToken, nil
	}
	refused, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return nil, errors.New("the token_url could not be reached, or gave no token")
	}
	status := refused.Response.StatusCode
	reason := strings.TrimSpace(fmt.Sprintf("the token_url answered HTTP %d %s", status, errorCode.FindString(refused.ErrorCode)))
	if status >= 500 || status == http.StatusTooManyRequests {
		return nil, errors.New(reason)
	}
	return nil, &spec.NotAttemptedError{Reason: reason + ": check the settings under oauth"}
}

// Discard forgets the token in an Authorization header that the server refused.
func (t *Tokens) Discard(authorization string) {
	if token := t.current.Load(); token != nil && "Bearer "+token.AccessToken == authorization {
		t.current.CompareAndSwap(token, nil)
	}
}

// Redact takes the current token out of a message. t may be nil.
func (t *Tokens) Redact(message string) string {
	if t != nil {
		if token := t.current.Load(); token != nil && len(token.AccessToken) >= MinSecret {
			return strings.ReplaceAll(message, token.AccessToken, "${token}")
		}
	}
	return message
}
