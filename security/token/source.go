package token

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	// renewBefore is how long before its expiry a token is renewed.
	renewBefore = time.Minute
	// renewRetry spaces out renewals while the old token is still valid.
	renewRetry = 5 * time.Second
	// renewPatience is how long a caller with a valid token waits for a newer one.
	renewPatience = time.Second
)

// Credentials identify a client to the auth service.
type Credentials struct {
	// AuthURL is the auth service's base URL. It is required.
	AuthURL string
	// ClientID and ClientSecret are required, unless Login is set.
	ClientID, ClientSecret string
	// Login stands in their place for a person who has signed in. A person's
	// token has those of the scopes asked for that the person has.
	Login Login
	// HTTPClient carries requests to the auth service and those of
	// [Source.Client]. Nil means one with http.DefaultTransport.
	HTTPClient *http.Client
}

// A Login keeps the refresh token of one person's sign-in.
type Login interface {
	// Renew calls trade with the refresh token and, unless that fails, keeps the one
	// that it returns. Calls must take turns, also between processes, since a
	// provider may end a sign-in whose token it is sent twice.
	Renew(ctx context.Context, trade func(refresh string) (next string, err error)) error
}

// A Source gets and caches one client's tokens. It is safe for concurrent use.
type Source struct {
	credentials Credentials
	client      *http.Client

	mu    sync.Mutex
	cache map[purpose]*entry
}

// purpose is what a token is asked for. The scopes are sorted and joined.
type purpose struct{ audience, scope string }

func purposeOf(audience string, scopes []string) purpose {
	return purpose{audience, strings.Join(slices.Compact(slices.Sorted(slices.Values(scopes))), " ")}
}

type entry struct {
	token            string
	renewAt, expires time.Time
	renewal          *renewal // nil unless a request is under way
}

// A renewal is one request, shared by all who wait for it.
type renewal struct {
	done  chan struct{}
	token string
	err   error
}

// NewSource returns a Source. It makes no request until a token is needed.
func NewSource(c Credentials) *Source {
	return &Source{credentials: c, client: withoutRedirects(c.HTTPClient), cache: map[purpose]*entry{}}
}

// Token returns an access token for calling audience. An empty audience means
// [PlatformAudience], and no scopes means all that the client has.
//
// Tokens are cached for each audience and set of scopes, and renewed a minute
// before they expire. Concurrent callers share one request. While the auth
// service is unavailable, the cached token is returned until it expires.
func (s *Source) Token(ctx context.Context, audience string, scopes ...string) (string, error) {
	return s.token(ctx, purposeOf(audience, scopes))
}

func (s *Source) token(ctx context.Context, p purpose) (string, error) {
	cached, r := s.lookUp(ctx, p)
	if r == nil {
		return cached, nil
	}
	var impatient <-chan time.Time
	if cached != "" {
		impatient = time.After(renewPatience)
	}
	select {
	case <-r.done:
		if cached != "" && errors.Is(r.err, ErrUnavailable) {
			return cached, nil
		}
		return r.token, r.err
	case <-impatient:
		return cached, nil
	case <-ctx.Done():
		return "", unavailable(ctx.Err())
	}
}

// lookUp returns the cached token if it is valid, and the renewal to wait for
// if one is due.
func (s *Source) lookUp(ctx context.Context, p purpose) (cached string, _ *renewal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.cache[p]
	if e == nil {
		e = &entry{}
		s.cache[p] = e
	}
	now := time.Now()
	if now.Before(e.expires) {
		cached = e.token
	}
	if cached != "" && now.Before(e.renewAt) {
		return cached, nil
	}
	if e.renewal == nil {
		e.renewal, e.renewAt = &renewal{done: make(chan struct{})}, now.Add(renewRetry)
		// The request is shared, so it must outlive the caller who starts it.
		go s.renew(context.WithoutCancel(ctx), p, e)
	}
	if now.Add(renewPatience).After(e.expires) {
		cached = "" // It could expire during the wait.
	}
	return cached, e.renewal
}

func (s *Source) renew(ctx context.Context, p purpose, e *entry) {
	t, err := s.request(ctx, p)

	s.mu.Lock()
	defer s.mu.Unlock()
	r := e.renewal
	switch {
	case err == nil:
		r.token, e.token = t.AccessToken, t.AccessToken
		e.expires = t.Expiry.Add(-time.Second) // The token's exp is rounded down to a second.
		e.renewAt = t.Expiry.Add(-min(renewBefore, time.Until(t.Expiry)/2))
	case !errors.Is(err, ErrUnavailable):
		e.token = ""
	}
	r.err, e.renewal = err, nil
	close(r.done)
}

// forget drops a token that a callee refused, unless it is already replaced.
func (s *Source) forget(p purpose, refused string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.cache[p]; e.token == refused {
		e.token = ""
	}
}

func (s *Source) request(ctx context.Context, p purpose) (t *oauth2.Token, _ error) {
	base, err := baseURL(s.credentials.AuthURL)
	if err != nil {
		return nil, err
	}
	config := clientcredentials.Config{
		ClientID:       s.credentials.ClientID,
		ClientSecret:   s.credentials.ClientSecret,
		TokenURL:       base + "/token",
		Scopes:         strings.Fields(p.scope),
		AuthStyle:      oauth2.AuthStyleInHeader,
		EndpointParams: url.Values{},
	}
	if p.audience != "" {
		config.EndpointParams.Set("audience", p.audience)
	}
	if s.credentials.Login == nil {
		return s.post(ctx, config, fmt.Sprintf("client %q", s.credentials.ClientID))
	}
	err = s.credentials.Login.Renew(ctx, func(refresh string) (string, error) {
		config.EndpointParams.Set("grant_type", "refresh_token")
		config.EndpointParams.Set("refresh_token", refresh)
		if t, err = s.post(ctx, config, "a person"); err != nil {
			return "", err
		}
		return t.RefreshToken, nil
	})
	return t, err
}

func (s *Source) post(ctx context.Context, config clientcredentials.Config, whom string) (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, s.client), requestTimeout)
	defer cancel()
	t, err := config.Token(ctx)
	if err == nil {
		return t, nil
	}
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		err = statusError(answer.Response.StatusCode, answer.ErrorCode+": "+answer.ErrorDescription)
	} else {
		err = unavailable(err)
	}
	return nil, fmt.Errorf("getting a token for %s: %w", whom, err)
}
