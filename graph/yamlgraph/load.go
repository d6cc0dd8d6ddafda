// Package yamlgraph reads a graph from a YAML file.
//
// Call [Load], and host the result as you would a graph written in Go. Its tools
// are those of MCP servers and other graphs; its conditions and checks are CEL.
// The format is described in docs/yaml.md, and for editors in graph.schema.json.
//
// A file names programs to start and variables to read. Load only one that you
// would run as a script, or else load it [Offline].
package yamlgraph

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/mcpclient"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
)

// An Option changes how [Load] reads a file.
type Option func(*environment)

// Offline makes [Load] start no server and read no environment variable. The
// graph can be checked, drawn and started elsewhere, but its MCP tools refuse to
// run, and are taken to have whatever arguments the file names.
func Offline() Option { return func(e *environment) { e.offline = true } }

// Load reads the graph in the file at path, and starts or reaches the MCP
// servers that its tools name. ctx bounds only the loading: close the graph to
// stop them. An error lists the problems, each as "file:line: what is wrong".
func Load(ctx context.Context, path string, options ...Option) (*graph.Graph[json.RawMessage, json.RawMessage], error) {
	env := &environment{secrets: map[string]string{}}
	for _, o := range options {
		o(env)
	}
	data, err := text.ReadFile(path, maxFile)
	if err != nil {
		return nil, err
	}
	r := &report{file: path, index: map[string]int{}}
	document := parse(r, string(data))
	if document == nil {
		return nil, r.err()
	}
	f := &file{Security: settings(spec.New("").Security)}
	(&decoder{r, env}).decode(document, reflect.ValueOf(f).Elem(), "")
	if len(r.places) == 0 {
		return nil, r.err()
	}

	// Nothing is started for a file with a fault that shows without it.
	configs := configure(r, f, env)
	built := build(r, f, nil)
	if len(r.problems) == 0 && !env.offline {
		built = connect(ctx, r, f, configs)
	}
	g := new(graph.Graph[json.RawMessage, json.RawMessage])
	spec.Put(g, built)
	if err := r.err(); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// configure returns the settings of the servers that some tool needs.
func configure(r *report, f *file, env *environment) map[string]mcpclient.Config {
	configs := map[string]mcpclient.Config{}
	var needed []string
	for _, t := range f.Tools {
		needed = append(needed, t.MCP)
	}
	for name, s := range f.MCP {
		c := mcpclient.Config{Env: reveal(s.Env), Dir: string(s.Dir), URL: string(s.URL), Headers: reveal(s.Headers), Secrets: env.secrets}
		for _, word := range s.Command {
			c.Command = append(c.Command, string(word))
		}
		if err := c.Check(); err != nil && !r.faulty(join("mcp", name)) {
			r.at(join("mcp", name), "%v", err)
		}
		if c.URL == "" && !filepath.IsAbs(c.Dir) {
			// Absolute, so that a restart does not depend on the process's directory.
			folder, _ := filepath.Abs(filepath.Dir(r.file))
			c.Dir = filepath.Join(folder, c.Dir)
		}
		if slices.Contains(needed, name) {
			configs[name] = c
		}
	}
	return configs
}

func reveal(values map[string]secret) map[string]string {
	plain := map[string]string{}
	for name, value := range values {
		plain[name] = string(value)
	}
	return plain
}

// connect builds the graph with its servers' own tools. The graph holds the
// servers that were started, also if there were problems.
func connect(ctx context.Context, r *report, f *file, configs map[string]mcpclient.Config) *spec.Graph {
	servers := map[string]*mcpclient.Server{}
	for _, name := range sorted(configs) {
		if s, err := mcpclient.Connect(ctx, configs[name]); err != nil {
			r.at(join("mcp", name), "%v", err)
		} else {
			servers[name] = s
		}
	}
	g := build(r, f, servers)
	for _, s := range servers {
		g.Closers = append(g.Closers, s)
	}
	return g
}
