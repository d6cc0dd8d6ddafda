// Package token gets and verifies the RS256 tokens with which services call
// each other.
//
// To call a service, make one [Source] and use [Source.Client]. To be called,
// make one [Verifier], wrap each route in [Verifier.Require], and read the
// caller with [CallerFrom].
//
// A valid token says who is calling. It does not make what they send trusted.
package token

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// DefaultIssuer is the auth service's name unless it is given another.
	DefaultIssuer = "auth-service"
	// PlatformAudience is the audience of a token that names no callee. Every
	// verifier accepts it, so whoever receives such a token can replay it.
	PlatformAudience = "agent-platform"
	// ScopeDecide lets a client get grants.
	ScopeDecide = "approvals:decide"
)

// ErrUnavailable is wrapped by errors that say nothing about the credentials or
// the token: the auth service could not be reached, or answered 5xx or 429.
// Trying again may succeed. Any other error is a refusal.
var ErrUnavailable = errors.New("the auth service is unavailable")

var errRefused = errors.New("the auth service refused")

// requestTimeout bounds each exchange with the auth service.
const requestTimeout = 10 * time.Second

func unavailable(cause error) error { return fmt.Errorf("%w: %w", ErrUnavailable, cause) }

// statusError reports an answer other than 200 from the auth service.
func statusError(status int, detail string) error {
	answer := fmt.Errorf("%d %s: %.300q", status, http.StatusText(status), detail)
	if status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
		return unavailable(answer)
	}
	return fmt.Errorf("%w: %w", errRefused, answer)
}

// baseURL checks the auth service's address and drops any trailing slash.
func baseURL(authURL string) (string, error) {
	u, err := url.Parse(authURL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return "", fmt.Errorf("auth service address %.100q is not a URL such as https://auth.example.com", authURL)
	}
	return strings.TrimRight(authURL, "/"), nil
}

// withoutRedirects copies a client, which may be nil, so that no answer can
// send a secret or a token on to another address.
func withoutRedirects(client *http.Client) *http.Client {
	var c http.Client
	if client != nil {
		c = *client
	}
	if c.Transport == nil {
		c.Transport = http.DefaultTransport
	}
	c.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &c
}
