package devstack

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/starter"
)

// maintain looks after the runs of all graphs in the store, hosted or not, until the stack is closed.
func (s *Stack) maintain(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	s.onClose(func() error { cancel(); background.Wait(); return nil })
	background.Go(func() {
		s.Client.Maintain(ctx, starter.Maintenance{Retention: s.config.Retention, Logger: s.config.Logger})
	})
	if s.config.Retention <= 0 || local.Outside() { // Another cluster has its own retention.
		return
	}
	background.Go(func() {
		for {
			if err := s.deleteHistories(ctx, time.Now().Add(-s.config.Retention)); err != nil && ctx.Err() == nil {
				s.config.Logger.WarnContext(ctx, "old histories were not deleted, and will be tried again", "error", err)
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(min(max(s.config.Retention, 5*time.Second), time.Hour)):
			}
		}
	})
}

// deleteHistories deletes the workflows that closed before a time. The namespace's
// own retention would not do, since a change to it spares those that have closed already.
func (s *Stack) deleteHistories(ctx context.Context, before time.Time) error {
	temporal, namespace, err := s.Client.Temporal()
	if err != nil {
		return err
	}
	list := &workflowservice.ListWorkflowExecutionsRequest{Namespace: namespace, Query: fmt.Sprintf("CloseTime < '%s'", before.UTC().Format(time.RFC3339))}
	for {
		page, err := temporal.ListWorkflow(ctx, list)
		if err != nil {
			return err
		}
		for _, closed := range page.GetExecutions() {
			// Reading the run records how it ended, if it was terminated. A workflow that is no run is not found.
			if _, err := s.Client.Run(ctx, closed.GetExecution().GetWorkflowId()); err != nil && !errors.Is(err, starter.ErrNotFound) {
				return err
			}
			_, err := temporal.WorkflowService().DeleteWorkflowExecution(ctx, &workflowservice.DeleteWorkflowExecutionRequest{Namespace: namespace, WorkflowExecution: closed.GetExecution()})
			if _, gone := errors.AsType[*serviceerror.NotFound](err); err != nil && !gone {
				return err
			}
		}
		if list.NextPageToken = page.GetNextPageToken(); len(list.NextPageToken) == 0 {
			return nil
		}
	}
}
