package worker

import (
	"context"
	"strings"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/weir/weir/internal/engine/wire"
)

var searchAttributes = []string{wire.StatusAttribute, wire.IntegrityAttribute, wire.ConfidentialityAttribute}

// ensureSearchAttributes reports whether the cluster knows Weir's search
// attributes, after adding them if it allows that. One that it does not know
// would hang every run that set it.
func (c Config) ensureSearchAttributes(ctx context.Context) bool {
	temporal, namespace, err := c.Client.Temporal()
	if err != nil || namespace == "" {
		return false
	}
	if err = addSearchAttributes(ctx, temporal, namespace); err == nil {
		return true
	}
	// A cluster may keep its operator service to itself. It still refuses a query that names an unknown attribute.
	query := strings.Join(searchAttributes, " = 'none' AND ") + " = 'none'"
	if _, unknown := temporal.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Namespace: namespace, Query: query}); unknown == nil {
		return true
	}
	c.Logger.WarnContext(ctx, "runs go without search attributes; register them as Keyword, and restart the worker", "attributes", searchAttributes, "error", err)
	return false
}

func addSearchAttributes(ctx context.Context, temporal client.Client, namespace string) error {
	known, err := temporal.OperatorService().ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: namespace})
	missing := map[string]enums.IndexedValueType{}
	for _, name := range searchAttributes {
		if known.GetCustomAttributes()[name] != enums.INDEXED_VALUE_TYPE_KEYWORD {
			missing[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
		}
	}
	if err == nil && len(missing) > 0 {
		_, err = temporal.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{Namespace: namespace, SearchAttributes: missing})
	}
	return err
}
