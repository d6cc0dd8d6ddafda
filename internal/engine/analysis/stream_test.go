package analysis_test

import (
	"context"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/analysis"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

func TestAStreamIsASink(t *testing.T) {
	mail := graph.Tool("mail", "Reads mail.", func(context.Context, struct{}) (string, error) { return "", nil }, graph.Returns(security.Untrusted, security.Private))
	g := must(graph.New[string, string]("desk", graph.Input(security.Trusted), graph.Sequence("talk", "quiet"),
		graph.Agent("talk", "Talk.", graph.Stream(), graph.ModelCap(security.Public), mail), graph.Agent("quiet", "Think.")))
	var text strings.Builder
	err := analysis.Check(spec.Of(g)).WriteText(&text, false)
	// The model never sees the mail, and can still refer to it.
	if got := text.String(); err != nil || !strings.Contains(got, "talk > the stream: at most untrusted/private") || strings.Contains(got, "quiet > the stream") {
		t.Errorf("%v:\n%s", err, got)
	}
	if _, err := graph.New[string, int]("typed", graph.Agent("count", "Count.", graph.Stream(), graph.Answer[int]())); err == nil || !strings.Contains(err.Error(), "only text can be streamed") {
		t.Errorf("an agent that streams a typed answer is built with the error %v", err)
	}
}
