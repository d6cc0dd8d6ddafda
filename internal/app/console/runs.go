package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/starter"
)

// maxRows is how many of its latest steps and audit records a run's page shows,
// unless the visitor asks for all of them.
const maxRows = 200

func (c *Console) runs(v *visit) error {
	page, err := paged(v, func(p starter.Page) ([]starter.Run, error) {
		return c.config.Client.Runs(v.r.Context(), starter.Filter{Page: p})
	})
	if err == nil {
		c.render(v, http.StatusOK, "runs", page)
	}
	return err
}

type runPage struct {
	starter.Run
	TemporalURL string
	SameID      []starter.Run
	// Withheld says that the run has an output or an error's text that the visitor may not read.
	Withheld bool
	Result   *passage
	Troubles []trouble
	Pending  []store.Keyed[wire.Approval]
	Waits    []waitRow
	Steps    []starter.Step
	// Permits are by the number of the step that wrote them.
	Permits map[int][]permitRow
	Audit   []auditRow
	// EarlierSteps and EarlierAudit count what is left out.
	EarlierSteps, EarlierAudit int
}

// A trouble is a stall, or the run's failure.
type trouble struct {
	Title, Message string
	Detail         *passage
}

// A waitRow has neither a question nor a time if they are above the visitor's clearance.
type waitRow struct {
	ID, Node, For, Event string
	Question             *passage
	Until                time.Time
}

// A permitRow has no text if that is above the visitor's clearance.
type permitRow struct {
	Name string
	Text *passage
}

type auditRow struct {
	starter.AuditRecord
	Rows     []argument
	Withheld bool
}

func (c *Console) run(v *visit) error {
	ctx, client, id := v.r.Context(), c.config.Client, v.r.PathValue("id")
	run, err := client.Run(ctx, id)
	if err != nil {
		return err
	}
	page := runPage{Run: run, TemporalURL: c.temporalURL(run.ID)}
	if page.SameID, err = client.SameID(ctx, run); err != nil {
		return err
	} else if len(page.SameID) > 0 {
		id = run.Key // The id would stand for the audit records of all.
	}
	content := func(present bool, show func() passage) *passage {
		if present && v.cleared(run.Label) {
			return new(show())
		}
		page.Withheld = page.Withheld || present
		return nil
	}
	troubled := func(title string, f starter.Failure) {
		page.Troubles = append(page.Troubles, trouble{title, f.Message, content(f.Detail != "", func() passage { return quoteText(f.Detail, v.whole()) })})
	}
	page.Result = content(run.Status == starter.Completed && !run.Forgotten, func() passage { return quote(run.Output, v.whole()) })
	if run.Error != nil {
		troubled("Failed", *run.Error)
	}
	for _, s := range run.Stalls {
		troubled("Stalled at "+s.Node, s.Reason)
	}

	// A run started with Temporal's own tools has no record until a worker takes it up.
	if record, err := store.Of(client).Run(ctx, id); err == nil {
		if page.Pending, err = store.Of(client).Pending(ctx, record.Key, store.Page{}); err != nil {
			return err
		}
	}
	if page.Waits, err = c.waits(v, run); err != nil {
		return err
	}
	steps, err := client.Steps(ctx, id, 0)
	if err != nil {
		return err
	}
	page.Steps, page.EarlierSteps = latest(v, steps)
	if page.Permits, err = c.permits(v, id); err != nil {
		return err
	}
	audit, err := client.Audit(ctx, id, time.Time{})
	if err != nil {
		return err
	}
	audit, page.EarlierAudit = latest(v, audit)
	for _, record := range audit {
		row := auditRow{AuditRecord: record}
		if !v.cleared(record.Label) {
			row.Withheld, row.Note, row.Arguments = len(record.Arguments) > 0 || record.Note != "", "", nil
		}
		for _, name := range slices.Sorted(maps.Keys(row.Arguments)) {
			row.Rows = append(row.Rows, argument{Name: name, Value: quote(row.Arguments[name], v.whole())})
		}
		page.Audit = append(page.Audit, row)
	}
	c.render(v, http.StatusOK, "run", page)
	return nil
}

// waits lists a run's own waits. Those of a run that it has called are on that run's page.
func (c *Console) waits(v *visit, run starter.Run) (rows []waitRow, err error) {
	if run.Status.Closed() {
		return nil, nil
	}
	waits, err := c.config.Client.Waits(v.r.Context(), run.ID)
	for _, w := range waits {
		if w.Run != run.ID {
			continue
		}
		row := waitRow{ID: w.ID, Node: w.Node, For: w.For, Event: w.Event}
		if v.cleared(w.Label) {
			if row.Until = w.Until; w.Question != "" {
				row.Question = new(quoteText(w.Question, v.whole()))
			}
		}
		rows = append(rows, row)
	}
	return rows, err
}

func (c *Console) permits(v *visit, run string) (map[int][]permitRow, error) {
	permits, err := c.config.Client.Permits(v.r.Context(), run)
	rows := map[int][]permitRow{}
	for _, p := range permits {
		row := permitRow{Name: p.Name}
		if v.cleared(p.Label) {
			row.Text = new(quoteText(p.Text, v.whole()))
		}
		rows[p.Step] = append(rows[p.Step], row)
	}
	return rows, err
}

func latest[Row any](v *visit, rows []Row) (shown []Row, earlier int) {
	if !v.whole() {
		earlier = max(0, len(rows)-maxRows)
	}
	return rows[earlier:], earlier
}

func (c *Console) temporalURL(id string) string {
	if c.config.TemporalUI == "" {
		return ""
	}
	_, namespace, _ := c.config.Client.Temporal() // Without Temporal the link is a guess.
	return strings.TrimRight(c.config.TemporalUI, "/") + "/namespaces/" + url.PathEscape(cmp.Or(namespace, "default")) + "/workflows/" + url.PathEscape(id)
}
