package cli

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/app/devstack"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/security/token"
)

// identity returns the tokens of the client that the environment names, or else those of weir login, or nil.
func identity() (*token.Source, error) {
	c, err := readCredentials()
	switch {
	case err != nil:
		return nil, usageError{err}
	case c.ClientID == "" && c.ClientSecret == "":
		if file, err := loginAt(c.AuthURL); err == nil && file.exists() {
			return token.NewSource(token.Credentials{AuthURL: c.AuthURL, Login: file}), nil
		}
		return nil, nil
	case c.ClientID == "" || c.ClientSecret == "":
		return nil, errNoIdentity
	case c.AuthURL == "":
		return nil, usagef("set WEIR_AUTH_URL to the auth service that knows the client %s", c.ClientID)
	}
	return token.NewSource(c), nil
}

// readCredentials returns the auth service and the client that the environment names. Any part may be empty.
func readCredentials() (token.Credentials, error) {
	address, err := authURL()
	id, idErr := local.Setting("WEIR_CLIENT_ID")
	secret, secretErr := local.Setting("WEIR_CLIENT_SECRET")
	return token.Credentials{AuthURL: address, ClientID: id, ClientSecret: secret}, errors.Join(err, idErr, secretErr)
}

var errNoIdentity = usagef("a signed decision needs weir login, or both WEIR_CLIENT_ID and WEIR_CLIENT_SECRET (or WEIR_CLIENT_SECRET_FILE), of a client with the scope %s", token.ScopeDecide)

// approver returns the user's [identity] or, if one is required, weir dev's. It may be nil.
func approver(required bool) (*token.Source, error) {
	if source, err := identity(); source != nil || err != nil || !required {
		return source, err
	}
	if at, _ := endpoints(); at.Auth != "" {
		return devstack.Approver(local.FromEnv(), at.Auth)
	}
	return nil, errNoIdentity
}

// whoAmI returns whom the auth service takes the user for.
func whoAmI(ctx context.Context, source *token.Source) (token.Caller, error) {
	raw, err := source.Token(ctx, "")
	if err != nil {
		return token.Caller{}, err
	}
	address, err := authURL()
	if err != nil {
		return token.Caller{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	verifier, err := token.NewVerifier(ctx, token.VerifierConfig{AuthURL: address})
	if err != nil {
		return token.Caller{}, err
	}
	return verifier.Verify(ctx, raw, "")
}

// starterName returns the subject that starts a run. With none, which is no
// failure, a call that its starter may not decide needs one more approver.
func starterName(ctx context.Context) string {
	source, _ := identity()
	if source == nil {
		return ""
	}
	me, _ := whoAmI(ctx, source)
	return me.Subject
}
