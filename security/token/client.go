package token

import (
	"errors"
	"net/http"
)

// Client returns an HTTP client that sends a token for audience with every
// request. A 401 causes one renewal and one retry, unless the request has a
// body and no GetBody to read it again. Redirects are returned, not followed.
func (s *Source) Client(audience string, scopes ...string) *http.Client {
	c := *s.client
	c.Transport = &transport{s, purposeOf(audience, scopes)}
	return &c
}

type transport struct {
	source  *Source
	purpose purpose
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.send(req)
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	again := *req
	if req.Body != nil && req.Body != http.NoBody {
		if req.GetBody == nil {
			return resp, nil
		}
		if again.Body, err = req.GetBody(); err != nil {
			return nil, errors.Join(err, resp.Body.Close())
		}
	}
	_ = resp.Body.Close()
	return t.send(&again)
}

// send makes one attempt, and forgets the token if the callee refuses it.
func (t *transport) send(req *http.Request) (*http.Response, error) {
	raw, err := t.tokenFor(req)
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+raw)
	resp, err := t.source.client.Transport.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusUnauthorized {
		t.source.forget(t.purpose, raw)
	}
	return resp, err
}

func (t *transport) tokenFor(req *http.Request) (string, error) {
	// Libraries move transports into clients of their own, which do follow redirects.
	if req.Response != nil {
		return "", errors.New("refusing to follow a redirect with a token")
	}
	return t.source.token(req.Context(), t.purpose)
}
