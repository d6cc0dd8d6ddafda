// Package yamlgraph reads a graph from a YAML file.
//
// Call [Load], and host the result as you would a graph written in Go. Its tools
// are those of MCP servers, other graphs and A2A agents; its conditions and checks are CEL.
// [Init] writes a first file, and [Lock] pins the tools that it declares.
// The format is described in docs/yaml.md, and for editors in graph.schema.json.
//
// A file names programs to start and variables to read. Load only one that you
// would run as a script, or else load it [Offline].
package yamlgraph

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/mcpclient"
	"github.com/weir/weir/internal/adapter/mcplock"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/internal/yamlfile"
)

// An Option changes how [Load] reads a file.
type Option func(*environment)

// Offline makes [Load] start no server and read no environment variable. The
// graph can be checked, drawn and started elsewhere, but its MCP tools refuse to
// run. They have the arguments that the lock file gives them or, without one,
// whatever arguments the file names.
func Offline() Option { return func(e *environment) { e.offline = true } }

// Load reads the graph in the file at path, and starts or reaches the MCP
// servers that its tools name. If [Lock] has pinned those tools, it refuses any
// that has changed. ctx bounds only the loading: close the graph to stop the
// servers. An error lists the problems, each as "file:line: what is wrong".
func Load(ctx context.Context, path string, options ...Option) (*graph.Graph[json.RawMessage, json.RawMessage], error) {
	env := &environment{}
	for _, o := range options {
		o(env)
	}
	l, err := read(path, env)
	if err == nil {
		err = l.readLock()
	}
	if err != nil {
		return nil, err
	}
	return l.load(ctx)
}

// A loader is a decoded file on its way to becoming a graph.
type loader struct {
	*yamlfile.Report
	file   *file
	env    *environment
	digest string
	// lock is nil if there is no lock file.
	lock mcplock.Lock
	// used collects the servers' tools that the graph declares, unless it is nil.
	used mcplock.Lock
}

func read(path string, env *environment) (*loader, error) {
	data, err := text.ReadFile(path, yamlfile.MaxSize)
	if err != nil {
		return nil, err
	}
	return decode(path, string(data), env)
}

// decode fails only if nothing can be made of source. The loader holds any lesser problems.
func decode(path, source string, env *environment) (*loader, error) {
	f := &file{Security: settings(spec.New("").Security)}
	env.secrets = map[string]string{}
	r, err := yamlfile.Read(path, source, env.format(), f)
	if err != nil {
		return nil, err
	}
	return &loader{Report: r, file: f, env: env, digest: digest(source)}, nil
}

// digest stands for all that a file says, whatever its line endings.
func digest(source string) string {
	return wire.Digest(strings.TrimSpace(strings.ReplaceAll(source, "\r\n", "\n")))
}

func (l *loader) load(ctx context.Context) (*graph.Graph[json.RawMessage, json.RawMessage], error) {
	// Nothing is started for a file with a fault that shows without it.
	configs := map[string]mcpclient.Config{}
	for name := range l.file.MCP {
		if config := l.configure(name); l.needs(name) {
			configs[name] = config
		}
	}
	built := l.build(nil)
	if len(l.Problems()) == 0 && !l.env.offline {
		built = l.connect(ctx, configs)
	}
	g := new(graph.Graph[json.RawMessage, json.RawMessage])
	built.FileDigest = l.digest
	spec.Put(g, built)
	if err := l.Err(); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// needs reports whether some tool is the named server's.
func (l *loader) needs(server string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(l.file.Tools)), func(t tool) bool { return t.MCP == server })
}

// connect builds the graph with its servers' own tools. The graph holds the
// servers that were started, also if there were problems.
func (l *loader) connect(ctx context.Context, configs map[string]mcpclient.Config) *spec.Graph {
	servers := map[string]*mcpclient.Server{}
	for _, name := range sorted(configs) {
		if s, err := mcpclient.Connect(ctx, configs[name]); err != nil {
			l.At(join("mcp", name), "%v", err)
		} else {
			servers[name] = s
		}
	}
	g := l.build(servers)
	for _, s := range servers {
		g.Closers = append(g.Closers, s)
	}
	return g
}
