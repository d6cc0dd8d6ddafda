package yamlgraph

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/weir/weir/internal/adapter/mcpclient"
	"github.com/weir/weir/internal/adapter/mcplock"
	"github.com/weir/weir/internal/engine/spec"
)

// Lock pins the MCP tools that the graph at path declares, as its servers have
// them now. It writes their descriptions and schemas beside the file: for
// files.yaml, in files.lock.json. From then on [Load] refuses a tool that differs.
//
// It returns what has changed in the lock file, as lines for a person to review.
func Lock(ctx context.Context, path string) (changes []string, err error) {
	l, err := read(path, &environment{})
	if err != nil {
		return nil, err
	}
	l.used = mcplock.Lock{}
	g, err := l.load(ctx)
	if err != nil {
		return nil, err
	}
	_ = g.Close() // A server's complaints as it ends change nothing.
	return l.used.Update(lockPath(path))
}

func lockPath(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) + ".lock.json" }

// readLock reads the lock file beside the graph, if there is one.
func (l *loader) readLock() (err error) {
	if l.lock, err = mcplock.Read(lockPath(l.File)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if l.file.RequireLock {
		l.At("require_lock", "there is no %s; put it beside this file, or write it with weir lock", filepath.Base(lockPath(l.File)))
	}
	return nil
}

// noteUnchecked says which servers' tools are known only by what the file says of them.
func (b *builder) noteUnchecked() {
	for _, server := range sorted(b.file.MCP) {
		if b.lock == nil && b.servers == nil && b.needs(server) {
			b.graph.Notes = append(b.graph.Notes, "the names of the tools and arguments of the MCP server "+server+
				" could not be checked, and its descriptions are not pinned, since there is no lock file. Write one with weir lock")
		}
	}
}

// describeTool gives t the description and schemas of a server's tool, from the
// server if it has been started, and otherwise from the lock file if there is one.
func (b *builder) describeTool(t *spec.Tool, server, name string) error {
	if _, declared := b.file.MCP[server]; !declared {
		return nil
	}
	s := b.servers[server]
	pin, pinned := b.lock[server][name]
	switch {
	case b.lock != nil && !pinned:
		return fmt.Errorf("the lock file has no tool %q of %s; %s If the name is right, run weir lock", name, server, sentence(spec.Suggest(name, sorted(b.lock[server]))))
	case s == nil && pinned:
		mcpclient.DescribePinned(t, pin)
		return nil
	case s == nil:
		return nil
	case pinned:
		if err := s.Require(name, pin); err != nil {
			mcpclient.DescribePinned(t, pin) // Keeps one fault from causing more.
			return fmt.Errorf("%w\nIf you accept that, run weir lock", err)
		}
	case b.used != nil:
		if b.used[server] == nil {
			b.used[server] = mcplock.Pins{}
		}
		b.used[server][name], _ = s.Pin(name) // Describe reports a tool that is not there.
	}
	return s.Describe(t, name)
}

func sentence(clause string) string {
	if strings.HasSuffix(clause, "?") {
		return clause
	}
	return clause + "."
}
