package agents

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/internal/shipped"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/workflows"
)

var update = flag.Bool("update", false, "record the histories in testdata again; runs in flight may then not survive the deploy")

// TestReplay fails when today's workflow could not take over a run that was
// started by the code that recorded testdata.
func TestReplay(t *testing.T) {
	if *update {
		for _, old := range must(filepath.Glob("testdata/*.json.gz"))(t) {
			if err := os.Remove(old); err != nil {
				t.Fatal(err)
			}
		}
		t.Run("record", record)
	}
	var all []byte
	for _, path := range must(filepath.Glob("testdata/*.json.gz"))(t) {
		data := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path))(t))))(t)))(t)
		all = append(all, data...)
		history := must(client.HistoryFromJSON(bytes.NewReader(data), client.HistoryJSONOptions{}))(t)
		started := history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
		replayer := worker.NewWorkflowReplayer()
		for _, name := range shipped.Names() {
			replayer.RegisterWorkflowWithOptions(workflows.Run, workflow.RegisterOptions{Name: name})
		}
		err := replayer.ReplayWorkflowHistoryWithOptions(log.NewStructuredLogger(quiet), history, worker.ReplayWorkflowHistoryOptions{
			OriginalExecution: workflow.Execution{ID: started.GetWorkflowId(), RunID: started.GetOriginalExecutionRunId()},
		})
		if err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	contains(t, string(all), "EXECUTION_SIGNALED", "EXECUTION_CONTINUED_AS_NEW", "EXECUTION_FAILED", "EXECUTION_COMPLETED")
}

func record(t *testing.T) {
	t.Run("approval", func(t *testing.T) {
		w := newWorld(t, setup{})
		id := w.start("booking", "lisbon", fields{"auto_book_under": nil})
		w.check(w.client.Approve(w.ctx, w.asked(id, "reserve_hotel").ID))
		w.check(w.client.Approve(w.ctx, w.asked(id, "reserve_flight").ID))
		w.check(w.client.Deny(w.ctx, w.asked(id, "send_mail").ID))
		w.ends(id, starter.Completed)
		w.save("booking-approval", id)
		w.save("search", w.searchRun())
	})
	t.Run("compensation", func(t *testing.T) {
		w := newWorld(t, setup{checkpointEvery: 6})
		id := w.start("booking", "lisbon", fields{"auto_book_under": nil})
		w.check(w.client.Approve(w.ctx, w.asked(id, "reserve_hotel").ID))
		w.check(w.client.Deny(w.ctx, w.asked(id, "reserve_flight").ID))
		w.ends(id, starter.Failed)
		w.holds("lis-miradouro cancelled")
		w.save("booking-compensation", id)
	})
	t.Run("triage", func(t *testing.T) {
		w := newTriage(t, "triage", setup{})
		id := w.start("triage", "triage", nil)
		w.ends(id, starter.Completed)
		w.save("triage", id)
	})
}

// save writes one file for each of the run's histories, without the name of this host.
func (w *world) save(name, id string) {
	temporal, _ := rig.Temporal(w.t)
	_ = temporal.GetWorkflow(w.ctx, id, "").Get(w.ctx, nil) // The store hears of the end before Temporal does.
	host := regexp.MustCompile(`\b` + regexp.QuoteMeta(must(os.Hostname())(w.t)) + `([@:"])`)
	for i, history := range rig.Histories(w.t, temporal, id) {
		var file bytes.Buffer
		zipped := gzip.NewWriter(&file)
		must(zipped.Write(host.ReplaceAll(must(temporalproto.CustomJSONMarshalOptions{}.Marshal(history))(w.t), []byte("host$1"))))(w.t)
		w.check(zipped.Close())
		w.check(os.WriteFile(fmt.Sprintf("testdata/%s-%d.json.gz", name, i+1), file.Bytes(), 0o600))
	}
}
