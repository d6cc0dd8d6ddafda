package worker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// NoticeType says what a [Notice] is about.
type NoticeType string

// The types of notice.
const (
	ApprovalWaiting NoticeType = "approval.waiting"
	ApprovalExpired NoticeType = "approval.expired"
	RunStalled      NoticeType = "run.stalled"
)

// A Notice says that a run needs a person. It holds the run's id, names that
// the graph declares and Weir's own words, and none of the run's content.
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
	// Approval, Violations and Expires are empty for a stall.
	Approval   string               `json:"approval,omitempty"`
	Violations []security.Violation `json:"violations,omitempty"`
	Expires    time.Time            `json:"expires,omitzero"`
}

// These reach history, which the receiver's own words must not.
var (
	errNotQueued    = errors.New("a notice could not be queued in Temporal; the step will be tried again")
	errNotDelivered = errors.New("the notice was not delivered; the worker's log says why")
	errNoNotify     = errors.New("this worker has no Notify function or webhook")
)

// noticeName is the type of a graph's notice workflow, and of its activity.
func noticeName(graph string) string { return graph + ":notice" }

// notifying makes an activity start a workflow for each notice in its journal.
// It does so first, since the task that the journal rides on may take hours.
func (c Config) notifying(do activities.Activity) activities.Activity {
	if c.Notify == nil {
		return do
	}
	return func(ctx context.Context, task wire.Task) (wire.Result, error) {
		for _, n := range c.notices(task) {
			if err := c.enqueue(ctx, n); err != nil {
				c.Logger.WarnContext(ctx, "a notice could not be queued", "graph", n.Graph, "run", n.Run, "error", err)
				return wire.Result{}, errNotQueued
			}
		}
		return do(ctx, task)
	}
}

func (c Config) enqueue(ctx context.Context, n Notice) error {
	temporal, _, err := c.Client.Temporal()
	if err != nil {
		return err
	}
	_, err = temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: n.ID, TaskQueue: activity.GetInfo(ctx).TaskQueue,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
	}, noticeName(n.Graph), n)
	if _, queued := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); queued {
		return nil
	}
	return err
}

func (c Config) notices(task wire.Task) (all []Notice) {
	if task.Journal == nil {
		return nil
	}
	add := func(n Notice, subject, page string) {
		n.ID = "notice-" + wire.Digest(task.RunKey, string(n.Type), subject)[:24]
		if c.InboxURL != "" {
			n.URL = strings.TrimRight(c.InboxURL, "/") + page
			n.Text += ": " + n.URL
		}
		all = append(all, n)
	}
	for _, a := range task.Journal.Approvals {
		n := Notice{Run: a.Run, Graph: a.Graph, Node: a.Node, Tool: a.Tool, Label: a.Label, Approval: a.ID, Expires: a.Expires}
		for _, v := range a.Violations {
			n.Violations = append(n.Violations, v.Violation)
		}
		switch a.Status {
		case wire.Pending:
			n.Type, n.Time, n.Text = ApprovalWaiting, a.Asked, fmt.Sprintf("%s waits for approval to call %s", a.Graph, a.Tool)
		case wire.Expired:
			n.Type, n.Time, n.Text = ApprovalExpired, a.Expires, fmt.Sprintf("%s did not call %s, since nobody decided in time", a.Graph, a.Tool)
		default:
			continue
		}
		add(n, a.ID, "/approvals/"+a.ID)
	}
	if r := task.Journal.Run; r != nil {
		for _, s := range r.Stalls {
			add(Notice{
				Type: RunStalled, Time: r.Updated, Text: fmt.Sprintf("%s is stalled at %s (%s)", r.Graph, s.Node, s.Failure.Kind),
				Run: r.ID, Graph: r.Graph, Node: s.Node, Tool: s.Tool, Label: r.Label,
			}, s.ID, "/runs/"+url.PathEscape(r.ID))
		}
	}
	return all
}

// deliver is the activity of a notice's workflow.
func (c Config) deliver(ctx context.Context, n Notice) error {
	if c.Notify == nil {
		return errNoNotify
	}
	// A drain need not wait for a slow receiver: the next worker tries again.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-activity.GetWorkerStopChannel(ctx):
			cancel()
		case <-ctx.Done():
		}
	}()

	var err error
	if n.Approval != "" { // The notice must not overtake the approval that it links to.
		if _, err = store.Of(c.Client).Approval(ctx, n.Approval); errors.Is(err, store.ErrNotFound) {
			return errors.New("the approval is not in the store yet")
		}
	}
	if err == nil {
		err = c.Notify(ctx, n)
	}
	meters().notices.Add(ctx, 1, with("graph", n.Graph, "type", string(n.Type), "delivered", fmt.Sprint(err == nil)))
	if err == nil {
		return nil
	} else if errors.Is(err, errGone) {
		c.Logger.ErrorContext(ctx, "a notice was dropped", "graph", n.Graph, "run", n.Run, "notice", n.ID, "error", err)
		return temporal.NewNonRetryableApplicationError(errNotDelivered.Error(), "gone", nil)
	}
	c.Logger.WarnContext(ctx, "a notice was not delivered, and will be tried again", "graph", n.Graph, "run", n.Run, "notice", n.ID, "error", err)
	later, _ := errors.AsType[retryAfterError](err) // A zero wait leaves it to the retry policy.
	return temporal.NewApplicationErrorWithOptions(errNotDelivered.Error(), "", temporal.ApplicationErrorOptions{NextRetryDelay: later.wait})
}
