package mcpclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/weir/weir/internal/engine/spec"
)

// probeTimeout is how long a child that has left a request unanswered has to answer a ping.
const probeTimeout = 5 * time.Second

// A link is one session and, with a command, the process behind it.
type link struct {
	*mcp.ClientSession
	child  *child
	broken atomic.Bool

	inFlight atomic.Int32
	probe    atomic.Pointer[probe]
}

// A probe is an unanswered ping to a child that may have stopped reading.
type probe struct {
	since time.Time
	over  chan struct{}
}

// request makes one request that a caller waits for.
func (l *link) request(ctx context.Context, x *exchange, request func(context.Context) error) (json.RawMessage, error) {
	l.inFlight.Add(1)
	defer l.inFlight.Add(-1)
	result, err := x.do(ctx, request)
	if l.child == nil || x.answer.Load() != nil {
		return result, err
	}
	if p := (&probe{time.Now(), make(chan struct{})}); l.probe.CompareAndSwap(nil, p) {
		go func() { // It ends with any answer, or with the link.
			if l.ping(context.WithoutCancel(ctx)) != nil {
				l.broken.Store(true) // The session's Wait returns later, maybe after the next call has begun.
			}
			l.probe.Store(nil)
			close(p.over)
		}()
	}
	return result, err
}

// ping returns nil if the server answers at all, since not every server knows the method.
func (l *link) ping(ctx context.Context) error {
	x := new(exchange)
	_, err := x.do(ctx, func(ctx context.Context) error { return l.Ping(ctx, nil) })
	if a := x.answer.Load(); a != nil && (l.child != nil || a.err == nil || neverBegan(a.err) && a.err.Code != jsonrpc.CodeInvalidRequest) {
		return nil
	}
	return err
}

// alive reports whether the link works, as far as can be known before a call is sent on it.
func (l *link) alive(ctx context.Context) (bool, error) {
	// A child is given up only once nobody waits for it, since it may be busy with another call.
	for p := l.probe.Load(); p != nil; p = l.probe.Load() {
		if time.Since(p.since) > probeTimeout && l.inFlight.Load() == 0 {
			return false, nil
		}
		select {
		case <-p.over:
		case <-time.After(probeTimeout / 50):
		case <-ctx.Done():
			return false, errors.New("the server has stopped answering")
		}
	}
	if l.broken.Load() {
		return false, nil
	}
	var exited chan struct{}
	if l.child != nil {
		exited = l.child.exited
	}
	select {
	case <-exited:
		return false, nil
	default:
	}
	if l.ID() == "" {
		return true, nil
	}
	// Only a request shows that a server over HTTP has forgotten its session.
	err := l.ping(ctx)
	if refused, ok := errors.AsType[*spec.NotAttemptedError](err); ok {
		return false, refused
	}
	return err == nil, ctx.Err()
}

// list returns the server's tools by name. The numbers in their schemas keep their digits.
func (l *link) list(ctx context.Context) (map[string]*mcp.Tool, error) {
	tools := map[string]*mcp.Tool{}
	cursor := ""
	for range maxTools {
		data, err := l.request(ctx, new(exchange), func(ctx context.Context) error {
			_, err := l.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
			return err
		})
		if err != nil {
			return nil, err
		}
		var page struct {
			Tools      []*mcp.Tool
			NextCursor string
		}
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&page); err != nil && page.Tools == nil { // One field of the wrong type costs only that field.
			return nil, err
		}
		for _, tool := range page.Tools {
			if tool != nil && tool.Name != "" {
				tools[tool.Name] = tool
			}
		}
		if len(tools) > maxTools {
			break
		}
		if page.NextCursor == "" || page.NextCursor == cursor {
			return tools, nil
		}
		cursor = page.NextCursor
	}
	return nil, fmt.Errorf("it has more than %d", maxTools)
}
