package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"time"

	"github.com/golang-jwt/jwt/v5/request"
	"go.opentelemetry.io/otel/propagation"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/security/token"
)

// bodyTimeout is how long a request's body may take to arrive.
const bodyTimeout = 10 * time.Second

// A Protocol returns the routes by which it serves one graph.
type Protocol func(*Gateway) ([]Route, error)

// A Route is one address of a protocol.
type Route struct {
	// Path is below the graph's name. An empty Method means any.
	Method, Path string
	// Summary describes it in the OpenAPI document.
	Summary string
	// Public routes need no token, and get the zero caller.
	Public bool
	// Scope is what the token must have. Empty means [Gateway.InvokeScope].
	Scope string
	Serve Endpoint
}

// An Endpoint answers a request, unless it returns an error. It must give the gateway the request's context.
type Endpoint func(http.ResponseWriter, *http.Request, token.Caller) error

// ResumeScope lets a client resume any stalled run.
const ResumeScope = "agent:resume"

// InvokeScope lets a client start runs of the graph, and deal with those that it started.
func (g *Gateway) InvokeScope() string { return g.Graph.Name + ":invoke" }

// EventScope lets a client send an event to any run of the graph.
func (g *Gateway) EventScope() string { return g.Graph.Name + ":event" }

// ForgetScope lets a client erase the runs that it started.
func (g *Gateway) ForgetScope() string { return g.Graph.Name + ":forget" }

// TokenURL is where callers get their tokens, as far as this worker knows.
func (g *Gateway) TokenURL() string { return g.Verifier.AuthURL() + "/token" }

// require refuses a caller without the scope, whichever route it came by.
func require(caller token.Caller, scope string) error {
	if !caller.HasScope(scope) {
		return problem.New(http.StatusForbidden, fmt.Sprintf("the token lacks the scope %q", scope))
	}
	return nil
}

type (
	bodyKey   struct{}
	bearerKey struct{}
)

// Handler returns the handler of a route. It checks the token and reads the body
// before the route sees the request, and writes the route's error as a problem document.
func (g *Gateway) Handler(route Route) http.Handler {
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := readBody(w, r)
		if err == nil {
			caller, _ := token.CallerFrom(r.Context())
			bearer, _ := request.BearerExtractor{}.ExtractToken(r) // A public route has none.
			ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
			r = r.WithContext(context.WithValue(context.WithValue(ctx, bodyKey{}, body), bearerKey{}, bearer))
			r.Body = io.NopCloser(bytes.NewReader(body))
			err = route.Serve(w, r, caller)
		}
		if p := g.Problem(r.Context(), err); p != nil {
			if p.RetryAfter > 0 {
				w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(p.RetryAfter.Seconds())))
			}
			problem.Write(w, p.Status, p.Detail, p.Errors...)
		}
	})
	if route.Public {
		return http.MaxBytesHandler(serve, 0)
	}
	return g.Verifier.Require(g.Graph.Name, cmp.Or(route.Scope, g.InvokeScope()), serve)
}

// Body returns the body of a request that a [Route] serves.
func Body(r *http.Request) []byte {
	body, _ := r.Context().Value(bodyKey{}).([]byte)
	return body
}

// Problem returns what a caller may be told of an error, or nil for none. The cause
// of an outage names internal addresses, so it goes only to the log.
func (g *Gateway) Problem(ctx context.Context, err error) *problem.Problem {
	if p, refused := errors.AsType[*problem.Problem](err); refused || err == nil {
		return p
	}
	if !errors.Is(err, context.Canceled) {
		g.Logger.WarnContext(ctx, "a request failed", "graph", g.Graph.Name, "error", err)
	}
	p := problem.New(http.StatusServiceUnavailable, "Temporal, the store or the auth service is unavailable; try again, with the same Idempotency-Key")
	p.RetryAfter = time.Second
	return p
}

// readBody reads a request's body within the limits of size and time.
func readBody(w http.ResponseWriter, r *http.Request) (body []byte, err error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // A writer without deadlines has its server's.
	if r.ContentLength <= spec.MaxInput {
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, spec.MaxInput))
	}
	switch large, cut := errors.AsType[*http.MaxBytesError](err); {
	case cut && large.Limit == 0:
		return nil, problem.New(http.StatusRequestEntityTooLarge, "this route takes no body")
	case cut || r.ContentLength > spec.MaxInput:
		return nil, problem.New(http.StatusRequestEntityTooLarge, fmt.Sprintf("a body may be %d MiB", spec.MaxInput>>20))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, problem.New(http.StatusRequestTimeout, fmt.Sprintf("the body did not arrive within %s", bodyTimeout))
	case err != nil:
		return nil, problem.New(http.StatusBadRequest, "the body is cut short or wrongly framed")
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}
