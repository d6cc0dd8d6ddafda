// Package mcpclient keeps a connection to one MCP server, and makes its tools
// into a graph's. A call is sent at most once.
package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/weir/weir/internal/engine/spec"
)

const (
	// startTimeout leaves time for a launcher such as npx to download the server.
	startTimeout = 2 * time.Minute
	// maxMessage fits the largest result, as both structured content and text.
	maxMessage = 3 * spec.MaxResult
	maxTools   = 10_000
)

// Config says how to reach a server: by Command, or else by URL.
type Config struct {
	Command []string
	Env     map[string]string
	Dir     string

	URL        string
	Headers    map[string]string
	HTTPClient *http.Client

	// Secrets maps each value that no error may hold to what stands in for it.
	Secrets map[string]string
}

// Check says what is wrong with the form of c.
func (c Config) Check() error {
	switch {
	case (len(c.Command) > 0) == (c.URL != ""):
		return errors.New("an MCP server needs either a command or a url")
	case c.URL != "" && (len(c.Env) > 0 || c.Dir != ""):
		return errors.New("env and dir are for a server with a command; one with a url takes headers")
	case c.URL == "" && len(c.Headers) > 0:
		return errors.New("headers are for a server with a url; one with a command takes env")
	}
	return nil
}

// A Server is one MCP server, with the tools that it had when it was first reached.
type Server struct {
	config Config
	tools  map[string]*mcp.Tool
	pinned sync.Map // Holds the name of each tool that was given to Require.

	life    context.Context // Ends with Close.
	end     context.CancelFunc
	turn    chan struct{} // Guards link. Unlike with a mutex, a wait for it can end.
	link    *link
	closing sync.WaitGroup
}

// A link is one session and, with a command, the process behind it.
type link struct {
	*mcp.ClientSession
	child  *child
	broken chan struct{}
}

// Connect starts or reaches a server, and lists its tools. ctx bounds only that.
func Connect(ctx context.Context, config Config) (*Server, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	s := &Server{config: config, tools: map[string]*mcp.Tool{}, turn: make(chan struct{}, 1)}
	s.life, s.end = context.WithCancel(context.Background())
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	l, stderr, err := s.open(ctx)
	if err != nil {
		// The process has been sent nothing from any run, so what it wrote needs no label.
		return nil, fmt.Errorf("%w%s", err, s.lastWords(stderr))
	}
	s.link = l
	for tool, err := range l.Tools(ctx, nil) {
		if err == nil && len(s.tools) == maxTools {
			err = fmt.Errorf("it has more than %d", maxTools)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("the server's tools could not be listed: %s", s.explain(err)), s.Close())
		}
		s.tools[tool.Name] = tool
	}
	return s, nil
}

// open makes a new link. If it fails, it also returns the end of the child's standard error.
func (s *Server) open(ctx context.Context) (*link, string, error) {
	l := &link{broken: make(chan struct{})}
	var transport mcp.Transport
	var err error
	if s.config.URL != "" {
		transport, err = httpTransport(s.config)
	} else if l.child, err = startChild(s.config); err == nil {
		transport = &mcp.IOTransport{Reader: l.child.stdout, Writer: l.child.stdin, MaxLineLength: maxMessage}
		// A child that reads nothing would otherwise block the handshake for ever.
		defer context.AfterFunc(ctx, l.child.stop)()
	}
	if err != nil {
		return nil, "", fmt.Errorf("the server could not be started: %s", s.explain(err))
	}
	// The server is offered nothing: no roots, no model and no way to question a person.
	client := mcp.NewClient(&mcp.Implementation{Name: "weir", Version: "1"}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	if l.ClientSession, err = client.Connect(ctx, transport, nil); err != nil {
		if l.child == nil {
			return nil, "", fmt.Errorf("the server could not be reached: %s", s.explain(err))
		}
		l.child.stop()
		return nil, l.child.stderr.String(), fmt.Errorf("the server did not answer in MCP on its standard output (%s): %s", l.child.state, s.explain(err))
	}
	go func() {
		_ = l.Wait() // Each call in flight gets the error.
		close(l.broken)
	}()
	return l, "", nil
}

// session returns a link that works, as far as can be known before a call is sent on it.
func (s *Server) session(ctx context.Context) (*link, error) {
	l, err := s.replace(ctx, nil)
	if err == nil && !l.alive(ctx) {
		return s.replace(ctx, l)
	}
	return l, err
}

func (l *link) alive(ctx context.Context) bool {
	var exited chan struct{}
	if l.child != nil {
		exited = l.child.exited
	}
	select {
	case <-l.broken:
		return false
	case <-exited:
		return false
	default:
	}
	if l.ID() == "" {
		return true
	}
	// Only a request shows that a server over HTTP has forgotten its session.
	err := l.Ping(ctx, nil)
	return err == nil || errors.Is(err, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound})
}

// replace returns the current link, or a new one if there is none or it is dead.
func (s *Server) replace(ctx context.Context, dead *link) (*link, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
	}
	switch {
	case s.life.Err() != nil:
		return nil, errors.New("the MCP server has been closed")
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case s.link != nil && s.link != dead:
		return s.link, nil
	}
	s.drop()
	var err error
	// Standard error is left out: by now the server may know what runs have sent it.
	s.link, _, err = s.open(ctx)
	return s.link, err
}

func (s *Server) drop() {
	l := s.link
	s.link = nil
	if l == nil {
		return
	}
	if l.child != nil {
		l.child.stop() // Before another is started on the same files or port.
	}
	s.closing.Go(func() { _ = l.Close() }) // It waits for calls in flight.
}

// Close ends the calls in flight and the session, and waits for the child to exit.
func (s *Server) Close() error {
	s.end()
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.drop()
	s.closing.Wait()
	return nil
}

func httpTransport(c Config) (mcp.Transport, error) {
	if u, err := url.Parse(c.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("its url must be like https://host/mcp")
	}
	var client http.Client
	if c.HTTPClient != nil {
		client = *c.HTTPClient
	}
	if client.Transport == nil {
		client.Transport = http.DefaultTransport
	}
	client.Transport = withHeaders{client.Transport, c.Headers}
	// A redirect would take the headers and the arguments to another address.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &mcp.StreamableClientTransport{Endpoint: c.URL, HTTPClient: &client, DisableStandaloneSSE: true, MaxEventSize: maxMessage}, nil
}

type withHeaders struct {
	next    http.RoundTripper
	headers map[string]string
}

func (t withHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range t.headers {
		r.Header.Set(name, value)
	}
	response, err := t.next.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxMessage)
	}
	return response, err
}
