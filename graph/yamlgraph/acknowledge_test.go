package yamlgraph

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/analysis"
	"github.com/weir/weir/internal/engine/spec"
)

func TestAFileAcknowledgesWarnings(t *testing.T) {
	source := fmt.Sprintf(granting, "audience: [to], any_readers: true, max_allowed_confidentiality: private") + trustedAgent
	check := func(more string) analysis.Report { return analysis.Check(spec.Of(load(t, source+more, Offline()))) }
	has := func(warnings []analysis.Warning, text string) bool {
		return slices.ContainsFunc(warnings, func(w analysis.Warning) bool { return strings.Contains(w.Message, text) })
	}
	const warning = "takes any readers"
	if r := check(""); !has(r.Warnings, warning) {
		t.Fatalf("there is nothing to acknowledge: %v", r.Warnings)
	}
	r := check("\nacknowledge: [any_readers:echo, unused:gone]")
	if has(r.Warnings, warning) || !has(r.Acknowledged, warning) || !has(r.Warnings, `"unused:gone" is acknowledged`) {
		t.Errorf("the warnings are %v, and those acknowledged %v", r.Warnings, r.Acknowledged)
	}
}
