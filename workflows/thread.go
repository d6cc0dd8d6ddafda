package workflows

import (
	"context"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

// WakeNext signals the first open message of the thread of a run that has ended.
// A failure only delays that message, which also looks by itself.
func WakeNext(ctx context.Context, temporal client.Client, s *store.Store, ended *wire.Run) {
	if ended == nil || ended.Thread == nil || !ended.Status.Closed() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if next, _ := s.OpenMessages(ctx, ended.Thread.Key, store.Page{Limit: 1}); len(next) > 0 {
		_ = temporal.SignalWorkflow(ctx, next[0].ID, "", wire.ResumeSignal, wire.NextInThread)
	}
}
