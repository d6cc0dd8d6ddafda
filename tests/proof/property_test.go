package proof

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/analysis"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

var (
	cases        = flag.Uint64("cases", 500, "how many random graphs to try")
	waitingCases = flag.Uint64("waiting-cases", 50, "how many to try that also wait, and have agents as tools")
	firstSeed    = flag.Uint64("seed", 1, "the seed of the first; each next one adds 1")
)

// batch is how many cases share a store.
const batch = 100

// TestRandomGraphs runs each graph twice, and holds the runs to two properties:
// non-interference, and that the analysis predicted every decision of the gate.
func TestRandomGraphs(t *testing.T) {
	t.Parallel()
	tryGraphs(t, *cases, false, 300, map[string]uint64{
		"untrusted: cases where the change reached a sink": 15, "secret: cases where the change reached a sink": 10,
		"readers: cases where the change reached a sink": 2, "readers: guarded calls compared": 2,
		"calls that went to readers": 2, "violations: readers, facts and earlier calls": 30, "ruling permitted": 1,
		"untrusted: guarded calls compared": 7, "secret: guarded calls compared": 7,
		"untrusted: cases with both": 2, "secret: cases with both": 1,
		"results lost": 100, "waits: task of an A2A agent": 5, "effects in runs that lost results": 10,
		"ruling blocked": 30, "ruling denied": 10, "ruling approved": 2, "ruling waived": 1, "ruling dry_run": 5,
		"check: violations predicted": 100, "check: calls where it says runs": 30,
		"check: calls where it says always asks": 3, "check: calls where it says blocked": 3,
	})
}

// TestRandomGraphsThatWait does the same for graphs that also have agents as tools, questions, events and sleeps.
func TestRandomGraphsThatWait(t *testing.T) {
	t.Parallel()
	tryGraphs(t, *waitingCases, true, 50, map[string]uint64{
		"waits: question": 20, "waits: event": 20, "waits: timeout": 3, "waits: sleep of a changed length": 3,
		"waits: turn of an inner agent": 100, "check: calls of inner agents": 50, "check: violations predicted": 100,
	})
}

// tryGraphs tries n cases. If those are enough, each count must reach its floor for every hundred.
func tryGraphs(t *testing.T, n uint64, waits bool, enough uint64, floors map[string]uint64) {
	// A context that can be cancelled costs SQLite a goroutine for each statement.
	ctx, count := context.WithoutCancel(t.Context()), tally{}
	for done := uint64(0); done < n; {
		s := must(store.Open(ctx, store.Memory))
		for end := min(done+batch, n); done < end; done++ {
			c := generate(*firstSeed+done, waits)
			a, b := must(c.run(ctx, s, 0)), must(c.run(ctx, s, 1))
			if faults := slices.Concat(c.interference(a, b, count), c.surprises(a, b, count), b.repeats(count)); len(faults) > 0 {
				t.Fatalf("-seed %d (clearance %d): %d faults, the first being: %.4000s\n%s", c.seed, c.clearance, len(faults), faults[0], encode(c.graph))
			}
		}
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
		if done%5000 == 0 {
			t.Logf("%d cases so far:%s", done, count)
		}
	}
	t.Logf("%d cases:%s", n, count)
	if n < enough {
		return
	}
	// A generator that has drifted into graphs where nothing happens proves nothing.
	for name, perHundred := range floors {
		if want := perHundred * n / 100; uint64(count[name]) < want {
			t.Errorf("%s: %d, want at least %d", name, count[name], want)
		}
	}
}

type tally map[string]int

func (count tally) String() (s string) {
	for _, name := range slices.Sorted(maps.Keys(count)) {
		s += fmt.Sprintf("\n%9d  %s", count[name], name)
	}
	return s
}

