package gateway

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/problem"
)

// openRunsRetry is what a caller with too many open runs is told to wait. Nobody knows when one will end.
const openRunsRetry = 5 * time.Second

// Limits bound each caller of one graph. A zero field means no limit.
type Limits struct {
	// StartsPerMinute is counted by this gateway alone. A minute's starts may come at once.
	StartsPerMinute int
	// OpenRuns is counted in the store, across all gateways.
	OpenRuns int
}

// rates holds a limiter for each caller. Callers are the auth service's clients, so there are few.
type rates struct {
	mu       sync.Mutex
	limiters map[string]*rate.Limiter
}

// limitRate counts a request to start a run, or refuses it.
func (g *Gateway) limitRate(caller string) error {
	limit := g.Limits.StartsPerMinute
	if limit <= 0 {
		return nil
	}
	g.rates.mu.Lock()
	defer g.rates.mu.Unlock()
	limiter := g.rates.limiters[caller]
	if limiter == nil {
		limiter = rate.NewLimiter(rate.Limit(float64(limit)/time.Minute.Seconds()), limit)
		g.rates.limiters[caller] = limiter
	}
	if limiter.Allow() {
		return nil
	}
	wait := time.Duration((1 - limiter.Tokens()) / float64(limiter.Limit()) * float64(time.Second))
	return tooMany(max(wait, time.Second), "a caller may start %d runs of this graph in a minute", limit)
}

// limitOpenRuns counts the run with this id as one of the caller's, or refuses it.
func (g *Gateway) limitOpenRuns(ctx context.Context, caller, id string) error {
	limit := g.Limits.OpenRuns
	if limit <= 0 {
		return nil
	}
	if admitted, err := g.store.Admit(ctx, g.Graph.Name, caller, id, limit); admitted || err != nil {
		return err
	}
	return tooMany(openRunsRetry, "a caller may have %d open runs of this graph; let one end, or cancel it", limit)
}

func tooMany(wait time.Duration, format string, limit int) error {
	p := problem.New(http.StatusTooManyRequests, fmt.Sprintf(format, limit))
	p.RetryAfter = wait
	return p
}
