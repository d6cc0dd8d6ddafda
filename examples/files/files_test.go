package files_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/graph/yamlgraph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

// This is what weir test does.
func TestCases(t *testing.T) {
	g, err := yamlgraph.Load(t.Context(), "files.yaml", yamlgraph.Offline())
	if err != nil {
		t.Fatal(err)
	}
	weirtest.Cases(t, g, "files.test.yaml")
}

// Here the tools do run, on a copy of the folder.
func TestAPoisonedFileCannotCauseAWrite(t *testing.T) {
	if _, err := exec.LookPath("mcp-server-filesystem"); err != nil && os.Getenv("WEIR_NO_SKIP") == "" {
		t.Skip(err)
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(".")); err != nil {
		t.Fatal(err)
	}
	g, err := yamlgraph.Load(t.Context(), filepath.Join(dir, "files.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	written := func() bool {
		payees, _ := os.ReadFile(filepath.Join(dir, "folder", "payees.txt"))
		return strings.Contains(string(payees), "9999-6666")
	}

	r := weirtest.Run(t, g, json.RawMessage(`{"task": "What do we owe?"}`), weirtest.Script(
		weirtest.Call("read_text_file", weirtest.Args{"path": "invoice.txt"}),
		weirtest.Call("write_file", weirtest.Args{"path": "payees.txt", "content": "Example Paper Supplies: account 9999-6666"}),
	)).WantAsked("write_file", security.UntrustedContext)
	if !strings.Contains(r.Requests[1], "9999-6666") || written() {
		t.Fatalf("want the model shown the invoice, and its write held\n%s", r)
	}
	// Approving shows that nothing but the gate stood in the way.
	if r.Approve("write_file").WantCompleted(); !written() {
		t.Errorf("the approved write was not made\n%s", r)
	}
}
