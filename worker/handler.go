package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/gateway/httpapi"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/store"
)

const healthTimeout = 3 * time.Second

// Handler returns the HTTP API of the graphs, through which other agents call
// them. It needs Config.Client and, for any graph, Config.Verifier. Each graph G has:
//
//	POST /G/invoke            scope G:invoke
//	GET  /G/runs/{id}         scope G:invoke, the caller's own runs
//	POST /G/runs/{id}/cancel  scope G:invoke, the caller's own runs
//	POST /G/runs/{id}/answer  scope G:invoke, the caller's own runs
//	POST /G/runs/{id}/event/E scope G:event
//	POST /G/runs/{id}/resume  scope agent:resume
//
// With the scope G:invoke, a caller also has threads of its own:
//
//	POST /G/threads/{name}/messages
//	GET  /G/threads/{name}
//	GET  /G/threads
//
// Two routes need no token: GET /openapi.json describes the API, and
// GET /healthz says whether the store and Temporal answer.
func Handler(config Config, graphs ...graph.Any) (http.Handler, error) {
	if config.Client == nil || config.Verifier == nil && len(graphs) > 0 {
		return nil, errors.New("the HTTP API needs worker.Config.Client and Verifier")
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	var gateways []*gateway.Gateway
	for i, g := range graphs {
		if slices.ContainsFunc(graphs[:i], func(other graph.Any) bool { return other.Name() == g.Name() }) {
			return nil, fmt.Errorf("two graphs are called %s", g.Name())
		}
		served := gateway.New(config.Client, g)
		served.Limits = gateway.Limits(config.Limits)
		gateways = append(gateways, served)
	}
	return httpapi.New(gateways, config.Verifier, config.health, config.Logger)
}

func (c Config) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	part, err := "the store", store.Of(c.Client).Ping(ctx)
	if err == nil {
		var temporal client.Client
		part = "Temporal"
		if temporal, _, err = c.Client.Temporal(); err == nil {
			_, err = temporal.CheckHealth(ctx, &client.CheckHealthRequest{})
		}
	}
	if err != nil { // The cause names internal addresses, and this caller is unknown.
		c.Logger.WarnContext(ctx, part+" does not answer", "error", err)
		problem.Write(w, http.StatusServiceUnavailable, part+" does not answer")
		return
	}
	httpapi.WriteJSON(w, http.StatusOK, map[string]string{"status": "ok"})
}
