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

// A Protocol is a way to call graphs beside the plain HTTP API, with the same tokens, scopes, clearance
// and limits. Each is made by a package below this one, so that a program links only those that it serves.
type Protocol = gateway.Protocol

// Handler returns the HTTP API of the graphs, through which applications and other agents
// call them. It needs Config.Client and, for any graph, Config.Verifier. For each graph G:
//
//	POST /G/invoke                   starts a run, with the scope G:invoke
//	GET  /G/runs, /G/runs/{id}       lists and reads the caller's own runs
//	GET  /G/approvals                lists held calls, with the scope approvals:decide
//	POST /G/approvals/{id}/decision  decides one
//
// Two routes need no token: GET /openapi.json describes these and all other routes,
// and GET /healthz says whether the store and Temporal answer.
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
		served.Limits, served.Verifier, served.Logger = gateway.Limits(config.Limits), config.Verifier, config.Logger
		gateways = append(gateways, served)
	}
	return httpapi.New(gateways, config.Protocols, config.health)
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
