package starter

import (
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

const (
	maxFindings = 8
	// surroundings is how many bytes are shown on each side of a match.
	surroundings = 200
)

// A Finding is a passage that the scanner flagged. Its text is untrusted.
type Finding struct {
	Node string `json:"node"`
	Tool string `json:"tool"`
	Rule string `json:"rule"`
	// Before and After surround Match. Each ends in "…" where it was cut.
	Before string `json:"before"`
	Match  string `json:"match"`
	After  string `json:"after"`
}

func appendFindings(all []Finding, step wire.Step, v security.Value) []Finding {
	for s := range spec.Strings(v.JSON()) {
		shown := 0
		for _, f := range guard.Scan(s) {
			if f.Start < shown || len(all) >= maxFindings {
				continue
			}
			from, to := max(0, f.Start-surroundings), min(len(s), f.End+surroundings)
			found := Finding{step.Node, step.Tool, f.Rule, strings.ToValidUTF8(s[from:f.Start], ""), s[f.Start:f.End], strings.ToValidUTF8(s[f.End:to], "")}
			if from > 0 {
				found.Before = "…" + found.Before
			}
			if to < len(s) {
				found.After += "…"
			}
			all, shown = append(all, found), to
		}
	}
	return all
}
