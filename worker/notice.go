package worker

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// NoticeType says what a [Notice] is about.
type NoticeType string

// The types of notice. The last two are sent only if Config.NotifyOf names them.
const (
	ApprovalWaiting NoticeType = "approval.waiting"
	ApprovalExpired NoticeType = "approval.expired"
	RunStalled      NoticeType = "run.stalled"
	ApprovalDecided NoticeType = "approval.decided"
	RunEnded        NoticeType = "run.ended"
)

var (
	usualNotices = []NoticeType{ApprovalWaiting, ApprovalExpired, RunStalled}
	allNotices   = slices.Concat(usualNotices, []NoticeType{ApprovalDecided, RunEnded})
)

func checkNoticeTypes(types []NoticeType) error {
	for _, t := range types {
		if !slices.Contains(allNotices, t) {
			return fmt.Errorf("there is no notice of the type %.40q; the types are %q", t, allNotices)
		}
	}
	return nil
}

// A Notice says that a run needs a person, that a person has decided, or that a run has ended.
// It holds ids, names that the graph declares and Weir's own words, and none of the run's content.
type Notice struct {
	// ID is the same each time that this notice is delivered.
	ID   string     `json:"id"`
	Type NoticeType `json:"type"`
	Time time.Time  `json:"timestamp"`
	// Text is one line for a person. It ends with URL.
	Text string `json:"text"`
	// URL is the page in the inbox. It is empty without Config.InboxURL.
	URL   string         `json:"url,omitempty"`
	Run   string         `json:"run"`
	Graph string         `json:"graph"`
	Node  string         `json:"node"`
	Tool  string         `json:"tool,omitempty"`
	Label security.Label `json:"label"`
	// Approval is set in a notice about one, and Violations and Expires unless it has been decided.
	Approval   string               `json:"approval,omitempty"`
	Violations []security.Violation `json:"violations,omitempty"`
	Expires    time.Time            `json:"expires,omitzero"`

	// The rest is set only in a notice of a decision or of a run's end.

	// Status is approved or denied, or else completed, failed or cancelled.
	Status string `json:"status,omitempty"`
	// Caller is the HTTP client that started the run, if one did.
	Caller string `json:"caller,omitempty"`
	// Tags are the run's, and By is who decided. Both count as private.
	Tags []string `json:"tags,omitempty"`
	By   string   `json:"by,omitempty"`
	// Effects are those of a run that has ended. Each has the fields Call, Node, Tool, Outcome, Note, Label and Time.
	Effects []wire.Effect `json:"effects,omitempty"`
	// Withheld says that Label is above Config.NotifyCap, or that the run has over 1,000 effects.
	// A decision then lacks its Node and Tool, and a run may lack some of its Effects.
	Withheld bool `json:"withheld,omitempty"`
}

// notices returns those that a task's journal calls for. They go into history, so they hold only what is there already.
func (c Config) notices(task wire.Task) (all []Notice) {
	if task.Journal == nil {
		return nil
	}
	wanted := c.NotifyOf
	if wanted == nil {
		wanted = usualNotices
	}
	add := func(n Notice, subject, page string) {
		n.ID = noticeID(task.RunKey, n.Type, subject)
		if c.InboxURL != "" {
			n.URL = strings.TrimRight(c.InboxURL, "/") + page
			n.Text += ": " + n.URL
		}
		if slices.Contains(wanted, n.Type) {
			all = append(all, n)
		}
	}
	for _, a := range task.Journal.Approvals {
		if n, ok := approvalNotice(a); ok {
			add(n, a.ID, "/approvals/"+a.ID)
		}
	}
	r := task.Journal.Run
	if r == nil {
		return all
	}
	for _, s := range r.Stalls {
		add(Notice{
			Type: RunStalled, Time: r.Updated, Text: fmt.Sprintf("%s is stalled at %s (%s)", r.Graph, s.Node, s.Failure.Kind),
			Run: r.ID, Graph: r.Graph, Node: s.Node, Tool: s.Tool, Label: r.Label,
		}, s.ID, "/runs/"+url.PathEscape(r.ID))
	}
	if r.Status.Closed() {
		add(Notice{
			Type: RunEnded, Time: r.Updated, Text: fmt.Sprintf("a run of %s has ended as %s", r.Graph, r.Status),
			Run: r.ID, Graph: r.Graph, Label: r.Label, Status: string(r.Status),
		}, "", "/runs/"+url.PathEscape(r.ID))
	}
	return all
}

