// Package a2aapi is A2A 1.0 over the gateway, in the JSON-RPC binding. A context
// is a thread, and a task is a run. It keeps nothing, and decides nothing about access.
package a2aapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/errordetails"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/sse"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security/token"
)

const rpcPath = "/a2a"

// Config is described in package worker/a2a.
type Config struct{ URL, TokenURL string }

// Routes is a [gateway.Protocol].
func (c Config) Routes(g *gateway.Gateway) ([]gateway.Route, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	return []gateway.Route{{
		Method: http.MethodGet, Path: "/.well-known/agent-card.json", Summary: "The graph's A2A agent card.", Public: true,
		Serve: func(w http.ResponseWriter, r *http.Request, _ token.Caller) error { return c.serveCard(w, r, g) },
	}, {
		Method: http.MethodPost, Path: rpcPath, Summary: "A2A 1.0, in JSON-RPC.",
		Serve: func(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
			return (&call{gateway: g, caller: caller}).serve(w, r)
		},
	}}, nil
}

// A call is one request, and its [a2asrv.RequestHandler].
type call struct {
	gateway *gateway.Gateway
	caller  token.Caller
	// params are as they were sent. The SDK's types would round large numbers.
	params json.RawMessage
	// later is set if the request may succeed later, which HTTP's status then says too.
	later atomic.Pointer[problem.Problem]
}

// serve checks what the SDK's transport does not, and then hands the request to it.
func (c *call) serve(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	var request struct {
		JSONRPC string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Method  string          `json:"method"`
		Params  json.RawMessage `json:"params"`
	}
	body := gateway.Body(r)
	version := cmp.Or(r.Header.Get(a2a.SvcParamVersion), r.URL.Query().Get(a2a.SvcParamVersion), "0.3")
	switch err := text.CheckJSON(body); {
	case !utf8.Valid(body):
		return refuse(w, nil, -32700, a2a.ErrParseError, "the body is not UTF-8")
	case err != nil:
		return refuse(w, nil, -32700, a2a.ErrParseError, err.Error())
	case json.Unmarshal(body, &request) != nil:
		return refuse(w, nil, -32600, a2a.ErrInvalidRequest, "the body must be one JSON-RPC request")
	case !strings.HasPrefix(version+".", string(a2a.Version)+"."):
		return refuse(w, request.ID, -32009, a2a.ErrVersionNotSupported, fmt.Sprintf("version %.20q is not served; send the header A2A-Version: 1.0", version))
	}
	if c.params = request.Params; c.params == nil { // JSON-RPC allows that, and the SDK does not.
		request.Params = json.RawMessage("{}")
		body, _ = json.Marshal(request) // It has just been decoded.
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	for uri := range strings.SplitSeq(strings.Join(r.Header.Values(a2a.SvcParamExtensions), ","), ",") {
		if strings.TrimSpace(uri) == wire.LabelsExtension {
			w.Header().Set(a2a.SvcParamExtensions, wire.LabelsExtension)
		}
	}
	r.Header.Add("Accept", "application/json") // So a stream that is refused is never begun.
	a2asrv.NewJSONRPCHandler(c, a2asrv.WithTransportKeepAlive(sse.KeepAlive)).ServeHTTP(&response{ResponseWriter: w, call: c}, r)
	return nil
}

// refuse writes an error as the SDK would.
func refuse(w http.ResponseWriter, id json.RawMessage, code int, kind error, message string) error {
	w.Header().Set("Content-Type", "application/json")
	details := []*errordetails.Typed{errordetails.NewErrorInfo(a2a.ErrorReason(kind), a2a.ProtocolDomain, nil)}
	// A failed write means that the client has gone.
	_ = json.NewEncoder(w).Encode(map[string]any{"jsonrpc": "2.0", "id": id, "error": map[string]any{"code": code, "message": message, "data": details}})
	return nil
}

// translate puts an error of the gateway in A2A's terms.
func (c *call) translate(ctx context.Context, err error) error {
	if _, own := errors.AsType[*a2a.Error](err); own || err == nil {
		return err
	}
	p, kind := c.gateway.Problem(ctx, err), a2a.ErrInvalidParams
	switch p.Status {
	case http.StatusNotFound, http.StatusGone:
		kind = a2a.ErrTaskNotFound
	case http.StatusForbidden:
		kind = a2a.ErrUnauthorized
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		kind = a2a.ErrInternalError
		c.later.Store(p)
	}
	return a2a.NewError(kind, inOwnTerms.Replace(p.Detail))
}

var inOwnTerms = strings.NewReplacer("Idempotency-Key", "messageId", "use a new key", "use a new one", "the "+wire.LabelsHeader+" header", "the metadata of the labels extension")

// A response is what the SDK writes to. It bounds each write, and gives a limit or an outage its HTTP status.
type response struct {
	http.ResponseWriter
	call  *call
	begun bool
}

func (r *response) WriteHeader(status int) {
	if p := r.call.later.Load(); p != nil {
		status = p.Status
		r.Header().Set("Retry-After", fmt.Sprint(math.Ceil(p.RetryAfter.Seconds())))
	}
	r.Header().Set("Cache-Control", "no-store")
	r.begun = true
	r.ResponseWriter.WriteHeader(status)
}

func (r *response) Write(data []byte) (int, error) {
	if !r.begun {
		r.WriteHeader(http.StatusOK)
	}
	_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(time.Now().Add(sse.SendTimeout)) // A writer without deadlines has its server's.
	return r.ResponseWriter.Write(data)
}

func (r *response) Flush() { _ = http.NewResponseController(r.ResponseWriter).Flush() } // The next write reports a reader that has gone.
