package yamlgraph

import (
	"os"
	"path/filepath"
	"testing"
)

// Any file gives a graph or an error, and never both or a panic. This also reaches selectors and CEL.
func FuzzLoad(f *testing.F) {
	for _, source := range append(samples(), everything) {
		f.Add(source)
	}
	path := filepath.Join(f.TempDir(), "graph.yaml")
	f.Fuzz(func(t *testing.T, source string) {
		if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		if g, err := Load(t.Context(), path, Offline()); (g == nil) == (err == nil) {
			t.Errorf("got %v and %v", g, err)
		}
	})
}
