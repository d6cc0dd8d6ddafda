// Package worker hosts graphs.
//
// [Run] hosts them on Temporal workers of their own until it is told to stop.
// [Register] adds them to a Temporal worker of yours. [Handler] is their HTTP API.
//
// Metrics and traces go to OpenTelemetry's global providers, if the program sets them.
package worker

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/sdk/worker"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

// Config is what graphs run with.
type Config struct {
	// Client gives the Temporal connection and the store. It is required.
	Client *starter.Client
	// Model serves the agents that have none of their own. Nil means the one that
	// OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL name.
	Model *graph.Model
	// TaskQueue is where the graphs are hosted. Empty means each graph's name.
	TaskQueue string

	// Tokens is the graphs' identity, and Peers gives the base URL of each graph
	// that they call. Graphs that call none need neither.
	Tokens *token.Source
	Peers  map[string]string
	// Verifier checks the grants of signed approvals and the tokens of HTTP callers.
	// A worker that has neither needs none.
	Verifier *token.Verifier

	// Notify is called at least once for each notice, and again after an error, for
	// up to a week; no run waits for it. See [Webhook]. Nil means no notices.
	Notify func(context.Context, Notice) error
	// NotifyOf are the types of notice that it gets. Nil means [ApprovalWaiting], [ApprovalExpired] and [RunStalled].
	NotifyOf []NoticeType
	// NotifyCap is the most confidential data that a notice of a decision or of a run's end may tell of. Zero means public.
	NotifyCap security.Confidentiality
	// InboxURL is the address of weir console, which notices link to. Empty means no links.
	InboxURL string

	// Protocols are what [Handler] serves beside the plain HTTP API.
	Protocols []Protocol
	// Limits bound each caller of the HTTP API.
	Limits CallerLimits
	// Retention is how long the content of the graphs' runs is kept after they have
	// ended. Steps and audit records stay. Zero means for ever. [Register] ignores it.
	Retention time.Duration

	// CheckpointEvery is the most activities that a new run starts between two
	// checkpoints. Zero means 5,000. Temporal may call for one sooner.
	CheckpointEvery int
	// DrainTimeout is how long stopping waits for steps in flight. Zero means two minutes.
	DrainTimeout time.Duration
	// Logger gets no content of any run. Nil means slog.Default().
	Logger *slog.Logger
}

// CallerLimits bound what one client may start in one graph. Past either, the HTTP
// API answers 429. A zero field means no limit.
type CallerLimits struct {
	// StartsPerMinute is counted in each process. A minute's starts may come at once.
	StartsPerMinute int
	// OpenRuns is counted in the store, across all processes.
	OpenRuns int
}

// Start hosts graphs until stop is called, which waits for the steps in flight.
func Start(ctx context.Context, config Config, graphs ...graph.Any) (stop func(), err error) {
	if config.Client == nil {
		return nil, errNoClient
	}
	temporal, _, err := config.Client.Temporal()
	if err != nil {
		return nil, err
	}
	if config.DrainTimeout == 0 {
		config.DrainTimeout = 2 * time.Minute
	}
	workers, identity := map[string]worker.Worker{}, newIdentity()
	for _, g := range graphs {
		queue := config.queue(g)
		if workers[queue] == nil {
			workers[queue] = worker.New(temporal, queue, worker.Options{
				Identity:                     identity,
				WorkerStopTimeout:            config.DrainTimeout,
				MaxHeartbeatThrottleInterval: heartbeatEvery,
				// Checkpoints of large runs take a while to decode on a busy machine.
				DeadlockDetectionTimeout: 8 * time.Second,
			})
		}
		if err := Register(ctx, workers[queue], config, g); err != nil {
			return nil, err
		}
	}
	leave, err := config.attend(ctx, identity, graphs)
	if err != nil {
		return nil, err
	}
	stop = sync.OnceFunc(func() {
		defer leave()
		var stopping sync.WaitGroup
		for _, w := range workers {
			stopping.Go(w.Stop)
		}
		stopping.Wait()
	})
	for queue, w := range workers {
		if err := w.Start(); err != nil {
			stop()
			return nil, fmt.Errorf("poll the task queue %s: %w", queue, err)
		}
	}
	return stop, nil
}

// Run hosts graphs until ctx ends, then waits for the steps in flight. With a
// context from signal.NotifyContext, a SIGTERM drains the worker.
func Run(ctx context.Context, config Config, graphs ...graph.Any) error {
	stop, err := Start(ctx, config, graphs...)
	if err != nil {
		return err
	}
	<-ctx.Done()
	stop()
	return nil
}
