package devserver

import (
	"time"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/temporal"
)

// keyRefresh is well within the minute for which a new key is published before it signs.
const keyRefresh = 10 * time.Second

// authorizer returns the options that turn on Temporal's own authorizer, for
// tokens signed with the keys at keysURL. Without that, everyone is let in.
func (s *Server) authorizer(keysURL string) []temporal.ServerOption {
	if keysURL == "" {
		return []temporal.ServerOption{temporal.WithAuthorizer(authorization.NewNoopAuthorizer())}
	}
	settings := &config.Authorization{JWTKeyProvider: config.JWTKeyProvider{KeySourceURIs: []string{keysURL}, RefreshInterval: keyRefresh}}
	keys := authorization.NewDefaultTokenKeyProvider(settings, s.log)
	s.keys = keys
	return []temporal.ServerOption{
		temporal.WithAuthorizer(authorization.NewDefaultAuthorizer()),
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper {
			return authorization.NewDefaultJWTClaimMapper(keys, settings, s.log)
		}),
	}
}
