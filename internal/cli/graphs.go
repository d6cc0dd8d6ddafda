package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/graph/yamlgraph"
	"github.com/weir/weir/internal/demo/shipped"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/starter"
)

// addFiles adds the -f flag.
func addFiles(cmd *cobra.Command, files *[]string) {
	cmd.Flags().StringArrayVarP(files, "file", "f", nil, "a graph's YAML `FILE`; repeat it for more")
	_ = cmd.MarkFlagFilename("file", "yaml", "yml")
}

// load reads graphs from files. The caller closes them with [closeAll].
func load(ctx context.Context, files []string, options ...yamlgraph.Option) ([]graph.Any, error) {
	var graphs []graph.Any
	for _, file := range files {
		g, err := yamlgraph.Load(ctx, file, options...)
		if err != nil {
			closeAll(graphs)
			return nil, usageError{err}
		}
		if graphs = append(graphs, g); named(graphs, g.Name()) != graph.Any(g) {
			closeAll(graphs)
			return nil, usagef("%s: another file has a graph called %s too; rename one", file, g.Name())
		}
	}
	return graphs, nil
}

func closeAll(graphs []graph.Any) {
	for _, g := range graphs {
		_ = g.Close() // An MCP server's complaints as it ends change nothing.
	}
}

func named(graphs []graph.Any, name string) graph.Any {
	if i := slices.IndexFunc(graphs, func(g graph.Any) bool { return g.Name() == name }); i >= 0 {
		return graphs[i]
	}
	return nil
}

// declared returns a graph's declarations, and starts nothing. It looks among
// the loaded graphs, the shipped ones, and those that any worker has hosted.
// With no name, it is the one loaded graph.
func declared(ctx context.Context, name string, loaded []graph.Any) (graph.Any, error) {
	if name == "" && len(loaded) == 1 {
		return loaded[0], nil
	} else if g := named(loaded, name); g != nil {
		return g, nil
	} else if slices.Contains(shipped.Names(), name) && !replaced(ctx, name) {
		return shipped.Graph(name, shipped.Config{})
	} else if strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".yml") {
		return nil, usagef("%s looks like a file: write %s", name, shell("-f", name))
	}

	c, err := starter.Dial(ctx)
	if err == nil {
		defer c.Close()
		if g, err := c.Graph(ctx, name); !errors.Is(err, starter.ErrNotFound) {
			return g, err
		}
	} else if !errors.Is(err, starter.ErrNotRunning) {
		return nil, err
	}
	known := graphNames(ctx, c)
	for _, g := range loaded {
		known = append(known, g.Name())
	}
	slices.Sort(known)
	if known = slices.Compact(known); name == "" {
		return nil, usagef("GRAPH is missing: name one of %s", orDash(known...))
	}
	return nil, usagef("unknown graph %q: there are %s. Give your own with -f FILE, or start its worker first", name, orDash(known...))
}

// replaced reports whether it is known that a user's graph has taken a shipped one's name.
func replaced(ctx context.Context, name string) bool {
	if !shipped.Yields(name) {
		return false
	}
	c, err := starter.Dial(ctx)
	if err != nil {
		return false
	}
	defer c.Close()
	taken, _ := shipped.Replaced(ctx, store.Of(c), name) // What needs the store will report its error.
	return taken
}

// graphNames returns the shipped graphs and those in the store of c, which may be nil.
func graphNames(ctx context.Context, c *starter.Client) []string {
	names := shipped.Names()
	if c != nil {
		hosted, _ := store.Of(c).Graphs(ctx) // They are only suggestions.
		names = append(names, hosted...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
