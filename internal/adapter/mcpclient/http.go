package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/weir/weir/internal/adapter/oauth"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
)

const versionHeader = "Mcp-Protocol-Version"

// notRun are the statuses with which a server, or a proxy before it, turns a request away unread.
var notRun = []int{
	http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect, http.StatusBadRequest, http.StatusNotFound,
	http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong,
	http.StatusUnsupportedMediaType, http.StatusMisdirectedRequest, http.StatusRequestHeaderFieldsTooLarge,
}

// A remote makes the HTTP requests of one link.
type remote struct {
	next    http.RoundTripper
	headers map[string]string
	tokens  *oauth.Tokens // Nil without OAuth.
	// version is the protocol's, once that is agreed.
	version atomic.Pointer[string]
	// misplaced is the status of the last answer to a POST, if that came from no MCP endpoint.
	misplaced atomic.Int64
}

func newRemote(c *Config, tokens *oauth.Tokens) (*remote, mcp.Transport, error) {
	if u, err := url.Parse(c.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, nil, errors.New("its url must be like https://host/mcp")
	}
	client := oauth.WithoutRedirects(c.HTTPClient)
	r := &remote{next: client.Transport, headers: c.Headers, tokens: tokens}
	client.Transport = r
	return r, &mcp.StreamableClientTransport{Endpoint: c.URL, HTTPClient: client, DisableStandaloneSSE: true, MaxEventSize: maxMessage}, nil
}

// RoundTrip waits out a rate limit, and renews a token that is refused. It makes
// an error of a status that is about one request, since the SDK would take that
// status for the end of the session, and fail every call in flight.
func (t *remote) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer func() { _ = r.Body.Close() }()
	}
	x := exchangeOf(r.Context())
	if r.Method != http.MethodPost { // It resumes an answer or ends the session, which says nothing of whether a call ran.
		return t.send(r, nil)
	}
	for renewed, limited := false, 0; ; {
		response, err := t.send(r, x)
		if t.misplaced.Store(misplaced(response)); err != nil {
			return nil, err
		}
		status, advice := response.StatusCode, "check its credentials"
		switch status {
		case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired, http.StatusPaymentRequired, http.StatusTooManyRequests:
		default:
			if x != nil && status >= 300 {
				return nil, x.failed(response)
			}
			return response, nil
		}
		if _ = response.Body.Close(); x != nil {
			x.sent.Store(false)
		}
		if status == http.StatusUnauthorized && t.tokens != nil && !renewed {
			t.tokens.Discard(response.Request.Header.Get("Authorization"))
			renewed = true
			continue
		}
		if status == http.StatusTooManyRequests {
			if limited++; pause(r.Context(), retryAfter(response.Header, limited)) {
				continue
			}
			advice = "its rate limit outlasts the timeout"
		}
		return nil, &spec.NotAttemptedError{Reason: fmt.Sprintf("the MCP server answered HTTP %d %s: %s", status, http.StatusText(status), advice)}
	}
}

// misplaced returns the status of a redirect, a missing page or a web page, and zero for any other response or none.
func misplaced(r *http.Response) int64 {
	if r != nil && (r.StatusCode/100 == 3 || r.StatusCode == http.StatusNotFound || r.StatusCode == http.StatusMethodNotAllowed ||
		r.StatusCode == http.StatusOK && strings.HasPrefix(r.Header.Get("Content-Type"), "text/html")) {
		return int64(r.StatusCode)
	}
	return 0
}

// send makes one attempt at a request, whose exchange may be nil.
func (t *remote) send(r *http.Request, x *exchange) (response *http.Response, err error) {
	r = r.Clone(r.Context())
	if r.GetBody != nil {
		if r.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
	}
	if version := t.version.Load(); version != nil {
		r.Header.Set(versionHeader, *version)
	}
	if x != nil && r.Header.Get(versionHeader) >= statelessProtocol {
		maps.Copy(r.Header, x.header)
	}
	for name, value := range t.headers {
		r.Header.Set(name, value)
	}
	if t.tokens != nil {
		authorization, err := t.tokens.Get(r.Context())
		if err != nil {
			return nil, err
		}
		r.Header.Set("Authorization", authorization)
	}
	if x == nil {
		x = new(exchange)
	}
	x.sent.Store(true)
	if response, err = t.next.RoundTrip(r); err != nil {
		x.sent.Store(!neverConnected(err))
		return nil, err
	}
	response.Request, response.Body = r, http.MaxBytesReader(nil, response.Body, maxMessage)
	return response, nil
}

func neverConnected(err error) bool {
	op, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork && (op.Op == "dial" || op.Op == "proxyconnect")
}

// failed records what a response with an error status says of the request, and returns an error for the SDK.
func (x *exchange) failed(response *http.Response) error {
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // What cannot be read is no answer.
	message, _ := jsonrpc.DecodeMessage(body)
	var refused *jsonrpc.Error
	if reply, ok := message.(*jsonrpc.Response); ok && errors.As(reply.Error, &refused) {
		x.answer.Store(&answer{err: refused})
	}
	// An answer under the request's own id shows that it was read, so there the error's code decides.
	x.sent.Store(refused != nil || !slices.Contains(notRun, response.StatusCode))
	return fmt.Errorf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
}

// retryAfter returns how long to wait after so many answers of 429, with jitter.
func retryAfter(header http.Header, limited int) time.Duration {
	wait := max(100*time.Millisecond<<min(limited, 8), text.RetryAfter(header.Get("Retry-After"), time.Now()))
	return wait + rand.N(wait/4) //nolint:gosec // Jitter is no secret.
}

// pause waits, unless that would leave no time for a request before ctx ends.
func pause(ctx context.Context, wait time.Duration) bool {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait+time.Second {
		return false
	}
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
