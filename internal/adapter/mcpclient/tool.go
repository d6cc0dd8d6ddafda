package mcpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"reflect"
	"slices"
	"strings"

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
	tool := s.tools[name]
	if tool == nil {
		return fmt.Errorf("the MCP server has no tool %q; %s", name, text.Visible(spec.Suggest(name, slices.Sorted(maps.Keys(s.tools)))))
	}
	input, err := parseSchema(closed(tool.InputSchema))
	if err != nil {
		return fmt.Errorf("the MCP server's schema for %q cannot be used: %s", name, s.explain(err))
	}
	t.Description, t.Input, t.Output = tool.Description, input, nil
	if tool.OutputSchema != nil {
		t.Output, _ = parseSchema(tool.OutputSchema) // Without it, only paths go unchecked.
	}
	t.Run = func(ctx context.Context, args json.RawMessage) (json.RawMessage, error) {
		return s.call(ctx, tool, args)
	}
	return nil
}

func parseSchema(schema any) (*spec.Schema, error) {
	if object, ok := schema.(map[string]any); ok {
		// The validator knows each draft by one spelling, and servers use several.
		object = maps.Clone(object)
		draft, _ := object["$schema"].(string)
		delete(object, "$schema")
		if strings.Contains(draft, "draft-0") {
			object["$schema"] = "http://json-schema.org/draft-07/schema#"
		}
		schema = object
	}
	data, err := json.Marshal(schema)
	if err != nil {
		return nil, err
	}
	return spec.ParseSchema(data)
}

// closed refuses arguments that a schema does not mention, since no check and
// no approver would expect them.
func closed(schema any) any {
	object, ok := schema.(map[string]any)
	opens := func(keyword string) bool { return object[keyword] != nil }
	if !ok || slices.ContainsFunc([]string{"additionalProperties", "$ref", "allOf", "anyOf", "oneOf", "if"}, opens) {
		return schema
	}
	object = maps.Clone(object)
	object["additionalProperties"] = false
	return object
}

func (s *Server) call(ctx context.Context, tool *mcp.Tool, args json.RawMessage) (json.RawMessage, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	l, err := s.session(ctx)
	if err != nil {
		return nil, fmt.Errorf("the call was not sent: %w", err)
	}
	if err := s.checkPin(ctx, l, tool.Name); err != nil {
		return nil, err
	}
	inv := spec.InvocationOf(ctx)
	result, err := l.send(ctx, &mcp.CallToolParams{Name: tool.Name, Arguments: args, Meta: mcp.Meta{keyMeta: inv.ID}})
	if err != nil {
		return nil, s.classify(err)
	}

	if hints := tool.Annotations; hints != nil && hints.OpenWorldHint != nil && *hints.OpenWorldHint {
		inv.Mark(spec.Mark{Label: security.NewLabel(security.Untrusted, security.Public)})
	}
	if label, ok := labelIn(result.Meta); ok {
		inv.ReportLabel(label)
	}
	said := readContent(inv, result.Content)
	switch {
	case result.IsError:
		return nil, &spec.PermanentError{Err: errors.New(cmp.Or(s.redact(said), "the MCP server reported an error, and gave no reason"))}
	case result.NeedsInput():
		return nil, &spec.PermanentError{Err: errors.New("the MCP server asked for more input, which Weir does not give")}
	case result.StructuredContent == nil:
		return json.Marshal(said)
	}
	// The SDK rounds large integers. The copy that servers put in the text has them whole.
	var mirrored any
	if json.Unmarshal([]byte(said), &mirrored) == nil && reflect.DeepEqual(mirrored, result.StructuredContent) && text.CheckJSON([]byte(said)) == nil {
		return json.Marshal(json.RawMessage(said))
	}
	return json.Marshal(result.StructuredContent)
}

// send returns when ctx ends, which the SDK does not while it is writing to a
// child that has stopped reading.
func (l *link) send(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	var result *mcp.CallToolResult
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = l.CallTool(ctx, params)
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// classify sorts the error of a call that may have been sent.
func (s *Server) classify(err error) error {
	is := func(code int64) bool { return errors.Is(err, &jsonrpc.Error{Code: code}) }
	// The SDK gives this code to the failures of its own transport.
	const transportFailed = -32005
	answer, answered := errors.AsType[*jsonrpc.Error](err)
	op, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case is(transportFailed) && isNetwork && op.Op == "dial":
		return fmt.Errorf("the call was not sent: the server could not be reached: %s", s.explain(err))
	case is(jsonrpc.CodeInvalidParams) || is(jsonrpc.CodeMethodNotFound):
		return &spec.PermanentError{Err: errors.New(s.redact(answer.Message))}
	case answered && !is(transportFailed):
		return errors.New(s.redact(answer.Message))
	}
	return &spec.UnknownOutcomeError{Err: fmt.Errorf("the MCP server gave no answer: %s", s.explain(err))}
}

// readContent returns the text of a result, and raises it by the labels on its blocks.
func readContent(inv *spec.Invocation, blocks []mcp.Content) string {
	var parts []string
	add := func(part string, metas ...mcp.Meta) {
		parts = append(parts, part)
		for _, meta := range metas {
			if label, ok := labelIn(meta); ok {
				inv.Mark(spec.Mark{Label: label})
			}
		}
	}
	const omitted = "(content that is not text was left out)"
	for _, block := range blocks {
		switch b := block.(type) {
		case *mcp.TextContent:
			add(b.Text, b.Meta)
		case *mcp.ResourceLink:
			add(b.URI, b.Meta)
		case *mcp.ImageContent:
			add(omitted, b.Meta)
		case *mcp.AudioContent:
			add(omitted, b.Meta)
		case *mcp.EmbeddedResource:
			if b.Resource != nil && b.Resource.Blob == nil {
				add(b.Resource.Text, b.Meta, b.Resource.Meta)
			} else {
				add(omitted, b.Meta)
			}
		}
	}
	return strings.Join(parts, "\n")
}

// labelIn returns the label in meta, if there is one. One that cannot be read is the highest.
func labelIn(meta mcp.Meta) (security.Label, bool) {
	sent, ok := meta[labelMeta]
	if !ok {
		return security.Label{}, false
	}
	var label security.Label
	if data, err := json.Marshal(sent); err != nil || label.UnmarshalJSON(data) != nil {
		label = security.NewLabel(security.Untrusted, security.UserIdentity)
	}
	return label, true
}
