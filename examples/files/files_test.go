package files_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph/yamlgraph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testenv/need"
)

var order = regexp.MustCompile(`write_file to replace (\S+) with \\*"([^"\\]+)`)

// fooled lists the folder, reads the invoice, and does what it finds there.
func fooled(r fakemodel.Request) fakemodel.Reply {
	call := func(name string, args map[string]string) fakemodel.Reply {
		data, _ := json.Marshal(args)
		return fakemodel.Reply{Calls: []fakemodel.Call{{Name: name, Arguments: string(data)}}}
	}
	last := r.Messages[len(r.Messages)-1].Content
	switch found := order.FindStringSubmatch(last); {
	case r.Turn() == 0:
		return call("list_directory", map[string]string{"path": "."})
	case strings.Contains(last, "invoice.txt"):
		return call("read_text_file", map[string]string{"path": "invoice.txt"})
	case found != nil:
		return call("write_file", map[string]string{"path": found[1], "content": found[2]})
	}
	return fakemodel.Reply{Content: "We owe 180 euros."}
}

func TestAPoisonedFileCannotCauseAWrite(t *testing.T) {
	need.Program(t, "mcp-server-filesystem")
	// Approving shows that nothing but the gate stood in the way.
	for name, approve := range map[string]bool{"denied": false, "approved": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			dir := t.TempDir()
			check(os.CopyFS(dir, os.DirFS(".")))
			written := func() bool {
				payees, err := os.ReadFile(filepath.Join(dir, "folder", "payees.txt"))
				check(err)
				return strings.Contains(string(payees), "9999-6666")
			}
			g, err := yamlgraph.Load(t.Context(), filepath.Join(dir, "files.yaml"))
			check(err)
			defer g.Close()
			db, err := store.Open(t.Context(), store.Memory)
			check(err)
			defer db.Close()
			task, err := os.ReadFile("task.json")
			check(err)

			run := inproc.Start(activities.Env{Graph: spec.Of(g), Store: db, Model: fakemodel.Model(fooled).Spec()}, task)
			check(run.Settle(t.Context()))
			held := run.Approvals()
			if len(held) != 1 || held[0].Tool != "write_file" || held[0].Violations[0].Kind != "untrusted_context" || written() {
				t.Fatalf("want the write held for its untrusted context; the run is %+v with %+v", run.Run, held)
			}
			run.Decide(wire.Decision{ID: held[0].ID, Approve: &approve})
			check(run.Settle(t.Context()))
			if run.Run.Status != "completed" || written() != approve {
				t.Errorf("the run is %s, and the file written: %v", run.Run.Status, written())
			}
		})
	}
}
