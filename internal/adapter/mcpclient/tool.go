package mcpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// The keys that Weir writes and reads in _meta.
const (
	keyMeta   = "weir/idempotency-key"
	labelMeta = "ifc"
)

// Describe gives t the description, schemas and code of the server's tool with
// the given name. It declares nothing else: that is for the graph.
func (s *Server) Describe(t *spec.Tool, name string) error {
	tool, err := s.tool(name)
	if err != nil {
		return err
	}
	describe(t, tool)
	s.config.PerOwner.Declare(t)
	t.Run = func(ctx context.Context, args json.RawMessage) (json.RawMessage, error) {
		return s.call(ctx, tool, args, t)
	}
	return nil
}

func (s *Server) tool(name string) (*mcp.Tool, error) {
	if s.tools[name] == nil {
		return nil, fmt.Errorf("the MCP server has no tool %q; %s", name, text.Visible(spec.Suggest(name, s.Names())))
	}
	return s.tools[name], nil
}

func describe(t *spec.Tool, tool *mcp.Tool) {
	t.Description, t.Input, t.Output = tool.Description, spec.ServerArguments(marshal(tool.InputSchema)), nil
	if tool.OutputSchema != nil {
		t.Output = spec.ServerResult(marshal(tool.OutputSchema), textField, imagesField, valueField)
	}
}

func (s *Server) call(ctx context.Context, tool *mcp.Tool, args json.RawMessage, declared *spec.Tool) (json.RawMessage, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	early, stop := beforeDeadline(ctx)
	defer stop()
	i, release, err := s.instance(early)
	if err != nil {
		return nil, notSent(err)
	}
	defer release()
	defer context.AfterFunc(i.life, cancel)()
	l, err := i.session(early)
	if err != nil {
		return nil, notSent(err)
	}
	if err := s.checkPin(early, l, tool.Name); err != nil {
		return nil, err
	}
	inv := spec.InvocationOf(ctx)
	x := &exchange{header: argumentHeaders(http.Header{}, tool.InputSchema, security.NewValue(args, security.Taint{}))}
	data, err := l.request(ctx, x, func(ctx context.Context) error {
		_, err := l.CallTool(ctx, &mcp.CallToolParams{Name: tool.Name, Arguments: args, Meta: mcp.Meta{keyMeta: inv.ID}})
		return err
	})
	if err != nil {
		return nil, i.classify(x, err)
	}

	var r result
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, &spec.UnknownOutcomeError{Err: errors.New("the MCP server's answer is not the result of a tool")}
	}
	texts, images, labels := r.read()
	if hintsOf(tool).OpenWorld {
		labels = append(labels, security.NewLabel(security.Untrusted, security.Public))
	}
	for _, label := range labels {
		inv.Mark(spec.Mark{Label: label})
	}
	if label, ok := r.Meta.label(); ok {
		inv.ReportLabel(label)
	}
	switch {
	case r.IsError:
		return nil, &spec.PermanentError{Err: errors.New(i.redact(cmp.Or(strings.Join(texts, "\n"), string(r.StructuredContent), "the MCP server reported an error, and gave no reason")))}
	case r.ResultType == "input_required":
		return nil, &spec.PermanentError{Err: errors.New("the MCP server asked for more input, which Weir does not give")}
	}
	data, added := shape(r.StructuredContent, texts, images)
	for _, field := range added { // It may repeat any part that the graph labels higher.
		for _, m := range declared.Marks {
			inv.Mark(spec.Mark{Path: security.Path{field}, Label: m.Label, Hidden: m.Hidden})
		}
		if slices.ContainsFunc(declared.Readers, func(r spec.ReaderRule) bool { return len(r.Path) > 0 }) {
			inv.Mark(spec.Mark{Path: security.Path{field}, Label: security.Label{}.WithReaders(security.Nobody())})
		}
	}
	return data, nil
}

// beforeDeadline returns a context for the waits before a call is sent. It ends a
// little before ctx, since a tool that runs into its timeout may have had its effect.
func beforeDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline.Add(-min(time.Until(deadline)/4, 2*time.Second)))
}

func notSent(err error) error { return fmt.Errorf("the call was not sent: %w", err) }

// classify sorts the error of a call by what is known of its effect.
func (i *instance) classify(x *exchange, err error) error {
	a := x.answer.Load()
	refused, isRefusal := errors.AsType[*spec.NotAttemptedError](err)
	switch {
	case a != nil && neverBegan(a.err):
		return &spec.PermanentError{Err: errors.New(i.redact(a.err.Message))}
	case a != nil:
		return &spec.UnknownOutcomeError{Err: fmt.Errorf("the MCP server answered with the error %d: %s", a.err.Code, i.redact(a.err.Message))}
	case x.sent.Load():
		return &spec.UnknownOutcomeError{Err: fmt.Errorf("the MCP server gave no answer: %s", i.explain(err))}
	case isRefusal:
		return refused
	}
	return notSent(fmt.Errorf("the server could not be reached, or turned the request away: %s", i.explain(err)))
}

// badOutput matches the message with which the TypeScript SDK uses the code for bad arguments after a tool has run.
var badOutput = regexp.MustCompile(`(?i)output validation|output ?schema|structured ?content|invalid tools/call result`)

// neverBegan reports whether an error means that the server refused a request before it acted on it.
func neverBegan(err *jsonrpc.Error) bool {
	switch err.Code {
	case jsonrpc.CodeInvalidParams:
		return !badOutput.MatchString(err.Message)
	case jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound,
		mcp.CodeHeaderMismatch, mcp.CodeMissingRequiredClientCapabilities, mcp.CodeUnsupportedProtocolVersion:
		return true
	}
	return false
}
