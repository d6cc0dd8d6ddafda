package devstack

import (
	"github.com/weir/weir/internal/app/console"
	"github.com/weir/weir/internal/app/serve"
	"github.com/weir/weir/security/token"
)

func (s *Stack) serveConsole(p *serve.Server) (err error) {
	s.console, err = console.New(console.Config{
		Client: s.Client, AuthURL: s.Auth, Verifier: s.verifier, TemporalUI: s.TemporalUI, URL: p.URL, Logger: s.config.Logger,
	})
	if err == nil {
		s.serve(p, s.console)
	}
	return err
}

// SignInLink returns a link that signs the local approver in to the console,
// once. It is for a stack from [Start].
func (s *Stack) SignInLink() (string, error) {
	secret, err := s.config.Folder.Secret(approver.ID)
	if err != nil {
		return "", err
	}
	return s.console.OneTimeLink(token.Credentials{ClientID: approver.ID, ClientSecret: secret}), nil
}
