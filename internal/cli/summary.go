package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
)

// A toolSummary counts the audit records of one tool of one graph.
type toolSummary struct {
	Graph string `json:"graph"`
	Tool  string `json:"tool"`
	Calls int    `json:"calls"`
	// Asked is the sum of Approved, Denied and the calls that no person decided.
	Asked     int `json:"asked"`
	Approved  int `json:"approved"`
	Denied    int `json:"denied"`
	Permitted int `json:"permitted"`
	Blocked   int `json:"blocked"`
	// Causes counts the calls that asked for each violation, or for their check.
	Causes map[string]int `json:"causes"`
}

// aboutCalls are the outcomes of calls. The log also has what people did to runs.
var aboutCalls = []wire.Ruling{
	wire.Allowed, wire.Waived, wire.Permitted, wire.DryRun, wire.Blocked, wire.Malformed,
	wire.Approved, wire.Denied, wire.Expired, wire.Withdrawn,
}

// summarise returns a summary for each tool, first those that asked most.
func summarise(records []starter.AuditRecord) []*toolSummary {
	byTool, all := map[[2]string]*toolSummary{}, []*toolSummary{}
	for _, r := range records {
		if !slices.Contains(aboutCalls, wire.Ruling(r.Outcome)) {
			continue
		}
		key := [2]string{r.Graph, r.Tool}
		if byTool[key] == nil {
			byTool[key] = &toolSummary{Graph: r.Graph, Tool: r.Tool, Causes: map[string]int{}}
			all = append(all, byTool[key])
		}
		byTool[key].add(r)
	}
	slices.SortFunc(all, func(a, b *toolSummary) int {
		return cmp.Or(b.Asked-a.Asked, cmp.Compare(a.Graph, b.Graph), cmp.Compare(a.Tool, b.Tool))
	})
	return all
}

func (s *toolSummary) add(r starter.AuditRecord) {
	s.Calls++
	switch outcome := wire.Ruling(r.Outcome); outcome {
	case wire.Permitted:
		s.Permitted++
	case wire.Blocked:
		s.Blocked++
	case wire.Approved, wire.Denied, wire.Expired, wire.Withdrawn:
		if s.Asked++; outcome == wire.Approved {
			s.Approved++
		} else if outcome == wire.Denied && r.By != unattended && r.Note != noTerminal && r.Note != inputEnded {
			s.Denied++
		}
		for _, name := range violationNames(r) {
			s.Causes[name]++
		}
		if r.Check == security.CheckAsk {
			s.Causes["check"]++
		}
	default:
	}
}

func (a *app) summaryTable(tools []*toolSummary) {
	if len(tools) == 0 {
		a.log.line("No audit records.")
		return
	}
	var rows [][]string
	for _, s := range tools {
		yes := "-"
		if answered := s.Approved + s.Denied; answered > 0 {
			yes = fmt.Sprintf("%d of %d", s.Approved, answered)
		}
		causes := slices.SortedFunc(maps.Keys(s.Causes), func(a, b string) int { return cmp.Or(s.Causes[b]-s.Causes[a], cmp.Compare(a, b)) })
		for i, cause := range causes {
			causes[i] = fmt.Sprint(cause, " ", s.Causes[cause])
		}
		n := strconv.Itoa
		rows = append(rows, []string{s.Graph, s.Tool, n(s.Calls), n(s.Asked), yes, n(s.Permitted), n(s.Blocked), orDash(causes...)})
	}
	a.out.table([]string{"GRAPH", "TOOL", "CALLS", "ASKED", "SAID YES", "PERMITTED", "BLOCKED", "ASKED FOR"}, rows)
}
