package token

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/golang-jwt/jwt/v5/request"

	"github.com/weir/weir/internal/problem"
)

type callerKey struct{}

// CallerFrom returns the caller that [Verifier.Require] let in.
func CallerFrom(ctx context.Context) (Caller, bool) {
	c, ok := ctx.Value(callerKey{}).(Caller)
	return c, ok
}

// Require passes to next only requests whose bearer token is valid for audience
// and has scope. No token has the empty scope.
//
// Other requests get an RFC 9457 problem document: 401 for a missing or invalid
// token, 403 for a missing scope, and 503 if the token's key is not cached and
// the auth service is unavailable.
func (v *Verifier) Require(audience, scope string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		raw, err := request.BearerExtractor{}.ExtractToken(r)
		if err != nil {
			w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer scope=%q", scope))
			problem.Write(w, http.StatusUnauthorized, "send an access token in the header Authorization: Bearer TOKEN")
			return
		}
		caller, err := v.Verify(r.Context(), raw, audience)
		switch {
		case errors.Is(err, ErrUnavailable):
			// The cause names internal addresses, and this caller is unknown.
			w.Header().Set("Retry-After", "1")
			problem.Write(w, http.StatusServiceUnavailable, "the token cannot be checked: "+ErrUnavailable.Error())
		case err != nil:
			w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
			problem.Write(w, http.StatusUnauthorized, fmt.Sprintf("%.300s", err))
		case !caller.HasScope(scope):
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, scope))
			problem.Write(w, http.StatusForbidden, fmt.Sprintf("the token lacks the scope %q", scope))
		default:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
		}
	})
}
