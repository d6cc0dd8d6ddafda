package release

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.temporal.io/api/temporalproto"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/starter"
)

var update = flag.String("update", "", "pin this checkout as the `RELEASE` of that name, in files that do not exist yet")

// TestPin records a release's fixtures. They hold the name of the host that it runs on.
func TestPin(t *testing.T) {
	if *update == "" {
		t.Skip("opt-in: give -update RELEASE")
	}
	release := filepath.Join("testdata", *update)
	check(t, os.MkdirAll(filepath.Join(release, "histories"), 0o750))

	var before []string
	if !t.Run("freeze", func(t *testing.T) {
		s := openSite(t, filepath.Join(t.TempDir(), "data"), &program{frozen: true})
		s.startRuns()
		s.kill()
		before, _ = s.state()
		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		check(t, errors.Join(archive.AddFS(os.DirFS(s.folder)), archive.Close()))
		add(t, filepath.Join(release, "data.zip"), packed.Bytes())
	}) {
		return
	}

	s := unpack(t, release)
	o := s.finish()
	o.Before = before
	add(t, filepath.Join(release, "outcome.json"), append(must(json.MarshalIndent(o, "", "  "))(t), '\n'))
	for id := range o.Runs {
		_ = s.temporal.GetWorkflow(s.ctx, id, "").Get(s.ctx, nil) // The store hears of the end before Temporal does.
		for i, history := range testenv.Histories(t, s.temporal, id) {
			var file bytes.Buffer
			zipped := gzip.NewWriter(&file)
			must(zipped.Write(must(temporalproto.CustomJSONMarshalOptions{}.Marshal(history))(t)))(t)
			check(t, zipped.Close())
			add(t, filepath.Join(release, "histories", fmt.Sprintf("%s-%d.json.gz", id, i+1)), file.Bytes())
		}
	}
}

// add writes a file, unless it exists: a fixture is never recorded again.
func add(t *testing.T, path string, data []byte) {
	file := must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600))(t)
	must(file.Write(data))(t)
	check(t, file.Close())
}

// startRuns leaves a run in each state that a release can leave one in.
func (s *site) startRuns() {
	start := func(graph, id string) {
		s.weir("start", graph, "--id", id, "--input",
			`{"customer":"ana","items":[{"name":"a"},{"name":"b"},{"name":"slow-c"},{"name":"slow-d"},{"name":"e"}]}`)
	}
	s.weir("run", "booking", "--id", "booked", "--input", "@examples/lisbon.json")
	start("errand", "finished")
	s.approve("finished")
	s.await("finished", starter.Completed)
	start("hurried", "expired")
	s.await("expired", starter.Completed)
	for id, graph := range map[string]string{"waiting": "errand", "to-cancel": "errand", "waiting-signed": "signed"} {
		start(graph, id)
		s.await(id, starter.Waiting)
	}
	start("remit", "stalled")
	s.await("stalled", starter.Stalled)

	start("parcels", "mid-map")
	start("trip", "compensating")
	start(checkpointed, "past-checkpoint")
	const slowCalls = 4 // Two in the map, and one in each of the others.
	for _, hanging := s.state(); hanging < slowCalls; _, hanging = s.state() {
		check(s.T, s.ctx.Err())
		time.Sleep(50 * time.Millisecond)
	}
}
