package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/singleflight"

	"github.com/weir/weir/internal/adapter/oauth"
	"github.com/weir/weir/internal/engine/spec"
)

const (
	// startTimeout leaves time for a launcher such as npx to download the server.
	startTimeout = 2 * time.Minute
	// slowStart is how often Weir says which server it is waiting for.
	slowStart = 5 * time.Second

	// A session of handshakeProtocol begins with initialize, and one of statelessProtocol with server/discover.
	handshakeProtocol = "2025-11-25"
	statelessProtocol = "2026-07-28"
)

var errClosed = errors.New("the MCP server has been closed")

// An instance keeps one server running, or one session open: everybody's, or one owner's.
type instance struct {
	config *Config
	tokens *oauth.Tokens

	life context.Context // Ends with close.
	end  context.CancelFunc

	link      atomic.Pointer[link]
	replacing singleflight.Group
	mu        sync.Mutex // Is held while link is being changed.
	closing   sync.WaitGroup
}

func newInstance(config *Config, tokens *oauth.Tokens) *instance {
	i := &instance{config: config, tokens: tokens}
	i.life, i.end = context.WithCancel(context.Background())
	return i
}

// session returns a link that works. A start that outlasts ctx goes on, for the next call.
func (i *instance) session(ctx context.Context) (*link, error) {
	l := i.link.Load()
	if l != nil {
		if alive, err := l.alive(ctx); alive || err != nil {
			return l, err
		}
	}
	select {
	case r := <-i.replacing.DoChan("", func() (any, error) { return i.replace(l) }):
		l, _ = r.Val.(*link)
		return l, r.Err
	case <-ctx.Done():
		return nil, errors.New("the server is still starting")
	}
}

func (i *instance) replace(dead *link) (*link, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.life.Err() != nil {
		return nil, errClosed
	}
	if l := i.link.Load(); l != nil && l != dead {
		return l, nil
	}
	if dead != nil && dead.child != nil {
		logger().Warn("an MCP server has exited or stopped answering, and is being started again", "server", i.config.Name)
	}
	i.drop()
	// What the child wrote is left out: by now it may know what runs have sent it.
	l, _, err := i.open(i.life)
	return l, err
}

// open makes a new link. If it fails, it also returns the end of what the child wrote.
func (i *instance) open(ctx context.Context) (l *link, wrote string, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	go func() {
		for began := time.Now(); ; {
			select {
			case <-time.After(max(slowStart, time.Since(began))):
				logger().Warn("waiting for an MCP server to start", "server", i.config.Name, "waited", time.Since(began).Round(time.Second), "limit", startTimeout)
			case <-ctx.Done():
				return
			}
		}
	}()
	if i.config.URL != "" {
		l, err = i.reach(ctx)
	} else {
		l, wrote, err = i.start(ctx, handshakeProtocol)
	}
	if err != nil {
		return nil, wrote, err
	}
	go func() {
		_ = l.Wait() // Each call in flight gets the error.
		l.broken.Store(true)
	}()
	i.link.Store(l)
	return l, "", nil
}

func connect(ctx context.Context, transport mcp.Transport, protocol string) (*link, error) {
	// The server is offered nothing: no roots, no model and no way to question a person.
	client := mcp.NewClient(&mcp.Implementation{Name: "weir", Version: "1"}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	session, err := client.Connect(ctx, &tap{transport: transport}, &mcp.ClientSessionOptions{ProtocolVersion: protocol})
	return &link{ClientSession: session}, err
}

func (i *instance) reach(ctx context.Context) (*link, error) {
	r, transport, err := newRemote(i.config, i.tokens)
	if err != nil {
		return nil, err
	}
	l, err := connect(ctx, transport, statelessProtocol) // The SDK goes on to the handshake if that is refused.
	if refused, ok := errors.AsType[*spec.NotAttemptedError](err); ok {
		return nil, refused
	} else if status := int(r.misplaced.Load()); err != nil && status != 0 {
		return nil, fmt.Errorf("the url answered HTTP %d %s, and not in MCP: give the server's streamable HTTP endpoint, which often ends in /mcp. "+
			"Weir follows no redirect, and does not use the older SSE transport", status, http.StatusText(status))
	} else if err != nil {
		return nil, fmt.Errorf("the server could not be reached: %s", i.explain(err))
	}
	r.version.Store(&l.InitializeResult().ProtocolVersion)
	return l, nil
}

// start begins with the handshake, since many servers exit, or stay silent, on any
// other first request. One that knows only the newer protocol answers with an error.
func (i *instance) start(ctx context.Context, protocol string) (*link, string, error) {
	out := &output{config: i.config}
	c, err := startChild(i.config, out)
	if err != nil {
		return nil, "", fmt.Errorf("the server could not be started: %s", i.explain(err))
	}
	stop := context.AfterFunc(ctx, c.stop)
	l, err := connect(ctx, newStdio(c, out.stray), protocol)
	if stop(); err == nil {
		l.child = c
		return l, "", nil
	}
	c.stop()
	if refused, ok := errors.AsType[*jsonrpc.Error](err); ok && protocol == handshakeProtocol && neverBegan(refused) {
		return i.start(ctx, statelessProtocol)
	}
	return nil, out.String(), fmt.Errorf("the server did not answer in MCP on its standard output (%s): %s", c.state, i.explain(err))
}

func (i *instance) drop() {
	l := i.link.Swap(nil)
	if l == nil {
		return
	}
	if l.child != nil {
		l.child.stop() // Before another is started on the same files or port.
	}
	i.closing.Go(func() { _ = l.Close() }) // It waits for calls in flight.
}

// close ends the calls in flight and the session, and waits for the child to exit.
func (i *instance) close() {
	i.end()
	i.mu.Lock()
	defer i.mu.Unlock()
	i.drop()
	i.closing.Wait()
}
