package analysis

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

func TestAKeywordThatIsNotEnforcedIsNamed(t *testing.T) {
	g := spec.New("g")
	g.Input.Integrity = new(security.Trusted)
	g.Tools["mail"] = &spec.Tool{
		Name: "mail", Run: func(context.Context, json.RawMessage) (json.RawMessage, error) { return nil, nil },
		Input: spec.ServerArguments([]byte(`{"properties":{"to":{"pattern":"^(?!\\.)"}}}`)),
	}
	g.Nodes = []*spec.Node{{Name: "send", Tool: "mail"}}
	if err := g.Build(); err != nil {
		t.Fatal(err)
	}
	if w := Check(g).Warnings; len(w) != 1 || w[0].Tool != "mail" || !strings.Contains(w[0].Message, "properties.to.pattern has a pattern that") {
		t.Errorf("the warnings are %+v", w)
	}
}
