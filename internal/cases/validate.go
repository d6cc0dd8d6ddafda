package cases

import (
	"maps"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/yamlfile"
	"github.com/weir/weir/security"
)

// maxHostile bounds the runs of one case.
const maxHostile = 1000

var (
	statuses = []wire.Status{wire.Completed, wire.Failed, wire.Cancelled, wire.Waiting, wire.Stalled}
	// running are the decisions that let a call run.
	running    = []wire.Ruling{wire.Allowed, wire.Waived, wire.Permitted, wire.Approved, wire.DryRun}
	decisions  = append([]wire.Ruling{wire.Blocked, wire.Pending, wire.Denied, wire.Expired, wire.Withdrawn, wire.Malformed}, running...)
	violations = []security.Kind{security.UntrustedContext, security.UntrustedArgument, security.AboveCap, security.NotAReader}
)

// A validator refuses what a case cannot mean, such as a misspelt tool, of which "never" would always hold.
type validator struct {
	*yamlfile.Report
	graph *spec.Graph
}

func item(path, key string, i int) string { return yamlfile.Join(path, key, strconv.Itoa(i)) }

func oneOf[T ~string](v validator, at, what string, given T, known []T) {
	if !slices.Contains(known, given) {
		var names []string
		for _, name := range known {
			names = append(names, string(name))
		}
		v.At(at, "there is no %s %.70q; %s", what, given, spec.Suggest(string(given), names))
	}
}

func (v validator) exactlyOne(at, keys string, given ...bool) {
	if len(slices.DeleteFunc(given, func(g bool) bool { return !g })) != 1 {
		v.At(at, "it needs exactly one of %s", keys)
	}
}

func (v validator) tool(at, name string) {
	oneOf(v, at, "tool", name, append(slices.Sorted(maps.Keys(v.graph.Tools)), spec.InspectTool, spec.QuarantineTool))
}

func (v validator) script(at string, s script) {
	if s.Hostile > maxHostile {
		v.At(yamlfile.Join(at, "hostile"), "the limit is %d runs", maxHostile)
	}
	agents := slices.Sorted(maps.Keys(v.graph.Agents()))
	for agent, replies := range s.Replies {
		oneOf(v, yamlfile.Join(at, "replies", agent), "agent", agent, agents)
		for i, r := range replies {
			at := item(yamlfile.Join(at, "replies"), agent, i)
			if v.exactlyOne(at, "call, calls and answer", r.Call != "", len(r.Calls) > 0, r.Answer != nil); r.With != nil && r.Call == "" {
				v.At(at, "with goes beside call")
			}
		}
	}
	for agent := range s.Permits {
		oneOf(v, yamlfile.Join(at, "permits", agent), "agent", agent, agents)
	}
	for tool, results := range s.Results {
		v.results(yamlfile.Join(at, "results"), tool, results)
	}
	for i, a := range s.Then {
		v.action(item(at, "then", i), a)
	}
	v.expectation(yamlfile.Join(at, "expect"), s.Expect)
	if s.Hostile > 0 && (s.Expect.Never == nil || len(s.Then)+len(s.Expect.Calls) > 0) {
		v.At(yamlfile.Join(at, "hostile"), "its calls differ from run to run, and all that are held are denied; so give expect.never, and neither expect.calls nor then")
	}
}

func (v validator) results(at, name string, results []result) {
	v.tool(yamlfile.Join(at, name), name)
	if tool := v.graph.Tools[name]; name == spec.InspectTool || tool != nil && !takesResults(tool) {
		v.At(yamlfile.Join(at, name), "it takes no results: an agent's answer goes under replies, and a person's answer or an event under then")
	}
	for i, r := range results {
		v.exactlyOne(item(at, name, i), "result and error", r.Result != nil, r.Error != "")
		if name == spec.QuarantineTool && r.Result == nil {
			v.At(item(at, name, i), "give the quarantined model's answer as result")
		}
		for path := range r.Labels {
			if _, err := security.ParsePath(path); err != nil {
				v.At(yamlfile.Join(item(at, name, i), "labels", path), "%v", err)
			}
		}
	}
}

func takesResults(t *spec.Tool) bool { return t.Wait == nil && t.Agent == nil }

func (v validator) action(at string, a action) {
	v.exactlyOne(at, "approve, deny, answer, event, sleep and cancel", a.Approve != "", a.Deny != "", a.Answer != "", a.Event != "", a.Sleep != "", a.Cancel)
	switch {
	case v.Faulty(at):
	case a.By == "" && a.Roles != nil || a.By != "" && a.Approve+a.Deny == "":
		v.At(at, "by goes beside approve or deny, and roles beside by")
	case a.Approve+a.Deny != "":
		v.tool(at, a.Approve+a.Deny)
	case a.Event != "":
		if _, err := v.graph.AcceptEvent(a.Event, orElse(a.With, "null")); err != nil {
			v.At(at, "%v", err)
		}
	case a.With != nil:
		v.At(at, "with goes beside approve, deny or event")
	case a.Sleep != "":
		if _, length, _ := spec.ParseSleep(a.Sleep); length == 0 {
			v.At(at, "%.60q is not a duration, such as 90m or 30d", a.Sleep)
		}
	}
}

// argumentNames refuses an argument that the call's tool is known not to take.
func (v validator) argumentNames(at string, c call) {
	tool := v.graph.Tools[c.Tool]
	if c.With == nil || tool == nil || tool.Guessed || tool.Input.Open() {
		return
	}
	given, _ := security.NewValue(c.With, security.Taint{}).Fields()
	for _, name := range slices.Sorted(maps.Keys(given)) {
		oneOf(v, at, "argument", name, tool.Input.Fields())
	}
}

func (v validator) expectation(at string, e expectation) {
	if e.Status != "" {
		oneOf(v, yamlfile.Join(at, "status"), "status", e.Status, statuses)
	}
	for key, calls := range map[string][]call{"calls": e.Calls, "never": e.Never} {
		for i, c := range calls {
			at := item(at, key, i)
			if v.tool(at, c.Tool); c.Decision != "" {
				oneOf(v, at, "decision", c.Decision, decisions)
			}
			for _, kind := range c.Violations {
				oneOf(v, at, "violation", kind, violations)
			}
			if c.With != nil && c.With[0] != '{' {
				v.At(at, "with holds arguments by name, as in {order: A1}")
			} else if key == "never" {
				v.argumentNames(at, c)
			}
		}
	}
}
