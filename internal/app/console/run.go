package console

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/starter"
)

// maxRows is how many of its latest steps and audit records a run's page shows,
// unless the visitor asks for all of them.
const maxRows = 200

type runPage struct {
	starter.Run
	TemporalURL string
	SameID      []starter.Run
	// Parent is the run that called it, if one did.
	Parent  *wire.Run
	Request request
	// Withheld says that the run has an output or an error's text that the visitor may not read.
	Withheld       bool
	Result, Detail *passage
	// Cancelled is the step that says who cancelled it.
	Cancelled *wire.Step
	// Setbacks are the steps of a completed run that failed or were refused, and Tally counts them.
	Setbacks []wire.Step
	Tally    string
	// Stalled and Approvals include those of the runs that it waits for.
	Stalled   []stall
	Approvals []listed
	Waits     []waitRow
	Steps     []wire.Step
	// Permits are by the number of the step that wrote them.
	Permits map[int][]permitRow
	Audit   []auditRow
	// EarlierSteps and EarlierAudit count what is left out.
	EarlierSteps, EarlierAudit int
	Operates                   bool
}

// A stall is a step of Run that waits for an operator.
type stall struct {
	starter.Stall
	Run      starter.Run
	Detail   *passage
	Operates bool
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
	ctx, client := v.r.Context(), c.config.Client
	run, err := client.Run(ctx, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	page := &runPage{Run: run, TemporalURL: c.temporalURL(run.ID), Operates: v.operates(run.Label)}
	page.Detail = page.detail(v, run, run.Error)
	if run.Status == starter.Completed && !run.Forgotten {
		if page.Withheld = !v.cleared(run.Label); !page.Withheld {
			page.Result = new(quote(run.Output, v.whole()))
		}
	}
	if page.SameID, err = client.SameID(ctx, run); err != nil {
		return err
	}
	if parent, err := c.store().CalledBy(ctx, run.ID); err == nil {
		page.Parent = &parent
	} else if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if page.Waits, err = c.waits(v, run); err != nil {
		return err
	}
	if err := errors.Join(c.addHolds(v, page, run, 0), c.addRecords(v, page)); err != nil {
		return err
	}
	c.render(v, http.StatusOK, "run", page)
	return nil
}

// detail returns the text of a run's failure, if it has any that the visitor may read.
func (p *runPage) detail(v *visit, run starter.Run, f *starter.Failure) *passage {
	if f == nil || f.Detail == "" {
		return nil
	} else if !v.cleared(run.Label) {
		p.Withheld = true
		return nil
	}
	return new(quoteText(f.Detail, v.whole()))
}

// addHolds adds the stalls and approvals of a run, and of the runs in this store that it waits for.
func (c *Console) addHolds(v *visit, page *runPage, run starter.Run, depth int) error {
	for _, s := range run.Stalls {
		page.Stalled = append(page.Stalled, stall{s, run, page.detail(v, run, &s.Reason), v.operates(run.Label)})
	}
	for _, decided := range []bool{false, true} {
		rows, err := c.approvalRows(v, store.ApprovalQuery{Run: run.Key, Decided: decided, Page: store.Page{Limit: maxRows}})
		if err != nil {
			return err
		}
		for _, r := range rows {
			page.Approvals = append(page.Approvals, r.Doc)
		}
	}
	for _, callee := range run.Callees {
		if callee.ID == "" { // It is another agent's task.
			continue
		}
		called, err := c.config.Client.Run(v.r.Context(), callee.ID)
		if err == nil && depth < spec.MaxCallDepth {
			err = c.addHolds(v, page, called, depth+1)
		}
		if err != nil && !errors.Is(err, starter.ErrNotFound) {
			return err
		}
	}
	return nil
}

// addRecords adds the run's input, steps, permits and audit log.
func (c *Console) addRecords(v *visit, page *runPage) error {
	ctx := v.r.Context()
	record, err := c.store().RunByKey(ctx, page.Key)
	if errors.Is(err, store.ErrNotFound) {
		return nil // A run started with Temporal's own tools has no record until a worker takes it up.
	} else if err != nil {
		return err
	}
	steps, err := c.steps(v, record)
	if err != nil {
		return err
	}
	for _, s := range steps {
		if s.Event == wire.EventCancelled {
			page.Cancelled = &s
		} else if record.Status == wire.Completed && (s.Event == wire.EventFailed || s.Event == wire.EventRefused) {
			page.Setbacks = append(page.Setbacks, s)
		}
	}
	page.Tally = tally(page.Setbacks)
	page.Steps, page.EarlierSteps = latest(v, steps)
	if page.Request, err = c.request(v, record.Key, v.whole()); err != nil {
		return err
	}
	accepted := len(steps) > 0 && steps[0].Event == wire.EventStarted
	page.Forgotten = page.Forgotten || page.Request.Absent && accepted && record.Engine > 0
	if page.Permits, err = c.permits(v, record.Key); err != nil {
		return err
	}
	audit, err := c.config.Client.Audit(ctx, record.Key, time.Time{})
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
	return err
}

// steps returns a run's steps, without the notes that the visitor may not read.
// A call that still waited when its run ended has no later step, so its last one says that.
func (c *Console) steps(v *visit, run wire.Run) ([]wire.Step, error) {
	steps, err := c.store().Steps(v.r.Context(), run.Key, 0)
	later := map[[3]string]bool{}
	for i := range slices.Backward(steps) {
		s := &steps[i]
		if !v.cleared(s.Label) {
			s.Decider.Note = ""
		}
		of := [3]string{s.Node, s.Tool, s.Call}
		if waited := s.Event == wire.EventHeld || s.Event == wire.EventWaiting || s.Event == wire.EventStalled; waited && run.Status.Closed() && !later[of] {
			s.Event, s.Note = wire.Event(wire.Withdrawn), "it still waited when the run ended"
		}
		later[of] = true
	}
	return steps, err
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
