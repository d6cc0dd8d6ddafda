package httpapi

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"

	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security/token"
)

// An endpoint answers a verified caller, unless it returns an error.
type endpoint func(http.ResponseWriter, *http.Request, token.Caller) error

// handler answers an endpoint's errors.
func (a api) handler(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		caller, _ := token.CallerFrom(r.Context())
		err := serve(w, r, caller)
		if p, refused := errors.AsType[*problem.Problem](err); refused {
			if p.RetryAfter > 0 {
				w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(p.RetryAfter.Seconds())))
			}
			problem.Write(w, p.Status, p.Detail, p.Errors...)
		} else if err != nil {
			if !errors.Is(err, context.Canceled) {
				a.logger.WarnContext(r.Context(), "a request failed", "graph", a.Graph.Name, "error", err)
			}
			w.Header().Set("Retry-After", "1")
			problem.Write(w, http.StatusServiceUnavailable, "Temporal or the store is unavailable; try again, with the same Idempotency-Key")
		}
	}
}

// WriteJSON answers with a body that no cache keeps.
func WriteJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	data, _ := text.Marshal(body)      // Its parts were decoded from JSON.
	_, _ = w.Write(append(data, '\n')) //nolint:gosec // It is JSON that no browser may sniff. A failed write means that the client has gone.
}
