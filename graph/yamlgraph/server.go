package yamlgraph

import (
	"os"
	"path/filepath"

	"github.com/weir/weir/internal/adapter/mcpclient"
	"github.com/weir/weir/internal/adapter/oauth"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// configure returns the settings of a server.
func (l *loader) configure(name string) mcpclient.Config {
	s, at := l.file.MCP[name], join("mcp", name)
	c := mcpclient.Config{
		Name: name, Env: reveal(s.Env), Dir: string(s.Dir), URL: string(s.URL), Headers: reveal(s.Headers),
		OAuth: s.OAuth.settings(), PerOwner: s.PerOwner.settings(), Secrets: l.env.secrets,
	}
	for _, word := range s.Command {
		c.Command = append(c.Command, string(word))
	}
	if s.ShowStderr {
		c.Stderr = os.Stderr
	}
	if err := c.Check(); err != nil && !l.Faulty(at) {
		l.At(at, "%v", err)
	}
	if c.PerOwner != nil && l.file.Input.Integrity != security.Trusted {
		l.At(join(at, "per_owner"), "the input is untrusted, so it cannot choose whose server is used; make it trusted, and its other fields untrusted under input.labels")
	}
	if c.URL == "" && !filepath.IsAbs(c.Dir) {
		// Absolute, so that a restart does not depend on the process's directory.
		folder, _ := filepath.Abs(filepath.Dir(l.File))
		c.Dir = filepath.Join(folder, c.Dir)
	}
	return c
}

func (o *oauthClient) settings() *oauth.Client {
	if o == nil {
		return nil
	}
	return &oauth.Client{TokenURL: string(o.TokenURL), ClientID: string(o.ClientID), ClientSecret: string(o.ClientSecret), Scopes: o.Scopes, Params: reveal(o.Params)}
}

func (o *perOwner) settings() *mcpclient.PerOwner {
	if o == nil {
		return nil
	}
	from := map[string]spec.Selector{}
	for name, selector := range o.From {
		from[name], _ = spec.ParseSelector(selector) // The settings' own check refuses all that is not in the input.
	}
	return &mcpclient.PerOwner{From: from, ListAs: reveal(o.ListAs), Max: o.Max, Idle: o.Idle}
}

func reveal(values map[string]secret) map[string]string {
	plain := map[string]string{}
	for name, value := range values {
		plain[name] = string(value)
	}
	return plain
}
