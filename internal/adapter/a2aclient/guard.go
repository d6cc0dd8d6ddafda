package a2aclient

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/adapter/oauth"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
)

// maxAnswer leaves room for escapes around the largest result.
const maxAnswer = 4 * spec.MaxResult

// origin returns the scheme, host and port of u, or "" if u is no plain HTTP address.
func origin(u *url.URL) string {
	port := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if port == "" || u.Hostname() == "" || u.User != nil {
		return ""
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}

// A guard makes all of an agent's requests. It adds credentials to those for
// one origin, bounds each answer, and makes each error a [*spec.RemoteError].
type guard struct {
	next    http.RoundTripper
	origin  string
	headers map[string]string
	tokens  *oauth.Tokens // Nil without OAuth.
}

func (g *guard) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer func() { _ = r.Body.Close() }()
	}
	response, body, err := g.send(r)
	if err == nil && response.StatusCode == http.StatusUnauthorized && g.tokens != nil {
		response, body, err = g.send(r)
	}
	if err != nil {
		return nil, err
	}
	status := response.StatusCode
	e := &spec.RemoteError{Reason: strings.TrimSpace(fmt.Sprintf("answered HTTP %d %s", status, http.StatusText(status))), Untouched: true}
	switch {
	case status == http.StatusOK:
		response.Body = io.NopCloser(bytes.NewReader(body))
		return response, nil
	case status == http.StatusTooManyRequests:
		e.Reason, e.Temporary, e.RetryAfter = "limits its callers", true, text.RetryAfter(response.Header.Get("Retry-After"), time.Now())
	case status >= 500 && status != http.StatusNotImplemented || status == http.StatusRequestTimeout:
		e.Reason, e.Temporary, e.Untouched = "is unavailable", true, false
	case status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnsupportedMediaType || status == http.StatusUnprocessableEntity:
		e.Invalid = true
	case status <= http.StatusSeeOther && status != http.StatusMovedPermanently: // These can follow a request that was acted on.
		e.Untouched = false
	}
	e.Detail = g.redact(string(body))
	return nil, e
}

// send makes one attempt, and reads the answer.
func (g *guard) send(r *http.Request) (response *http.Response, body []byte, err error) {
	var connected atomic.Bool
	r = r.Clone(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}))
	if origin(r.URL) == g.origin {
		if err := g.authorise(r); err != nil {
			return nil, nil, err
		}
	}
	if r.GetBody != nil {
		r.Body, _ = r.GetBody() // The SDK's bodies are in memory.
	}
	if response, err = g.next.RoundTrip(r); err == nil {
		defer func() { _ = response.Body.Close() }()
		body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	}
	switch op, _ := errors.AsType[*net.OpError](err); {
	case err != nil:
		return nil, nil, &spec.RemoteError{Reason: "cannot be reached", Cause: err, Temporary: true, Untouched: op != nil && op.Op == "dial" && !connected.Load()}
	case len(body) > maxAnswer:
		return nil, nil, &spec.RemoteError{Reason: fmt.Sprintf("answered with over %d MiB", maxAnswer>>20)}
	case response.StatusCode == http.StatusUnauthorized && g.tokens != nil:
		g.tokens.Discard(r.Header.Get("Authorization"))
	}
	return response, body, nil
}

func (g *guard) authorise(r *http.Request) error {
	for name, value := range g.headers {
		r.Header.Set(name, value)
	}
	if g.tokens == nil {
		return nil
	}
	authorization, err := g.tokens.Get(r.Context())
	if err != nil {
		_, refused := errors.AsType[*spec.NotAttemptedError](err)
		return &spec.RemoteError{Reason: "has no token (" + err.Error() + ")", Temporary: !refused, Untouched: true}
	}
	r.Header.Set("Authorization", authorization)
	return nil
}

// redact takes the credentials out of an agent's words, which a model may be shown.
func (g *guard) redact(said string) string {
	for name, value := range g.headers {
		_, credentials, _ := strings.Cut(value, " ")
		for _, secret := range []string{value, credentials} {
			if len(secret) >= oauth.MinSecret {
				said = strings.ReplaceAll(said, secret, "${"+name+"}")
			}
		}
	}
	return g.tokens.Redact(said)
}
