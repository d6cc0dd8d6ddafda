package console

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

type runsPage struct {
	list[wire.Run]
	Statuses []wire.Status
	// Setbacks are by the key of a completed run.
	Setbacks map[string]string
}

func (c *Console) runs(v *visit) error {
	ctx := v.r.Context()
	page := runsPage{
		list:     list[wire.Run]{view: v.view()},
		Statuses: []wire.Status{wire.Running, wire.Waiting, wire.Stalled, wire.Completed, wire.Failed, wire.Cancelled},
		Setbacks: map[string]string{},
	}
	q := store.RunQuery{Status: wire.Status(page.Only), Uncalled: !page.Others, After: page.After}
	read := func(p store.Page) ([]row[wire.Run], error) {
		q.Page = p
		runs, err := c.store().Runs(ctx, q)
		rows := make([]row[wire.Run], len(runs))
		for i, r := range runs {
			rows[i] = row[wire.Run]{Doc: r, Cursor: r.Key, run: r.Key, names: []string{r.ID, r.Graph, r.Caller}}
		}
		return rows, err
	}
	if err := page.browse(v, c.store(), read, func() (int, error) { return c.store().CountRuns(ctx, q) }); err != nil {
		return err
	}
	for _, r := range page.Rows {
		if r.Doc.Status == wire.Completed {
			steps, err := c.store().Setbacks(ctx, r.Doc.Key)
			if err != nil {
				return err
			}
			page.Setbacks[r.Doc.Key] = tally(steps)
		}
	}
	c.render(v, http.StatusOK, "runs", page)
	return nil
}

// tally counts the steps that went wrong: "1 failed, 2 refused".
func tally(setbacks []wire.Step) string {
	counts := map[wire.Event]int{}
	for _, s := range setbacks {
		counts[s.Event]++
	}
	var parts []string
	for _, event := range []wire.Event{wire.EventFailed, wire.EventRefused} {
		if counts[event] > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", plural(counts[event], "step"), event))
		}
	}
	return strings.Join(parts, ", ")
}
