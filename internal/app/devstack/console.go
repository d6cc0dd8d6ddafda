package devstack

import (
	"github.com/weir/weir/internal/app/console"
	"github.com/weir/weir/internal/app/serve"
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
	source, err := Approver(s.config.Folder, s.Auth)
	if err != nil {
		return "", err
	}
	return s.console.OneTimeLink(source), nil
}
