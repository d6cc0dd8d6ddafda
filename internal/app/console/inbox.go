package console

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// A listed is an approval as a list shows it.
type listed struct {
	wire.Approval
	// Cleared says that the visitor may open it, and Obstacle why they may not approve it.
	Cleared  bool
	Obstacle string
}

func (v *visit) listed(a wire.Approval) listed {
	if !v.cleared(a.Shown()) {
		a.Decider.Note = ""
		return listed{Approval: a, Obstacle: "it is above your clearance"}
	}
	return listed{a, true, a.Refuses(v.signer(), true)}
}

// Why says in a line why the call is held.
func (a listed) Why() string {
	if len(a.Violations) == 0 {
		return "Its check asks for a person"
	}
	why := headline(a.Violations[0].Explanation)
	if more := len(a.Violations) - 1; more > 0 {
		why += fmt.Sprintf(", and %d more", more)
	}
	return why
}

// Flagged reports whether the scanner marked some text on the way to the call.
func (a listed) Flagged() bool {
	return slices.ContainsFunc(a.Violations, func(e wire.Explained) bool {
		return slices.ContainsFunc(e.Path, func(h security.Hop) bool { return len(h.Rules) > 0 })
	})
}

// headline is an explanation without its path, which the page draws.
func headline(explanation string) string {
	first, _, _ := strings.Cut(explanation, ": ")
	if rest, ok := strings.CutPrefix(first, "the "); ok {
		return "The " + rest
	}
	return first
}

func (c *Console) approvalRows(v *visit, q store.ApprovalQuery) ([]row[listed], error) {
	records, err := c.store().Approvals(v.r.Context(), q)
	rows := make([]row[listed], len(records))
	for i, record := range records {
		a := v.listed(record.Doc)
		rows[i] = row[listed]{Doc: a, Cursor: a.ID, run: record.Key, names: []string{a.ID, a.Run, a.Graph, a.Tool, a.Decider.By, a.Decider.Note}}
		if q.Decided {
			rows[i].names = append(rows[i].names, string(a.Status))
		}
		if a.Cleared {
			rows[i].arguments = a.Arguments
		}
	}
	return rows, err
}

// A queue is a page of the approvals that wait for the visitor or, on request, for other people.
type queue struct {
	list[listed]
	// Elsewhere counts those in the other of these two lists, and Tools are those of this one.
	Elsewhere int
	Tools     []string
	Stalled   int
}

func (c *Console) queue(v *visit, w view) (q queue, err error) {
	rows, err := c.approvalRows(v, store.ApprovalQuery{After: w.After, Page: store.Page{Limit: window}})
	if err != nil {
		return q, err
	}
	if q.view = w; len(rows) == window {
		q.Partial, q.Next = true, rows[window-1].Cursor
	}
	tools := map[string]bool{w.Only: true}
	rows = slices.DeleteFunc(rows, func(r row[listed]) bool {
		if forOthers := r.Doc.Obstacle != ""; forOthers != w.Others {
			q.Elsewhere++
			return true
		}
		tools[r.Doc.Tool] = true
		return w.Only != "" && r.Doc.Tool != w.Only
	})
	delete(tools, "")
	q.Tools = slices.Sorted(maps.Keys(tools))
	if err = q.fill(v, c.store(), rows); err == nil && q.Total == 0 && q.Next == "" && w.After != "" {
		return c.queue(v, w.From("")) // Nothing is left from here on, but something may be before.
	}
	return q, err
}

func (c *Console) inbox(v *visit) error {
	page, err := c.queue(v, v.view())
	if err == nil {
		page.Stalled, err = c.store().CountRuns(v.r.Context(), store.RunQuery{Status: wire.Stalled, Uncalled: true})
	}
	if err == nil {
		c.render(v, http.StatusOK, "inbox", page)
	}
	return err
}

func (c *Console) decisions(v *visit) error {
	page := list[listed]{view: v.view()}
	q := store.ApprovalQuery{Decided: true, After: page.After}
	read := func(p store.Page) ([]row[listed], error) {
		q.Page = p
		return c.approvalRows(v, q)
	}
	err := page.browse(v, c.store(), read, func() (int, error) { return c.store().CountApprovals(v.r.Context(), q) })
	if err == nil {
		c.render(v, http.StatusOK, "decisions", page)
	}
	return err
}
