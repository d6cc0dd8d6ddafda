package summaries_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/graph/yamlgraph"
	"github.com/weir/weir/weirtest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// This is what weir test does.
func TestCases(t *testing.T) {
	g, err := yamlgraph.Load(t.Context(), "summaries.yaml", yamlgraph.Offline())
	check(t, err)
	weirtest.Cases(t, g, "summaries.test.yaml")
}

// Here the tools do run, on a copy of the folder.
func TestEachFileIsSummarised(t *testing.T) {
	if _, err := exec.LookPath("mcp-server-filesystem"); err != nil && os.Getenv("WEIR_NO_SKIP") == "" {
		t.Skip(err)
	}
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(".")))
	check(t, os.Mkdir(filepath.Join(dir, "folder", "old notes"), 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "folder", "old notes", "café, 2.txt"), []byte("Menu\nSoup."), 0o600))
	g, err := yamlgraph.Load(t.Context(), filepath.Join(dir, "summaries.yaml"))
	check(t, err)
	defer g.Close()

	for pattern, want := range map[string]map[string]string{
		"**/*.txt": {"boiler.txt": "Boiler service", "garden.txt": "Garden rota", "café, 2.txt": "Menu"},
		"*.pdf":    {},
	} {
		r := weirtest.Run(t, g, json.RawMessage(`{"pattern":"`+pattern+`"}`), weirtest.Script(weirtest.Answer("A summary."))).WantCompleted()
		var output struct {
			Count int
			Files []struct{ Path string }
		}
		check(t, json.Unmarshal(r.Output, &output))
		for i, file := range output.Files {
			if title := want[filepath.Base(file.Path)]; title == "" || !strings.Contains(r.Requests[i], title) {
				t.Errorf("for %s the model was sent %s", file.Path, r.Requests[i])
			}
		}
		if output.Count != len(want) || len(output.Files) != len(want) || r.Label.String() != "untrusted/private" {
			t.Errorf("%s gave %s, which is %s", pattern, r.Output, r.Label)
		}
	}
}
