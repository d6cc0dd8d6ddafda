package yamlgraph

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/weir/weir/internal/adapter/mcpclient"
	"github.com/weir/weir/internal/adapter/mcplock"
	"github.com/weir/weir/internal/engine/spec"
)

//go:embed graph.schema.json
var schema string

// schemaFile is where [Init] puts the schema, beside the graph.
const schemaFile = "graph.schema.json"

// Schema returns the JSON Schema of a graph's file, for editors.
func Schema() string { return schema }

// A Server says how a new graph reaches its MCP server: by Command, or by URL.
// The zero Server is none. Each value is written as it is, so give a secret as ${NAME}.
type Server struct {
	Command []string
	Env     map[string]string
	URL     string
	Headers map[string]string
}

// Init writes a graph with one agent to path, and names it after that file. The
// agent gets each of the server's tools, declared strictly and pinned as by
// [Lock]. Beside the graph goes its [Schema], unless that is there already.
//
// It returns the files that it wrote. It overwrites none, and after an error leaves none.
func Init(ctx context.Context, path string, server Server) (written []string, err error) {
	d := draft{Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), Server: server}
	if !spec.ValidName(d.Name) {
		return nil, fmt.Errorf("%q cannot name a graph: use a letter followed by at most 63 letters, digits, _ or -", d.Name)
	}
	for _, taken := range []string{path, lockPath(path)} {
		if _, err := os.Lstat(taken); err == nil {
			return nil, fmt.Errorf("%s: %w", taken, fs.ErrExist)
		}
	}
	var pins mcplock.Pins
	if len(server.Command) > 0 || server.URL != "" {
		if pins, err = d.listTools(ctx, path); err != nil {
			return nil, err
		}
	}
	source, lock := d.text(), mcplock.Lock{serverName: pins}
	l, err := decode(path, source, &environment{offline: true})
	if err == nil {
		l.lock = lock
		_, err = l.load(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("no graph can be made of this server's tools: %w", err)
	}

	files := [][2]string{{path, source}}
	if pins != nil {
		data, err := lock.Encode()
		if err != nil {
			return nil, err
		}
		files = append(files, [2]string{lockPath(path), string(data)})
	}
	beside := filepath.Join(filepath.Dir(path), schemaFile)
	if _, err := os.Lstat(beside); err != nil {
		files = append(files, [2]string{beside, schema})
	}
	return createAll(files)
}

// listTools adds the server's tools to d, and returns their pins.
func (d *draft) listTools(ctx context.Context, path string) (mcplock.Pins, error) {
	// The server is reached by reading the draft, just as it will be from the file.
	l, err := decode(path, d.text(), &environment{})
	if err != nil {
		return nil, err
	}
	config := l.configure(serverName)
	if len(l.Problems()) > 0 {
		return nil, errors.New(l.Problems()[0])
	}
	s, err := mcpclient.Connect(ctx, config)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	pins := mcplock.Pins{}
	for _, name := range s.Names() {
		var t spec.Tool
		if err := s.Describe(&t, name); err != nil || name == "" {
			d.LeftOut = append(d.LeftOut, name)
			continue
		}
		pins[name], _ = s.Pin(name)
		d.add(name, pins[name].Description, t.Input, s.Hints(name))
	}
	if len(pins) == 0 {
		return nil, errors.New("the server has no tool that can be used")
	}
	return pins, nil
}

// createAll creates each path with its content, or else none.
func createAll(files [][2]string) (created []string, err error) {
	for _, each := range files {
		f, err := os.OpenFile(each[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // They are source files, and hold no secret.
		if err == nil {
			created = append(created, each[0])
			_, err = f.WriteString(each[1])
			err = errors.Join(err, f.Close())
		}
		if err != nil {
			for _, path := range created {
				err = errors.Join(err, os.Remove(path))
			}
			return nil, err
		}
	}
	return created, nil
}
