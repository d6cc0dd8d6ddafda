package summaries_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph/yamlgraph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testenv/need"
)

// title answers with the first line of the file that it is shown.
func title(r fakemodel.Request) fakemodel.Reply {
	return fakemodel.Reply{Content: regexp.MustCompile(`.*`).FindString(fakemodel.Unfence(r.Messages[len(r.Messages)-1].Content))}
}

func TestEachFileIsSummarised(t *testing.T) {
	need.Program(t, "mcp-server-filesystem")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	check(os.CopyFS(dir, os.DirFS(".")))
	check(os.Mkdir(filepath.Join(dir, "folder", "old notes"), 0o700))
	check(os.WriteFile(filepath.Join(dir, "folder", "old notes", "café, 2.txt"), []byte("Menu\nSoup."), 0o600))
	g, err := yamlgraph.Load(t.Context(), filepath.Join(dir, "summaries.yaml"))
	check(err)
	defer g.Close()
	db, err := store.Open(t.Context(), store.Memory)
	check(err)
	defer db.Close()

	for pattern, want := range map[string]map[string]string{
		"**/*.txt": {"boiler.txt": "Boiler service", "garden.txt": "Garden rota", "café, 2.txt": "Menu"},
		"*.pdf":    {},
	} {
		run := inproc.Start(activities.Env{Graph: spec.Of(g), Store: db, Model: fakemodel.Model(title).Spec()}, []byte(`{"pattern":"`+pattern+`"}`))
		check(run.Settle(t.Context()))
		if run.Run.Status != "completed" || run.Run.Output.Label().String() != "untrusted/private" {
			t.Fatalf("the run is %+v", run.Run)
		}
		value, err := db.Resolve(t.Context(), run.Run.Key, *run.Run.Output)
		check(err)
		var output struct {
			Count int
			Files []struct{ Path, Summary string }
		}
		check(json.Unmarshal(value.JSON(), &output))
		got := map[string]string{}
		for _, file := range output.Files {
			got[filepath.Base(file.Path)] = file.Summary
		}
		if output.Count != len(want) || !maps.Equal(got, want) {
			t.Errorf("%s gave %s", pattern, value)
		}
	}
}
