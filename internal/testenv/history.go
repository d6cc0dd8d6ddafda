package testenv

import (
	"strings"
	"testing"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/proxy"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/encoding/prototext"
)

// Histories returns the history of each Temporal run of a workflow, across checkpoints, oldest first.
func Histories(t testing.TB, c client.Client, id string) []*history.History {
	t.Helper()
	var all []*history.History
	for run := ""; ; {
		h := new(history.History)
		for events := c.GetWorkflowHistory(t.Context(), id, run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			event, err := events.Next()
			if err != nil {
				t.Fatal(err)
			}
			h.Events = append(h.Events, event)
		}
		all = append([]*history.History{h}, all...)
		if run = h.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId(); run == "" {
			return all
		}
	}
}

// HistoryText returns every event of a workflow, and every payload in them decoded, as one text to search.
func HistoryText(t testing.TB, c client.Client, id string) string {
	t.Helper()
	var text strings.Builder
	for _, h := range Histories(t, c, id) {
		text.WriteString(prototext.Format(h))
		err := proxy.VisitPayloads(t.Context(), h, proxy.VisitPayloadsOptions{
			Visitor: func(_ *proxy.VisitPayloadsContext, payloads []*common.Payload) ([]*common.Payload, error) {
				for _, p := range payloads {
					text.Write(p.GetData())
					text.WriteByte('\n')
				}
				return payloads, nil
			},
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return text.String()
}
