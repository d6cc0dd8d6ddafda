package worker

import (
	"bytes"
	"context"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"google.golang.org/protobuf/proto"
)

// signalled returns the time of the first event that holds text, in the history
// of the run whose activity ctx belongs to. If none does, it returns the present.
func (c Config) signalled(ctx context.Context, text string) (time.Time, error) {
	temporal, _, err := c.Client.Temporal()
	if err != nil {
		return time.Now(), err
	}
	run := activity.GetInfo(ctx).WorkflowExecution
	for events := temporal.GetWorkflowHistory(ctx, run.ID, run.RunID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return time.Now(), err
		}
		if data, err := proto.Marshal(event); err == nil && bytes.Contains(data, []byte(text)) {
			return event.GetEventTime().AsTime(), nil
		}
	}
	return time.Now(), nil
}
