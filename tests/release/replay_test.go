package release

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/weir/weir/workflows"
)

// TestPinnedHistoriesReplay fails when today's workflow could not take over a run that a release began.
func TestPinnedHistoriesReplay(t *testing.T) {
	for _, release := range releases(t) {
		var all strings.Builder
		for _, path := range must(filepath.Glob(filepath.Join(release, "histories", "*.json.gz")))(t) {
			data := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path))(t))))(t)))(t)
			all.Write(data)
			history := must(client.HistoryFromJSON(bytes.NewReader(data), client.HistoryJSONOptions{}))(t)
			started := history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
			replayer := worker.NewWorkflowReplayer()
			replayer.RegisterWorkflowWithOptions(workflows.Run, workflow.RegisterOptions{Name: started.GetWorkflowType().GetName()})
			err := replayer.ReplayWorkflowHistoryWithOptions(log.NewStructuredLogger(quiet), history, worker.ReplayWorkflowHistoryOptions{
				OriginalExecution: workflow.Execution{ID: started.GetWorkflowId(), RunID: started.GetOriginalExecutionRunId()},
			})
			if err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		for _, event := range []string{
			"EXECUTION_COMPLETED", "EXECUTION_FAILED", "EXECUTION_CANCELED", "EXECUTION_CONTINUED_AS_NEW",
			"TIMER_FIRED", `"approval"`, `"resume"`, `"signed:weir"`, `"booking.search"`,
		} {
			if !strings.Contains(all.String(), event) {
				t.Errorf("no history in %s has %s", release, event)
			}
		}
	}
}
