package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// maxNamesQuoted bounds the made-up names that go back to a model for one call.
const maxNamesQuoted = 10

// wrongNames tells a model which names in its call do not exist, and which do.
// It reads only what the model wrote and was offered. A made-up name could hold
// anything, so this goes into the transcript alone, and never into history.
func (p *prompt) wrongNames(ctx context.Context, call wire.ToolCall) string {
	tools := p.request(p.agent(ctx), p.transcript(ctx, p.Previous)).Tools
	i := slices.IndexFunc(tools, func(f llm.Function) bool { return f.Name == call.Name })
	if i < 0 {
		var names []string
		for _, f := range tools {
			names = append(names, f.Name)
		}
		return fmt.Sprintf("\nYou wrote %.100q. Your tools are: %s.", call.Name, list(names))
	}
	offered, _ := security.NewValue(tools[i].Parameters, security.Taint{}).Get(security.Path{"properties"}).Fields()
	written, _ := security.NewValue(json.RawMessage(call.Arguments), security.Taint{}).Fields()
	var unknown []string
	for _, name := range sortedKeys(written) {
		if _, ok := offered[name]; !ok && len(unknown) < maxNamesQuoted {
			unknown = append(unknown, fmt.Sprintf("%.100q", name))
		}
	}
	if unknown == nil {
		return ""
	}
	return fmt.Sprintf("\nYou wrote %s. The arguments of %s are: %s.", list(unknown), call.Name, list(sortedKeys(offered)))
}

func list(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }
