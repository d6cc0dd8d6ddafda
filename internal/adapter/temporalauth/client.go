// Package temporalauth carries Weir's tokens to a Temporal server that asks for
// them: from a Go client, and from a browser that uses the Temporal UI.
package temporalauth

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/security/token"
)

// audience is that of the tokens to which the auth service gives Temporal's permissions.
const audience = "temporal"

// FromEnv makes options sign in as the client that the environment names for
// Temporal, if it names one.
func FromEnv(options *client.Options) error {
	id, idErr := local.Setting("WEIR_TEMPORAL_CLIENT_ID")
	secret, secretErr := local.Setting("WEIR_TEMPORAL_CLIENT_SECRET")
	authURL, urlErr := local.Setting("WEIR_AUTH_URL")
	switch err := errors.Join(idErr, secretErr, urlErr); {
	case err != nil || id == "" && secret == "":
		return err
	case id == "" || secret == "" || authURL == "":
		return errors.New("signing in to Temporal needs all of WEIR_AUTH_URL, WEIR_TEMPORAL_CLIENT_ID and WEIR_TEMPORAL_CLIENT_SECRET")
	case options.Credentials != nil:
		return errors.New("both WEIR_TEMPORAL_CLIENT_ID and an API key for Temporal are set; keep one")
	}
	signIn(options, token.Credentials{AuthURL: authURL, ClientID: id, ClientSecret: secret})
	return nil
}

// FromFolder points options at the weir dev that runs on folder, and signs in if its Temporal asks for a token.
func FromFolder(options *client.Options, folder local.Folder, at local.Endpoints) error {
	options.HostPort = at.Temporal
	if !at.TemporalAuth {
		return nil
	}
	secret, err := folder.Secret(local.Owner)
	signIn(options, token.Credentials{AuthURL: at.Auth, ClientID: local.Owner, ClientSecret: secret})
	return err
}

func signIn(options *client.Options, credentials token.Credentials) {
	source := token.NewSource(credentials)
	options.Credentials = client.NewAPIKeyDynamicCredentials(func(ctx context.Context) (string, error) {
		raw, err := source.Token(ctx, audience)
		if errors.Is(err, token.ErrUnavailable) { // In this form, Temporal's client tries again.
			return "", serviceerror.NewUnavailable(err.Error())
		} else if err != nil {
			return "", fmt.Errorf("sign in to Temporal: %w", err)
		}
		return raw, nil
	})
	// Temporal's client would take a key to mean TLS. Here only the TLS settings do.
	options.ConnectionOptions.TLSDisabled = options.ConnectionOptions.TLS == nil
}
