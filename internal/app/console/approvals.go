package console

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

// maxNote is in characters. The fields for the note and the reason have the same limit.
const maxNote = 1000

// A pending is a row of the inbox. It has none of the call's content.
type pending struct {
	wire.Approval
	Why     string
	Flagged bool
	Cleared bool
}

func (c *Console) inbox(v *visit) error {
	page, err := paged(v, func(p starter.Page) (rows []pending, err error) {
		// Read the store directly: Client.Approvals would load every argument on each refresh.
		records, err := store.Of(c.config.Client).Pending(v.r.Context(), "", store.Page(p))
		for _, record := range records {
			row := pending{Approval: record.Doc, Why: "Its check asks for a person", Cleared: v.cleared(record.Doc.Label)}
			for _, e := range slices.Backward(row.Violations) {
				row.Why = headline(e.Explanation)
				row.Flagged = row.Flagged || slices.ContainsFunc(e.Path, func(h security.Hop) bool { return len(h.Rules) > 0 })
			}
			if more := len(row.Violations) - 1; more > 0 {
				row.Why += fmt.Sprintf(", and %d more", more)
			}
			rows = append(rows, row)
		}
		return rows, err
	})
	if err == nil {
		c.render(v, http.StatusOK, "inbox", page)
	}
	return err
}

// headline is an explanation without its path, which the page draws.
func headline(explanation string) string {
	first, _, _ := strings.Cut(explanation, ": ")
	if rest, ok := strings.CutPrefix(first, "the "); ok {
		return "The " + rest
	}
	return first
}

type approvalPage struct {
	starter.Approval
	// Problem says what became of the visitor's decision, if it does not hold.
	Problem string
	// Draft and DraftReason are what the visitor had typed.
	Draft, DraftReason string
	Rows               []argument
	Flows              []flow
	Asks, Departs      *passage
	Suspicious         []excerpt
	MaxNote            int
}

type excerpt struct {
	Source string
	Text   passage
}

type argument struct {
	Name  string
	Label security.Label
	Value passage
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

// readable returns the approval that the URL names, if the visitor is cleared for all that it shows.
func (c *Console) readable(v *visit) (starter.Approval, error) {
	a, err := c.config.Client.Approval(v.r.Context(), v.r.PathValue("id"))
	if err == nil && !v.cleared(a.Label) {
		return starter.Approval{}, refusal{http.StatusForbidden, "Above your clearance", fmt.Sprintf(
			"This call holds %s data, and you are cleared for %s. Another approver must decide it.", a.Label.Confidentiality(), v.Who.Clearance)}
	}
	return a, err
}

func (c *Console) approval(v *visit) error { return c.showApproval(v, http.StatusOK, "") }

func (c *Console) showApproval(v *visit, status int, problem string) error {
	a, err := c.readable(v)
	if err != nil {
		return err
	}
	page := approvalPage{Approval: a, Problem: problem, Draft: v.r.PostFormValue("note"), DraftReason: v.r.PostFormValue("reason"), MaxNote: maxNote}
	for _, name := range slices.Sorted(maps.Keys(a.Arguments)) {
		atFault := slices.ContainsFunc(a.Violations, func(broken starter.Violation) bool { return broken.Argument == name })
		page.Rows = append(page.Rows, argument{name, a.Labels[name], quote(a.Arguments[name], v.whole()), atFault})
	}
	risks := map[bool]string{false: "Whoever wrote that data may have steered this call.", true: "Approving lets that data out through this tool."}
	for _, broken := range a.Violations {
		leak := broken.Kind == security.AboveCap || broken.Kind == security.NotAReader
		at := slices.IndexFunc(page.Flows, func(f flow) bool { return f.Leak == leak && reflect.DeepEqual(f.Path, broken.Path) })
		if at < 0 {
			at, page.Flows = len(page.Flows), append(page.Flows, flow{Leak: leak, Risk: risks[leak], Path: broken.Path})
			delete(risks, leak)
		}
		page.Flows[at].Headlines = append(page.Flows[at].Headlines, headline(broken.Explanation))
	}
	if a.Reason != "" {
		page.Asks = new(quoteText(a.Reason, v.whole()))
	}
	if a.Departure != "" {
		page.Departs = new(quoteText(a.Departure, v.whole()))
	}
	for _, f := range a.Findings { // The text around a match is scanned too, since it may hold other matches.
		pieces := slices.Concat(quoteText(f.Before, true).Pieces, []piece{{visibleLines(f.Match), f.Rule}}, quoteText(f.After, true).Pieces)
		page.Suspicious = append(page.Suspicious, excerpt{cmp.Or(f.Tool, f.Node), passage{Pieces: pieces}})
	}
	c.render(v, status, "approval", page)
	return nil
}

func (c *Console) decide(v *visit) error {
	a, err := c.readable(v)
	if err != nil {
		return err
	}
	ctx, choice := v.r.Context(), v.r.PostFormValue("decision")
	typed := func(field string) string {
		return strings.TrimSpace(strings.ReplaceAll(v.r.PostFormValue(field), "\r\n", "\n"))
	}
	note, reason := typed("note"), typed("reason")
	if choice != "approve" && choice != "deny" || max(utf8.RuneCountInString(note), utf8.RuneCountInString(reason)) > maxNote {
		return c.showApproval(v, http.StatusUnprocessableEntity, fmt.Sprintf("Nothing was decided. Choose Approve or Deny, with a note and a reason of at most %d characters each.", maxNote))
	}
	if choice == "approve" && reason != "" { // It may be meant as a condition, which nothing would enforce.
		return c.showApproval(v, http.StatusUnprocessableEntity, "Nothing was decided. A reason for the agent goes only with Deny: clear it to approve.")
	}
	grant, err := v.source.Grant(ctx, token.Decision{Run: a.Run, Approval: a.ID, Approve: choice == "approve"})
	if errors.Is(err, token.ErrUnavailable) {
		return c.showApproval(v, http.StatusServiceUnavailable, "Nothing was decided: the auth service is unavailable. Try again shortly.")
	} else if err != nil {
		return refusal{http.StatusForbidden, "Nothing was decided", "The auth service no longer lets you decide."}
	}
	send := c.config.Client.Deny
	if choice == "approve" {
		send = c.config.Client.Approve
	}
	switch err := send(ctx, a.ID, starter.By(v.Who.Subject), starter.Note(note), starter.Reason(reason), starter.Grant(grant)); {
	case errors.Is(err, starter.ErrAlreadyDecided), errors.Is(err, starter.ErrExpired):
		return c.showApproval(v, http.StatusConflict, "Your decision came too late, and changed nothing.")
	case errors.Is(err, starter.ErrUnconfirmed):
		return c.showApproval(v, http.StatusAccepted, "Your decision was sent, but no worker has taken it yet. This page will show the outcome.")
	case errors.Is(err, starter.ErrGrant):
		return c.showApproval(v, http.StatusForbidden, "Nothing was decided: the worker refused your grant. It must use the same auth service as the inbox.")
	case err != nil:
		return err
	}
	c.config.Logger.InfoContext(ctx, "decided", "approver", v.Who.Subject, "run", a.Run, "approval", a.ID, "decision", choice)
	http.Redirect(v.w, v.r, "/approvals/"+a.ID, http.StatusSeeOther)
	return nil
}