// interference returns the ways in which the changed content got to where it must not.
func (c *testCase) interference(a, b *observation, count tally) (faults []string) {
	for _, leak := range slices.Concat(a.leaks, b.leaks) {
		faults = append(faults, "changed content reached "+leak)
	}
	experiment := "secret: "
	if c.clearance < 0 {
		experiment = "untrusted: "
	} else if c.foreign {
		experiment = "readers: "
	}
	excused, calls := c.excused(a, b), 0
	names := slices.Clone(c.inners)
	for _, n := range c.graph.Nodes {
		names = append(names, n.Name)
	}
	for _, name := range names {
		if excused[name] {
			count[experiment+"nodes excused"]++
			continue
		}
		count[experiment+"nodes compared"]++
		if a.invalid[name] != b.invalid[name] { // That is part of the run's outline, and history has the arguments only of a valid call.
			isArgument := func(reached string) bool { return strings.HasPrefix(reached, argumentInHistory) }
			a.low[name], b.low[name] = slices.DeleteFunc(a.low[name], isArgument), slices.DeleteFunc(b.low[name], isArgument)
			count[experiment+"nodes whose arguments in history are left to the dye"]++
		}
		if !slices.Equal(a.low[name], b.low[name]) {
			faults = append(faults, fmt.Sprintf("%s differs:\n%q\n%q", name, a.low[name], b.low[name]))
		}
		for _, reached := range a.low[name] {
			switch {
			case strings.HasPrefix(reached, "model "):
				count[experiment+"model requests compared"]++
			case strings.HasPrefix(reached, "history "):
				count[experiment+"values in history compared"]++
			default:
				calls++
			}
		}
	}
	for _, o := range []*observation{a, b} {
		for what, n := range o.waited {
			count["waits: "+what] += n
		}
	}
	count[experiment+"cases"]++
	count[experiment+"guarded calls compared"] += calls
	if !maps.EqualFunc(a.high, b.high, slices.Equal) {
		if count[experiment+"cases where the change reached a sink"]++; calls > 0 {
			count[experiment+"cases with both"]++
		}
	}
	for _, record := range slices.Concat(a.audits, b.audits) {
		count["ruling "+string(record.Outcome)]++
		if record.Outcome == wire.Allowed && record.Label.Readers().Named() && c.tools[record.Tool] != nil && !c.tools[record.Tool].anyReaders && record.Tool != "end" {
			count["calls that went to readers"]++
		}
		for _, v := range record.Violations {
			if v.Kind == security.NotAReader || v.Argument == spec.EarlierCalls || v.Argument == "fact" {
				count["violations: readers, facts and earlier calls"]++
			}
		}
	}
	return faults
}

// excused returns the nodes that a documented exception may have moved: those
// that a run did not get to, and those at or after a model that was told of other
// hidden values, or a counted tool whose calls were judged differently. If the graph has an allowance of bits, so are those at or after
// a step that ended differently. They must all still be free of dye.
func (c *testCase) excused(a, b *observation) map[string]bool {
	allowance := c.graph.Security.OutcomeBits > 0
	excused := map[string]bool{}
	var excuse func(string)
	excuse = func(node string) {
		if !excused[node] {
			excused[node] = true
			for _, e := range c.graph.Edges {
				if e.From == node {
					excuse(e.To)
				}
			}
		}
	}
	for _, n := range c.graph.Nodes {
		if !a.finished[n.Name] || !b.finished[n.Name] { // A failure ended or stalled the run first.
			excuse(n.Name)
		}
		// Which of two parallel branches gets the last bit is a matter of timing.
		if a.lastControl != nil && b.lastControl != nil && a.lastControl[n.Name].Confidentiality() != b.lastControl[n.Name].Confidentiality() {
			excuse(n.Name)
		}
	}
	for _, n := range c.graph.Nodes {
		for name := range c.tools {
			if a.order[name] != b.order[name] && c.reaches(n, name) {
				excuse(n.Name)
			}
		}
	}
	for at, first := range a.fates {
		second, both := b.fates[at]
		if !both || first == skipped || second == skipped {
			continue
		}
		// Which of a map's parallel items run before one fails is a matter of timing.
		each := c.graph.Node(at.node).Each
		raced := each != nil && first != succeeded && second != succeeded && (allowance || each.Concurrency > 1)
		if raced || allowance && first != second {
			excuse(at.node)
		}
	}
	for at, first := range a.views {
		second := b.views[at]
		for turn := range min(len(first), len(second)) {
			if first[turn].shape != second[turn].shape || allowance && first[turn].failures != second[turn].failures {
				excuse(at.node)
			}
			if first[turn].text != second[turn].text {
				break // It has read changed content, which excuses nothing that it does next.
			}
		}
	}
	// An inner agent is excused with any node that it works for, and the other way round.
	apart := toldApart(a, b, allowance)
	for _, n := range c.graph.Nodes {
		if slices.ContainsFunc(apart, func(name string) bool { return c.reaches(n, name) }) {
			excuse(n.Name)
		}
	}
	for _, name := range c.inners {
		excused[name] = slices.ContainsFunc(c.graph.Nodes, func(n *spec.Node) bool { return excused[n.Name] && c.reaches(n, name) })
	}
	return excused
}

