package weirtest

import (
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/cases"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
)

// Cases runs each case in a file as a subtest, as weir test does for a graph in
// YAML. The file scripts the models, the tools and the people, so none of g's
// tools runs. Its checks and conditions do. docs/testing.md describes the format.
func Cases(t *testing.T, g graph.Any, file string) {
	t.Helper()
	all, err := cases.Read(file, spec.Of(g))
	if err != nil {
		t.Fatalf("weirtest: %v", err)
	}
	for _, c := range all {
		t.Run(c.Name, func(t *testing.T) {
			t.Helper()
			outcome, err := c.Run(t.Context(), nil)
			if err != nil {
				t.Fatalf("weirtest: %v", err)
			}
			for _, failure := range outcome.Failures {
				t.Error(text.Visible(failure))
			}
			if t.Failed() {
				t.Log("the run's steps:\n" + strings.Join(outcome.Steps, "\n"))
			}
		})
	}
}
