package authserver

import (
	"regexp"
	"slices"

	"github.com/golang-jwt/jwt/v5"
)

// temporalScope matches temporal:ROLE, for a whole cluster, and temporal:NAMESPACE:ROLE.
var temporalScope = regexp.MustCompile(`^temporal:(?:([^:]+):)?(read|write|admin)$`)

// addTemporalPermissions gives a token the claim that Temporal's own authorizer
// reads. Temporal's stock configuration ignores the audience, so a token that
// anyone else will receive must not have it.
func addTemporalPermissions(claims jwt.MapClaims, audiences, scopes []string) {
	if !slices.Equal(audiences, []string{"temporal"}) {
		return
	}
	permissions := []string{}
	for _, scope := range scopes {
		if m := temporalScope.FindStringSubmatch(scope); m != nil && m[1] == "" {
			permissions = append(permissions, "temporal-system:"+m[2])
		} else if m != nil {
			permissions = append(permissions, m[1]+":"+m[2])
		}
	}
	claims["permissions"] = permissions
}
