package mcpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/weir/weir/internal/adapter/mcplock"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
)

// minPinnedSecret is the length from which a variable's value is kept out of a
// lock file. A shorter one, such as "string", may be a word that belongs there.
const minPinnedSecret = 12

// Names returns the names of the server's tools, sorted.
func (s *Server) Names() []string { return slices.Sorted(maps.Keys(s.tools)) }

// Hints are what a server claims of a tool.
type Hints struct{ ReadOnly, OpenWorld bool }

// Hints returns what the server claims of one of its [Server.Names].
func (s *Server) Hints(name string) Hints { return hintsOf(s.tools[name]) }

func hintsOf(tool *mcp.Tool) Hints {
	a := cmp.Or(tool.Annotations, &mcp.ToolAnnotations{})
	return Hints{a.ReadOnlyHint, a.OpenWorldHint != nil && *a.OpenWorldHint}
}

// Pin returns all that [Server.Describe] takes from the server's tool with the given name.
func (s *Server) Pin(name string) (mcplock.Pin, error) {
	tool, err := s.tool(name)
	if err != nil {
		return mcplock.Pin{}, err
	}
	return s.pinOf(tool), nil
}

func (s *Server) pinOf(tool *mcp.Tool) mcplock.Pin {
	pin := mcplock.Pin{Description: tool.Description, OpenWorld: hintsOf(tool).OpenWorld}
	pin.InputSchema, _ = json.Marshal(tool.InputSchema) // Both came from JSON.
	if tool.OutputSchema != nil {
		pin.OutputSchema, _ = json.Marshal(tool.OutputSchema)
	}
	longestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) }
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(s.config.Secrets), longestFirst) {
		if len(secret) >= minPinnedSecret {
			pairs = append(pairs, secret, s.config.Secrets[secret])
		}
	}
	return pin.Rewrite(strings.NewReplacer(pairs...).Replace)
}

// Require refuses a tool that differs from pin, with an error that shows the
// difference and so is not for a model. From then on, each call of the tool is
// refused unless the server still lists it as it was.
func (s *Server) Require(name string, pin mcplock.Pin) error {
	now, err := s.Pin(name)
	if err != nil {
		return err
	}
	if lines := mcplock.Diff(pin, now); lines != nil {
		return fmt.Errorf("the MCP server has changed %q since it was pinned:\n%s", name, strings.Join(lines, "\n"))
	}
	s.pinned.Store(name, true)
	return nil
}

// checkPin asks the server for its tools again, if the one about to be called is
// pinned. That finds a change whether or not the server has restarted or
// announced it. A model may read the error, so it has none of the server's words.
func (s *Server) checkPin(ctx context.Context, l *link, name string) error {
	if _, pinned := s.pinned.Load(name); !pinned {
		return nil
	}
	tools, err := l.list(ctx)
	if refused, ok := errors.AsType[*spec.NotAttemptedError](err); ok {
		return refused
	} else if err != nil {
		return errors.New("the call was not sent: the tool is pinned, and the MCP server did not list its tools")
	}
	if now := tools[name]; now == nil || mcplock.Diff(s.pinOf(s.tools[name]), s.pinOf(now)) != nil {
		return &spec.PermanentError{Err: errors.New("the call was not sent: the MCP server has changed this tool since it was pinned; load the graph again to see the difference")}
	}
	return nil
}

// DescribePinned is like [Server.Describe], but needs no server, and gives t no code.
func DescribePinned(t *spec.Tool, pin mcplock.Pin) {
	tool := &mcp.Tool{Description: pin.Description}
	_ = text.UnmarshalExact(pin.InputSchema, &tool.InputSchema) // A schema that is absent stays nil.
	_ = text.UnmarshalExact(pin.OutputSchema, &tool.OutputSchema)
	describe(t, tool)
}
