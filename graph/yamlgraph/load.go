// Package yamlgraph reads a graph from a YAML file.
package yamlgraph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/weir/weir/graph"
)

// An Option changes how [Load] reads a file.
type Option func(*loader)

type loader struct{ offline bool }

// Offline makes [Load] start no server and read no environment variable. The
// graph can be checked, drawn and started elsewhere, but its tools refuse to run.
func Offline() Option { return func(l *loader) { l.offline = true } }

// Load reads the graph in the file at path. Close the graph to stop its MCP servers.
func Load(ctx context.Context, path string, options ...Option) (*graph.Graph[json.RawMessage, json.RawMessage], error) {
	return nil, fmt.Errorf("%s: %w", path, errors.ErrUnsupported)
}
