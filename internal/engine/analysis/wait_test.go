package analysis_test

import (
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/analysis"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

func TestWaitingIsNotWarnedOfAsALeak(t *testing.T) {
	g, err := graph.New[string, string]("waits", graph.Input(security.Trusted),
		graph.Wait[string]("paid", "paid", 0), graph.Agent("agent", "Ask.", graph.AskUser(0)), graph.Edge("paid", "agent"))
	if err != nil {
		t.Fatal(err)
	}
	if warnings := analysis.Check(spec.Of(g)).Warnings; len(warnings) > 0 {
		t.Errorf("got %+v", warnings)
	}
}
