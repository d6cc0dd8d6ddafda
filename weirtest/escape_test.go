package weirtest_test

import (
	"context"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
	"github.com/weir/weir/weirtest"
)

// Escaped, the page would be past the limit on a result, and on arguments.
func TestHTMLCountsAsItsOwnBytes(t *testing.T) {
	t.Parallel()
	type page struct {
		HTML string `json:"html"`
	}
	html, received := strings.Repeat("<", spec.MaxResult/6+1), 0
	fetch := graph.Tool("fetch", "Fetch a page.", func(context.Context, struct{}) (page, error) { return page{html}, nil })
	save := graph.Tool("save", "Save a page.", func(_ context.Context, p page) (bool, error) { received = len(p.HTML); return true, nil }, graph.AcceptsUntrusted())
	g, err := graph.New[struct{}, bool]("copy", graph.Input(security.Trusted), graph.Scanning(guard.Off),
		graph.Step("get", fetch), graph.Step("put", save, graph.With("html", "get.html")), graph.Edge("get", "put"))
	if err != nil {
		t.Fatal(err)
	}
	if weirtest.Run(t, g, struct{}{}, nil); received != len(html) {
		t.Errorf("the second tool got %d bytes of %d", received, len(html))
	}
}
