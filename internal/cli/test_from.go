package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/cases"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
)

// writeCase prints the case that repeats a stored run.
func (t *testRun) writeCase(ctx context.Context, c *starter.Client, paths []string) error {
	var clearance security.Confidentiality
	if err := clearance.UnmarshalText([]byte(t.clearance)); err != nil {
		return usagef("--clearance: %w", err)
	} else if len(paths) > 0 {
		return usagef("--from prints a case: to keep it, end the command with >> %s", shell(paths[0]))
	}
	found, err := c.Run(ctx, t.from)
	if err != nil {
		return err
	}
	run, err := store.Of(c).RunByKey(ctx, found.Key)
	if err != nil {
		return err
	}
	g, err := declared(ctx, run.Graph, nil)
	if err != nil {
		return err
	}
	draft, err := cases.From(ctx, store.Of(c), run, spec.Of(g), cmp.Or(t.only, run.ID), clearance)
	if err != nil {
		return err
	}
	for _, lack := range draft.Lacks {
		t.log.line("%s", t.log.paint(yellow, lack))
	}
	if draft.Confidentiality > security.Public {
		t.log.line("%s this case holds %s data, from %s. Replace that before you commit or share it: weir forget cannot reach a file.",
			t.log.paint(yellow, "Warning:"), draft.Confidentiality, cmp.Or(strings.Join(draft.Sources, ", "), "its run"))
	}
	// The first line break also ends the last line of a file that has none.
	return t.emit(draft, func() { fmt.Fprint(t.out, "\n"+draft.YAML) })
}