// allows lists the rulings that a predicted outcome leaves possible, a check's denial apart.
var allows = map[analysis.Outcome][]wire.Ruling{
	analysis.Runs:       {wire.Allowed},
	analysis.DryRun:     {wire.Allowed, wire.DryRun},
	analysis.MayAsk:     {wire.Allowed, wire.Waived, wire.Permitted, wire.DryRun, wire.Approved, wire.Denied, wire.Withdrawn},
	analysis.AlwaysAsks: {wire.Approved, wire.Denied, wire.Withdrawn},
	analysis.MayBlock:   {wire.Allowed, wire.Waived, wire.Permitted, wire.Approved, wire.Denied, wire.Withdrawn, wire.Blocked},
	analysis.Blocked:    {wire.Blocked},
}

// surprises returns the decisions of the gate that the analysis did not predict.
func (c *testCase) surprises(a, b *observation, count tally) (faults []string) {
	if c.unseen {
		return nil
	}
	var decoded spec.Graph
	if err := json.Unmarshal(encode(c.graph), &decoded); err != nil {
		return []string{err.Error()}
	}
	report := analysis.Check(&decoded)
	count["check: graphs"]++
	for _, record := range slices.Concat(a.audits, b.audits) {
		if record.Outcome == wire.Malformed {
			continue
		}
		p, expected := analysis.Prediction{Outcome: analysis.Runs}, record.Check == security.CheckDeny
		for _, s := range report.Sinks {
			if s.Node == record.Node && s.Tool == record.Tool {
				expected = expected || s.MaxCalls > 0 && record.Outcome == wire.Blocked
				if record.Outcome == wire.Permitted && s.UnderPermit == nil {
					faults = append(faults, record.Tool+" was permitted, but the analysis said nothing of permits")
				}
				if p = s.Prediction; c.strangeCaller && s.OverHTTP != nil {
					p = *s.OverHTTP
				}
			}
		}
		if slices.Contains(c.inners, record.Node) {
			count["check: calls of inner agents"]++
		}
		count["check: calls where it says "+p.Outcome.String()]++
		unforeseen := func(v security.Violation) bool {
			return !slices.Contains(p.Violations, v) && (v.Argument == "" || !slices.Contains(p.Violations, security.Violation{Kind: v.Kind, Argument: analysis.AnyArgument}))
		}
		if slices.ContainsFunc(record.Violations, unforeseen) || !expected && !slices.Contains(allows[p.Outcome], record.Outcome) {
			faults = append(faults, fmt.Sprintf("%s in %s was %s with %v, but the analysis said %v", record.Tool, record.Node, record.Outcome, record.Violations, p))
		}
		count["check: violations predicted"] += len(record.Violations)
	}
	for _, o := range []*observation{a, b} {
		if l := o.result.Taint().Label(); !c.strangeCaller && report.Result.Join(l) != report.Result {
			faults = append(faults, fmt.Sprintf("the result is %s, but the analysis said at most %s", l, report.Result))
		}
	}
	return faults
}
