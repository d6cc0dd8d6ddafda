package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/graph/yamlgraph"
	"github.com/weir/weir/internal/demo/shipped"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/starter"
)

const maxID = 255

// A request is what run and start are asked to start.
type request struct {
	files        []string
	inputFlag    string
	id           string
	thread, busy string
	tags         []string

	// loaded are the declarations of the files' graphs.
	loaded []graph.Any
	graph  graph.Any
	input  json.RawMessage
	// fork is set in place of input when the run is a fork of another.
	fork *wire.Fork
}

func (r *request) addFlags(cmd *cobra.Command) {
	addFiles(cmd, &r.files)
	cmd.Flags().StringVar(&r.inputFlag, "input", "", "the graph's input: `JSON`, @FILE, or @- for standard input")
	cmd.Flags().StringVar(&r.id, "id", "", "the run's `ID`, which can be used only once (default: a random one)")
	cmd.Flags().StringVar(&r.thread, "thread", "", "make the run the next message of the thread with this `NAME`")
	cmd.Flags().StringVar(&r.busy, "when-busy", "", "`WHAT` it does if an earlier message has not ended: queue (the default), refuse or cancel")
	cmd.Flags().StringArrayVar(&r.tags, "tag", nil, "a `TAG` by which to list and erase the run, such as customer:42; may be repeated")
	cmd.Args, cmd.ValidArgsFunction = takes("[GRAPH]"), completeGraphs
}

func (r *request) checkID() error {
	if len(r.id) > maxID || text.Visible(r.id) != r.id || strings.HasPrefix(r.id, "-") {
		return usagef("--id may have up to %d bytes of visible text, and not start with a dash", maxID)
	}
	if err := wire.CheckID(r.id); err != nil && r.id != "" {
		return usagef("--id %w", err)
	}
	return nil
}

// resolve finds the graph and validates the input, before anything is started.
func (r *request) resolve(ctx context.Context, name string) error {
	if err := r.checkID(); err != nil {
		return err
	}
	if !starter.Busy(r.busy).Valid() || r.busy != "" && r.thread == "" {
		return usagef("--when-busy goes with --thread, and is queue, refuse or cancel")
	}
	if _, err := wire.CleanTags(r.tags); err != nil {
		return usagef("--tag: %w", err)
	}
	err := r.find(ctx, name)
	if err != nil {
		return err
	}
	if r.inputFlag == "" {
		return usagef("--input is missing: give the input of %s as JSON, or as @FILE", r.graph.Name())
	}
	if r.input, err = readArgument("--input", r.inputFlag, spec.MaxInput); err != nil {
		return err
	}
	if _, _, err := spec.Of(r.graph).Accept(r.input); err != nil {
		// A field's name may hold a line break, which the message must not.
		return usagef("the input of %s is not valid: %s", r.graph.Name(), safely("%s", err))
	}
	return nil
}

// find reads the declarations of the files' graphs, and of the one that is named.
func (r *request) find(ctx context.Context, name string) (err error) {
	if r.loaded, err = load(ctx, r.files, yamlgraph.Offline()); err != nil {
		return err
	}
	defer closeAll(r.loaded)
	r.graph, err = declared(ctx, name, r.loaded)
	return err
}

func (r *request) start(ctx context.Context, c *starter.Client) (id string, err error) {
	if err := sameVersion(ctx, c, r.loaded); err != nil {
		return "", err
	}
	settings := func(s *wire.Start) {
		s.ID, s.Tags = r.id, r.tags
		starter.StartedBy(starterName(ctx))(s)
		if r.thread != "" {
			s.Thread, s.Busy = &r.thread, starter.Busy(r.busy)
		}
		if slices.Contains(r.loaded, r.graph) { // The worker that begins the run may not be running yet.
			s.FileDigest = spec.Of(r.graph).FileDigest
		}
	}
	if r.fork != nil {
		id, err = c.Fork(ctx, r.fork.Key, r.fork.Step, starter.Repeat(r.fork.Repeat...), settings)
	} else {
		id, err = c.StartJSON(ctx, r.graph, r.input, settings)
	}
	if errors.Is(err, starter.ErrExists) {
		err = fmt.Errorf("%w; choose another --id, or see it with %s", err, shell("weir", "show", r.id))
	}
	return id, err
}

// sayIfOffline tells the user when the run's model is not a real one.
func (r *request) sayIfOffline(a *app) {
	if at, _ := endpoints(); at.OfflineModel && shipped.Is(r.graph) {
		a.log.line("%s", a.log.paint(dim, offlineNotice))
	}
}

func startCommand(a *app) *cobra.Command {
	var r request
	cmd := &cobra.Command{
		Use:   "start GRAPH --input JSON|@FILE",
		Short: "Start a run in the background, and print its id",
		Long: `Start a run in the background, and print its id.

It needs weir dev, or an outside Temporal, and a worker that hosts the graph.
Here -f hosts nothing, and the start is refused if a worker has another version of the file.`,
		Example: "  weir start booking --input @examples/lisbon.json --id trip-1",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if err := r.resolve(ctx, first(args)); err != nil {
				return err
			}
			return r.detach(ctx, a)
		},
	}
	r.addFlags(cmd)
	return cmd
}

// detach starts the run, and leaves it to the workers.
func (r *request) detach(ctx context.Context, a *app) error {
	if _, running := endpoints(); !running {
		return fmt.Errorf("%w: start it, or use weir run, which needs no server", starter.ErrNotRunning)
	}
	c, err := starter.Dial(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	id, err := r.start(ctx, c)
	if err != nil {
		return err
	}
	r.sayIfOffline(a)
	a.sayIfUnhosted(ctx, c, r.graph.Name(), "the run")
	return a.emit(map[string]string{"id": id, "graph": r.graph.Name()}, func() { a.out.line("%s", id) })
}
