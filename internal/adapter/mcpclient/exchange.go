package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// An exchange is what became of one request. The SDK tells too little of that:
// it rounds large numbers, refuses a whole result for one block that it does not
// know, and gives its own failures the same form as a server's errors.
type exchange struct {
	// header has the HTTP headers that repeat some of a call's arguments.
	header http.Header

	// sent says that the server may have got the request.
	sent   atomic.Bool
	answer atomic.Pointer[answer]
}

// An answer is a result, as the server wrote it, or a JSON-RPC error.
type answer struct {
	result json.RawMessage
	err    *jsonrpc.Error
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// do has the SDK make one request, and returns the server's result, or else its
// *jsonrpc.Error, or else the SDK's reason for having neither.
func (x *exchange) do(ctx context.Context, request func(context.Context) error) (json.RawMessage, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := request(context.WithValue(ctx, exchangeKey{}, x))
	switch a := x.answer.Load(); {
	case a == nil && err == nil:
		return nil, errors.New("the request was not made")
	case a == nil:
		return nil, err
	case a.err != nil:
		return nil, a.err
	default:
		return a.result, nil
	}
}

// A tap is a transport that gives each answer to the exchange that waits for it.
type tap struct {
	transport mcp.Transport
	mcp.Connection
	waiting sync.Map // From a request's id to its *exchange.
}

func (t *tap) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	t.Connection, err = t.transport.Connect(ctx)
	return t, err
}

func (t *tap) Write(ctx context.Context, message jsonrpc.Message) error {
	request, _ := message.(*jsonrpc.Request)
	switch x := exchangeOf(ctx); {
	case x == nil:
	case request != nil && request.IsCall():
		t.waiting.Store(request.ID, x)
		context.AfterFunc(ctx, func() { t.waiting.Delete(request.ID) })
	default: // A notice that the request is cancelled is no part of it.
		ctx = context.WithValue(ctx, exchangeKey{}, (*exchange)(nil))
	}
	return t.Connection.Write(ctx, message)
}

func (t *tap) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := t.Connection.Read(ctx)
	response, ok := message.(*jsonrpc.Response)
	if err != nil || !ok {
		return message, err
	}
	waiter, ok := t.waiting.LoadAndDelete(response.ID)
	if refused, isAnswer := errors.AsType[*jsonrpc.Error](response.Error); ok && (isAnswer || response.Error == nil) {
		waiter.(*exchange).answer.Store(&answer{response.Result, refused})
		return &jsonrpc.Response{ID: response.ID, Result: json.RawMessage("{}")}, nil // So the SDK has nothing to decode, or to cache.
	}
	return message, nil
}
