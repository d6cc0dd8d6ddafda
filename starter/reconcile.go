package starter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/workflows"
)

// describe returns one execution of a workflow or, with an empty key, its latest. It is nil if Temporal has none.
func (c *Client) describe(ctx context.Context, id, key string) (*workflow.WorkflowExecutionInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	d, err := c.config.Temporal.DescribeWorkflowExecution(ctx, id, key)
	if _, absent := errors.AsType[*serviceerror.NotFound](err); absent {
		return nil, nil
	}
	return d.GetWorkflowExecutionInfo(), err
}

func goesOn(info *workflow.WorkflowExecutionInfo) bool {
	return info != nil && (info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING ||
		info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_PAUSED || info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW)
}

// reconcile brings the record of an open run into line with Temporal, as far as it can.
func (c *Client) reconcile(ctx context.Context, r wire.Run) wire.Run {
	if now, err := c.compare(ctx, r); err == nil {
		return now
	}
	return r // The next reader tries again.
}

// compare closes the record of a run whose workflow was ended from outside, and so
// could not do that itself. A run that Temporal does not have is only marked as
// lost, which is undone if it turns up: the right copy of Temporal may yet be restored.
func (c *Client) compare(ctx context.Context, r wire.Run) (wire.Run, error) {
	if r.ID == "" || r.Status.Closed() || c.config.Temporal == nil {
		return r, nil
	}
	info, err := c.describe(ctx, r.ID, "")
	if first := info.GetFirstRunId(); first != "" && first != r.Key { // Another run has the id now.
		if info, err = c.describe(ctx, r.ID, r.Key); goesOn(info) {
			info = nil
		}
	}
	switch lost := store.IsLost(r); {
	case err != nil:
		return r, err
	case info == nil && !lost:
		err = c.store().MarkLost(ctx, r.Key)
	case goesOn(info) && lost:
		err = c.store().MarkFound(ctx, r.Key)
	case info == nil || goesOn(info):
		return r, nil
	default:
		err = c.fail(ctx, r, "its workflow ended in Temporal as "+strings.ToLower(info.GetStatus().String())+", and nothing was compensated; see its history there")
	}
	if err != nil {
		return r, err
	}
	return c.store().RunByKey(ctx, r.Key)
}

// fail closes the record of a run that has no workflow to do so, and withdraws its approvals.
func (c *Client) fail(ctx context.Context, r wire.Run, why string) error {
	if latest, err := c.store().RunByKey(ctx, r.Key); err == nil {
		r = latest
	} else if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if store.IsLost(r) {
		if err := c.store().MarkFound(ctx, r.Key); err != nil { // Its approvals are pending again, and withdrawn below.
			return err
		}
	}
	pending, err := c.store().Pending(ctx, r.Key, store.Page{})
	if err != nil || r.Status.Closed() {
		return err
	}
	const last = wire.ClosedFromOutside
	r.Status, r.Stalls, r.Callees, r.Delay, r.Version, r.Updated = Failed, nil, nil, "", last, time.Now().UTC()
	r.Failure = &wire.Failure{Kind: wire.Permanent, Message: why}
	journal := &wire.Journal{Run: &r}
	for _, a := range pending {
		a.Doc.Status, a.Doc.Version, a.Doc.Decided = wire.Withdrawn, last, r.Updated
		journal.Approvals = append(journal.Approvals, a.Doc)
	}
	if err = c.store().Record(ctx, r.Key, journal); err == nil {
		workflows.WakeNext(ctx, c.config.Temporal, c.store(), &r)
	}
	return err
}

// Abandon ends as failed a run that Temporal does not have, so that it can be
// forgotten. Such a run is stalled, with the kind "lost". Nothing is compensated.
func (c *Client) Abandon(ctx context.Context, id string) error {
	r, err := c.record(ctx, id)
	if err == nil {
		_, _, err = c.Temporal()
	}
	if err == nil {
		r, err = c.compare(ctx, r)
	}
	if err != nil {
		return err
	}
	if !store.IsLost(r) {
		return fmt.Errorf("%w: %s is %s, and only a run that Temporal does not have can be abandoned", ErrState, id, r.Status)
	}
	return c.fail(ctx, r, "it was abandoned, since Temporal did not have it, and nothing was compensated")
}

// unreachable explains why Temporal found no open workflow for a run. Any other error is returned as it is.
func (c *Client) unreachable(ctx context.Context, id string, err error) error {
	if _, gone := errors.AsType[*serviceerror.NotFound](err); !gone {
		return err
	}
	if r, err := c.find(ctx, id); err == nil && store.IsLost(r) {
		return lostError(r)
	}
	return fmt.Errorf("%w: %s has ended", ErrState, id)
}

// errLost is an [ErrState] that does not mean that the run has ended.
var errLost = fmt.Errorf("%w", ErrState)

func lostError(r wire.Run) error {
	return fmt.Errorf("%w: %s: %s. If it is gone for good, end it with weir cancel --abandon", errLost, r.ID, r.Stalls[0].Failure.Message)
}
