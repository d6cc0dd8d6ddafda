package console

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
)

// maxFollowed is how many of the steps after a decision its page shows.
const maxFollowed = 6

// A call is all that an approver is shown of one approval.
type call struct {
	listed
	key           string
	Request       request
	Rows          []argument
	Flows         []flow
	Asks, Departs *passage
	Suspicious    []excerpt
	// Forgotten says that some of this has been erased.
	Forgotten bool
	// Problem says what became of the visitor's decision, if it does not hold.
	Problem string
}

type excerpt struct {
	Source string
	Text   passage
}

// An argument is a named value. It has no Value if that is Missing for the reason given.
type argument struct {
	Name    string
	Label   security.Label
	Value   passage
	Missing string
	// AtFault says that a violation names it.
	AtFault bool
}

// A flow is one way from a source to the call, and the violations that took it.
type flow struct {
	Leak      bool
	Headlines []string
	// Risk explains the danger. Only the first flow of each kind has it.
	Risk string
	Path []security.Hop
}

// readable returns an approval, if the visitor is cleared for it.
func (c *Console) readable(v *visit, id string) (store.Keyed[wire.Approval], error) {
	a, err := c.store().Approval(v.r.Context(), id)
	if errors.Is(err, store.ErrNotFound) {
		err = starter.ErrNotFound
	} else if err == nil && !v.cleared(a.Doc.Shown()) {
		err = refusal{http.StatusForbidden, "Above your clearance", fmt.Sprintf(
			"This call holds %s data, and you are cleared for %s. Another approver must decide it.", a.Doc.Shown().Confidentiality(), v.Who.Clearance)}
	}
	return a, err
}

// call reads an approval for a page. Unless whole is set, long values are cut.
func (c *Console) call(v *visit, id string, whole bool) (call, error) {
	record, err := c.readable(v, id)
	if err != nil {
		return call{}, err
	}
	a, err := c.config.Client.Approval(v.r.Context(), id)
	if err != nil {
		return call{}, err
	}
	shown := call{listed: v.listed(record.Doc), key: record.Key, Flows: flows(a.Violations), Forgotten: a.Forgotten}
	for _, name := range slices.Sorted(maps.Keys(a.Labels)) {
		row := argument{Name: name, Label: a.Labels[name], Value: quote(a.Arguments[name], whole)}
		if row.AtFault = slices.ContainsFunc(a.Violations, func(broken starter.Violation) bool { return broken.Argument == name }); a.Arguments[name] == nil {
			row.Missing = "erased"
		}
		shown.Rows = append(shown.Rows, row)
	}
	if a.Reason != "" {
		shown.Asks = new(quoteText(a.Reason, whole))
	}
	if a.Departure != "" {
		shown.Departs = new(quoteText(a.Departure, whole))
	}
	if v.cleared(a.Label) { // A flagged value may be more confidential than the call.
		for _, f := range a.Findings { // The text around a match is scanned too, since it may hold other matches.
			pieces := slices.Concat(quoteText(f.Before, true).Pieces, []piece{{visibleLines(f.Match), f.Rule}}, quoteText(f.After, true).Pieces)
			shown.Suspicious = append(shown.Suspicious, excerpt{cmp.Or(f.Tool, f.Node), passage{Pieces: pieces}})
		}
	}
	shown.Request, err = c.request(v, record.Key, whole)
	return shown, err
}

func flows(violations []starter.Violation) (all []flow) {
	risks := map[bool]string{false: "Whoever wrote that data may have steered this call.", true: "Approving lets that data out through this tool."}
	for _, broken := range violations {
		leak := broken.Kind == security.AboveCap || broken.Kind == security.NotAReader
		at := slices.IndexFunc(all, func(f flow) bool { return f.Leak == leak && reflect.DeepEqual(f.Path, broken.Path) })
		if at < 0 {
			at, all = len(all), append(all, flow{Leak: leak, Risk: risks[leak], Path: broken.Path})
			delete(risks, leak)
		}
		all[at].Headlines = append(all[at].Headlines, headline(broken.Explanation))
	}
	return all
}

type approvalPage struct {
	call
	Draft choice
	// Voted says that the visitor's yes has been counted.
	Voted bool
	// List is the page of the inbox that the visitor came from, and Next the approval that waits for them after this one.
	List view
	Next string
	// Then is the run as it is now, and Followed are its first steps since the decision.
	Then     wire.Run
	Followed []wire.Step
}

func (c *Console) approval(v *visit) error { return c.showApproval(v, http.StatusOK, "") }

func (c *Console) showApproval(v *visit, status int, problem string) (err error) {
	page := approvalPage{List: v.view(), Draft: v.choice()}
	if page.call, err = c.call(v, v.r.PathValue("id"), v.whole()); err != nil {
		return err
	}
	page.Voted = slices.ContainsFunc(page.Votes, func(yes wire.Vote) bool { return yes.Subject == v.Who.Subject })
	if page.Problem = problem; page.Status != wire.Pending || page.Obstacle != "" {
		after := page.List.From(page.ID)
		after.Others = false
		waiting, err := c.queue(v, after)
		if err != nil {
			return err
		}
		if len(waiting.Rows) > 0 {
			page.Next = waiting.Rows[0].Doc.ID
		}
	}
	if page.Status != wire.Pending {
		if page.Then, err = c.store().RunByKey(v.r.Context(), page.key); err != nil {
			return err
		}
		steps, err := c.steps(v, page.Then)
		if err != nil {
			return err
		}
		steps = slices.DeleteFunc(steps, func(s wire.Step) bool { return !s.Time.After(page.Asked) || s.Time.Before(page.Decided) })
		page.Followed = steps[:min(len(steps), maxFollowed)]
	}
	c.render(v, status, "approval", page)
	return nil
}
