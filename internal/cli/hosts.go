package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/graph/yamlgraph"
	"github.com/weir/weir/internal/demo/shipped"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/starter"
)

// pollTime is a little longer than a worker's long poll. Temporal lists one that has gone for minutes more.
const pollTime = 75 * time.Second

// A host is a running worker that takes a graph's tasks.
type host struct{ name, fileDigest string }

// hosts returns the workers of a graph. Most list themselves in the store. One that does not,
// such as a program's own Temporal worker, shows only as a poller of the graph's
// queue, and is taken to have the version that was published last.
func hosts(ctx context.Context, c *starter.Client, name string) (all []host, err error) {
	rows, err := store.Of(c).Hosts(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		all = append(all, host{row.Key, row.Doc})
	}
	published, queue, err := store.Of(c).Graph(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return all, nil
	} else if err != nil {
		return nil, err
	}
	temporal, _, err := c.Temporal()
	if err != nil {
		return nil, err
	}
	described, err := temporal.DescribeTaskQueue(ctx, queue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	for _, p := range described.GetPollers() {
		if !strings.Contains(p.GetIdentity(), store.HostMark) && time.Since(p.GetLastAccessTime().AsTime()) < pollTime {
			all = append(all, host{p.GetIdentity(), published.FileDigest})
		}
	}
	return all, err
}

// unhosted reports whether it is known that no worker hosts a graph.
func unhosted(ctx context.Context, c *starter.Client, name string) bool {
	all, err := hosts(ctx, c, name)
	return err == nil && len(all) == 0
}

// sayIfUnhosted warns that what has been asked of a graph will not happen yet.
func (a *app) sayIfUnhosted(ctx context.Context, c *starter.Client, name, what string) {
	if unhosted(ctx, c, name) {
		a.log.line("No worker hosts %s, so %s waits for one. Give its file to weir dev or weir worker, or start its program.", name, what)
	}
}

// warnOfOpenRuns warns of each graph that has open runs and no worker.
func (a *app) warnOfOpenRuns(ctx context.Context, c *starter.Client) error {
	open, err := store.Of(c).CountOpen(ctx)
	for _, g := range open {
		if unhosted(ctx, c, g.Key) {
			a.log.line("No worker hosts %s, which has %s. Give its file with -f, or start its program.", g.Key, count(g.Doc, "open run"))
		}
	}
	return err
}

// sameVersion fails if a worker hosts another version of a graph from a file.
// All workers of a graph share its queue, so that one could take any step.
func sameVersion(ctx context.Context, c *starter.Client, graphs []graph.Any) error {
	for _, g := range graphs {
		all, err := takeName(ctx, c, g)
		if err != nil {
			return fmt.Errorf("find the workers of %s: %w", g.Name(), err)
		}
		for _, h := range all {
			if h.fileDigest == shipped.Mark || h.fileDigest == "" && shipped.Reserved(g.Name()) {
				return usagef("the name %s is a shipped agent's: give your graph another", g.Name())
			} else if h.fileDigest != spec.Of(g).FileDigest {
				return fmt.Errorf("the worker %s hosts another version of %s than the file's: restart that weir dev or weir worker with the file, or leave out -f to run its version", h.name, g.Name())
			}
		}
	}
	return nil
}

// yieldTime is how long weir dev gets to stop hosting a shipped graph.
const yieldTime = 30 * time.Second

// takeName returns the hosts of a file's graph. If weir dev hosts a shipped graph
// that yields its name, it first publishes the file's, and waits for that one to stop.
func takeName(ctx context.Context, c *starter.Client, g graph.Any) ([]host, error) {
	at, _ := endpoints()
	for deadline := time.Now().Add(yieldTime); ; time.Sleep(200 * time.Millisecond) {
		all, err := hosts(ctx, c, g.Name())
		if err != nil || at.Auth == "" || time.Now().After(deadline) || !slices.ContainsFunc(all, func(h host) bool { return h.fileDigest == shipped.Mark }) {
			return all, err
		}
		if err := store.Of(c).Publish(ctx, spec.Of(g), g.Name()); err != nil {
			return nil, err
		}
	}
}

// watchFiles calls changed each time that a file comes to differ from the graph
// that was loaded from it, until ctx ends. Files and graphs are in the same order.
func watchFiles(ctx context.Context, files []string, graphs []graph.Any, changed func(file string)) {
	seen := make([]os.FileInfo, len(files))
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		for i, file := range files {
			now, err := os.Stat(file)
			// A pipe can be read only once, and an editor may take a file away for a moment.
			if err != nil || !now.Mode().IsRegular() || seen[i] != nil && now.ModTime().Equal(seen[i].ModTime()) && now.Size() == seen[i].Size() {
				continue
			}
			seen[i] = now
			if g, err := yamlgraph.Load(ctx, file, yamlgraph.Offline()); ctx.Err() == nil && (err != nil || spec.Of(g).FileDigest != spec.Of(graphs[i]).FileDigest) {
				changed(file)
			}
		}
	}
}