func approvalNotice(a wire.Approval) (n Notice, ok bool) {
	n = Notice{Run: a.Run, Graph: a.Graph, Label: a.Label, Approval: a.ID}
	switch a.Status {
	case wire.Approved, wire.Denied:
		n.Type, n.Time, n.Text, n.Status = ApprovalDecided, a.Decided, fmt.Sprintf("a call of %s was %s", a.Graph, a.Status), string(a.Status)
		if n.Time.IsZero() { // A run of the first release does not record it.
			n.Time = time.Now().UTC()
		}
		return n, true
	case wire.Pending:
		n.Type, n.Time, n.Text = ApprovalWaiting, a.Asked, fmt.Sprintf("%s waits for approval to call %s", a.Graph, a.Tool)
		if a.Approvers.Caller {
			n.Text = fmt.Sprintf("%s waits for its caller to confirm a call of %s", a.Graph, a.Tool)
		}
	case wire.Expired:
		n.Type, n.Time, n.Text = ApprovalExpired, a.Expires, fmt.Sprintf("%s did not call %s, since nobody decided in time", a.Graph, a.Tool)
	default:
		return n, false
	}
	n.Node, n.Tool, n.Expires = a.Node, a.Tool, a.Expires
	for _, v := range a.Violations {
		n.Violations = append(n.Violations, v.Violation)
	}
	return n, true
}

// complete adds to a notice what the gate lets its receiver have from the store. It
// returns [store.ErrNotFound] while the notice would overtake the record that it tells of.
func (c Config) complete(ctx context.Context, g *spec.Graph, n Notice) (Notice, error) {
	if n.Type != RunEnded && n.Approval == "" {
		return n, nil
	}
	s, private := store.Of(c.Client), security.Cleared(c.NotifyCap, security.NewLabel(security.Untrusted, security.Private))
	var run wire.Run
	var err error
	if n.Type == RunEnded {
		if run, err = endedRun(ctx, s, n); err != nil {
			return n, err
		}
		var steps []wire.Step
		steps, err = s.Steps(ctx, run.Key, 0)
		n.Effects, n.Withheld = wire.Effects(g, run, steps, c.NotifyCap)
	} else {
		row, missing := s.Approval(ctx, n.Approval)
		if missing != nil || n.Type != ApprovalDecided {
			return n, missing
		} else if row.Doc.Status == wire.Pending {
			return n, store.ErrNotFound
		}
		if n.Withheld = !security.Cleared(c.NotifyCap, n.Label); !n.Withheld {
			n.Node, n.Tool = row.Doc.Node, row.Doc.Tool
		}
		if private && !n.Withheld {
			n.By = row.Doc.Decider.By
		}
		run, err = s.RunByKey(ctx, row.Key)
	}
	if n.Caller = run.Caller; private && err == nil {
		n.Tags, err = s.Tags(ctx, run.Key)
	}
	return n, err
}

// endedRun returns the run whose end a notice tells. Temporal's own tools can give several runs one id.
func endedRun(ctx context.Context, s *store.Store, n Notice) (wire.Run, error) {
	runs, err := s.RunsByID(ctx, n.Run)
	for _, r := range runs {
		if r.Status.Closed() && noticeID(r.Key, RunEnded, "") == n.ID {
			return r, nil
		}
	}
	return wire.Run{}, cmp.Or(err, store.ErrNotFound)
}

func noticeID(run string, t NoticeType, subject string) string {
	return "notice-" + wire.Digest(run, string(t), subject)[:24]
}
