package cli

import (
	"context"
	"log/slog"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/app/serve"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/security/token"
)

// open takes a server's port, and makes its log the process's.
func (a *app) open(cmd *cobra.Command, options serve.Options) (*serve.Server, error) {
	logger := a.logger(slog.LevelInfo)
	slog.SetDefault(logger)
	server, err := options.Open(cmd.Context(), logger)
	if err != nil {
		return nil, usageError{err}
	}
	return server, nil
}

// authURL returns WEIR_AUTH_URL, or else the auth service of the weir dev that
// is in use, or else "".
func authURL() (string, error) {
	address, err := local.Setting("WEIR_AUTH_URL")
	if err != nil {
		return "", usageError{err}
	} else if address != "" {
		return address, checkURL("WEIR_AUTH_URL", address)
	} else if local.Outside() {
		return "", nil
	}
	endpoints, _ := local.FromEnv().Running()
	return endpoints.Auth, nil
}

// verifierFor returns a verifier of the tokens of [authURL], or nil if there is
// none. It outlasts ctx, since steps that are draining still need it.
func verifierFor(ctx context.Context, logger *slog.Logger) (*token.Verifier, error) {
	address, err := authURL()
	if err != nil || address == "" {
		return nil, err
	}
	return token.NewVerifier(context.WithoutCancel(ctx), token.VerifierConfig{AuthURL: address, Logger: logger})
}

func checkURL(setting, address string) error {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return usagef("%s must be an http:// or https:// URL", setting)
	}
	return nil
}
