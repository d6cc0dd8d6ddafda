// Package mcpclient keeps a connection to one MCP server, or to one for each
// owner, and makes its tools into a graph's. A call runs at most once.
package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/weir/weir/internal/adapter/oauth"
	"github.com/weir/weir/internal/engine/spec"
)

const (
	// maxMessage fits the largest result, as both structured content and text.
	maxMessage = 3 * spec.MaxResult
	maxTools   = 10_000
)

// Config says how to reach a server: by Command, or else by URL.
type Config struct {
	// Name is what logs call the server. The default is its program's name.
	Name string

	Command []string
	Env     map[string]string
	Dir     string
	// Stderr gets what the program writes outside the protocol. Nil means nobody, unless [ShowStderrVariable] is set.
	Stderr io.Writer

	URL        string
	Headers    map[string]string
	HTTPClient *http.Client
	OAuth      *oauth.Client

	// PerOwner is nil if all runs share one server.
	PerOwner *PerOwner

	// Secrets maps each value that no error may hold to what stands in for it.
	Secrets map[string]string
}

// Check says what is wrong with the form of c.
func (c Config) Check() error {
	switch {
	case (len(c.Command) > 0) == (c.URL != ""):
		return errors.New("an MCP server needs either a command or a url")
	case c.URL != "" && (len(c.Env) > 0 || c.Dir != "" || c.Stderr != nil):
		return errors.New("env, dir and show_stderr are for a server with a command; one with a url takes headers")
	case c.URL == "" && (len(c.Headers) > 0 || c.OAuth != nil):
		return errors.New("headers and oauth are for a server with a url; one with a command takes env")
	}
	if err := c.PerOwner.check(&c); err != nil || c.OAuth == nil {
		return err
	}
	for name := range c.Headers {
		if strings.EqualFold(name, "Authorization") {
			return errors.New("oauth sets the Authorization header; remove one of the two")
		}
	}
	return c.OAuth.Check()
}

// A Server is one MCP server, with the tools that it had when it was first reached.
type Server struct {
	config Config
	tools  map[string]*mcp.Tool
	pinned sync.Map // Holds the name of each tool that was given to Require.

	// shared lists the tools and, unless there are owners, takes the calls.
	shared *instance
	owners *pool
}

// Connect starts or reaches a server, and lists its tools. ctx bounds only that.
func Connect(ctx context.Context, config Config) (*Server, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	if config.URL == "" {
		config.Name = cmp.Or(config.Name, config.redact(filepath.Base(config.Command[0])))
		if show, _ := strconv.ParseBool(os.Getenv(ShowStderrVariable)); show && config.Stderr == nil {
			config.Stderr = os.Stderr
		}
	}
	config.Name = cmp.Or(config.Name, "remote")
	tokens, err := oauth.NewTokens(config.OAuth, config.HTTPClient)
	if err != nil {
		return nil, err
	}
	s := &Server{config: config}
	listing := &s.config
	if o := config.PerOwner; o != nil {
		if listing, err = config.forOwner(o.ListAs); err != nil {
			return nil, err
		}
		s.owners = newPool(cmp.Or(o.Max, defaultMaxOwners), cmp.Or(o.Idle, defaultIdle))
	}
	if s.shared = newInstance(listing, tokens); s.owners != nil {
		defer s.shared.close()
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	l, wrote, err := s.shared.open(ctx)
	if err != nil {
		// The process has been sent nothing from any run, so what it wrote needs no label.
		return nil, errors.Join(fmt.Errorf("%w%s", err, config.lastWords(wrote)), s.Close())
	}
	if s.tools, err = l.list(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("the server's tools could not be listed: %s", s.shared.explain(err)), s.Close())
	}
	return s, nil
}

// Close ends the calls in flight and the sessions, and waits for the children to exit.
func (s *Server) Close() error {
	if s.shared.close(); s.owners != nil {
		s.owners.close()
	}
	return nil
}

// instance returns the instance that takes the call in ctx, which stays until release is called.
func (s *Server) instance(ctx context.Context) (_ *instance, release func(), _ error) {
	if s.owners == nil {
		return s.shared, func() {}, nil
	}
	var config *Config
	values, err := s.config.PerOwner.values(spec.InvocationOf(ctx))
	if err == nil {
		config, err = s.config.forOwner(values)
	}
	if err != nil {
		return nil, nil, &spec.PermanentError{Err: &spec.VouchedError{Err: err}}
	}
	return s.owners.acquire(ctx, string(marshal(values)), func() *instance { return newInstance(config, s.shared.tokens) })
}
