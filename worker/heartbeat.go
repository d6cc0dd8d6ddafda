package worker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/engine/wire"
)

const (
	heartbeatEvery = 2 * time.Second
	// heartbeatPatience bounds one heartbeat, so that another can follow before Temporal gives the attempt up.
	heartbeatPatience = 4 * time.Second
	// maxPollDelay is the longest that a caller goes without looking at its callee.
	maxPollDelay = time.Minute
)

// peerWaits bounds the activity slots of this process that only wait for another graph.
var peerWaits = make(chan struct{}, 64)

// A pulse tells Temporal that one attempt at an activity is alive, and whether
// it or an earlier one has claimed its effect.
type pulse struct {
	temporal client.Client
	cancel   context.CancelFunc
	claimed  atomic.Bool
}

type pulseKey struct{}

// beat ends the attempt only if Temporal says so. The SDK's own heartbeat would
// also end it when Temporal is out of reach for a moment.
func (p *pulse) beat(ctx context.Context) {
	var details []any
	if p.claimed.Load() {
		details = []any{"claimed"}
	}
	if p.temporal == nil { // The worker is the user's own, and Config.Client has only the store.
		activity.RecordHeartbeat(ctx, details...)
		return
	}
	bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), heartbeatPatience)
	defer cancel()
	err := p.temporal.RecordActivityHeartbeat(bounded, activity.GetInfo(ctx).TaskToken, details...)
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone || temporal.IsCanceledError(err) ||
		errors.Is(err, activity.ErrActivityPaused) || errors.Is(err, activity.ErrActivityReset) {
		p.cancel()
	}
}

// witness keeps a second record of each claim in Temporal, as the details of a heartbeat.
type witness struct{}

func (witness) Saw(ctx context.Context) bool { return activity.HasHeartbeatDetails(ctx) }

func (witness) Tell(ctx context.Context) {
	if p, ok := ctx.Value(pulseKey{}).(*pulse); ok {
		p.claimed.Store(true)
		p.beat(ctx)
	}
}

// beating makes an activity send heartbeats while it runs.
func (c Config) beating(do activities.Activity) activities.Activity {
	server, _, _ := c.Client.Temporal() // It is nil beside an error.
	return func(ctx context.Context, task wire.Task) (wire.Result, error) {
		if activity.GetInfo(ctx).IsLocalActivity {
			return do(ctx, task)
		}
		p, done := &pulse{temporal: server}, make(chan struct{})
		p.claimed.Store(activity.HasHeartbeatDetails(ctx))
		ctx, p.cancel = context.WithCancel(context.WithValue(ctx, pulseKey{}, p))
		defer p.cancel()
		defer close(done)
		go func() {
			for ticks := time.Tick(heartbeatEvery); ; {
				select {
				case <-ticks:
					p.beat(ctx)
				case <-done:
					return
				}
			}
		}()
		r, err := do(ctx, task)
		if errors.Is(err, wire.ErrCalleeOpen) {
			// Between attempts the activity holds no slot, and they add nothing to history.
			n := min(time.Duration(activity.GetInfo(ctx).Attempt), 100)
			err = temporal.NewApplicationErrorWithOptions(err.Error(), "waiting", temporal.ApplicationErrorOptions{
				NextRetryDelay: min(n*n*100*time.Millisecond, maxPollDelay), Category: temporal.ApplicationErrorCategoryBenign,
			})
		}
		return r, err
	}
}
