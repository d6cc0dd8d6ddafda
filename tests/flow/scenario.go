// Package flow holds the flow-control scenarios, as tables, and plays them. Its
// own tests do that in memory, and those of package server on Temporal.
//
// In the tables, T and U are trusted and untrusted, and [$n] is the nth variable
// that a model was given. Unless a row says otherwise, violations are blocked,
// hiding is on, and the graph is one agent with all the tools in tools.go.
package flow

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/security"
)

type (
	list    = []string
	options = []graph.Option
)

// A Scenario is a graph, what its models and approvers do, and what must come of it.
type Scenario struct {
	Name string
	// Core has it played on the server in every test run, and not only with -all.
	Core bool
	// With are the graph's settings, and Nodes its nodes and edges.
	With, Nodes options
	// Input is JSON. Empty means a request from the customer ana.
	Input string
	// Model is the script of the node "agent", and Others those of other agents.
	// Earlier is its script in a run that the same worker finishes first.
	Model, Earlier list
	Others         map[string]list
	// Person acts while the run waits.
	Person func(*Run)

	// Audit has a line for each record: the tool, the context (then ">" and the
	// call's label, if that is higher), the outcome and the violations.
	Audit list
	// AnyOrder says that parallel calls leave the order of the records open.
	AnyOrder bool
	// Ran lists the tools whose code ran, with their arguments, in any order.
	Ran list
	// Label is the run's. Output, if set, is the output's label and then its JSON.
	Label, Output string
	// Ends is the run's status and the start of its error. Empty means completed.
	Ends string
	// Shown is text that some model must have been shown, and Unseen text that none was sent.
	Shown, Unseen list
	// Also checks whatever else there is.
	Also func(*Run)
}

// A Table is the scenarios of one topic.
type Table struct {
	Name      string
	Scenarios []Scenario
}

// Tables returns all the scenarios.
func Tables() []Table {
	return []Table{
		{"gate", gate}, {"sources", sources}, {"variables", variables}, {"checks", checks},
		{"approvals", approvals}, {"control", control}, {"records", records}, {"layers", layers}, {"awkward", awkward},
		{"outcomes", outcomes}, {"permits", permits}, {"readers", readers}, {"facts", facts}, {"waits", waits},
	}
}

func (s Scenario) build(t testing.TB) *graph.Graph[input, json.RawMessage] {
	t.Helper()
	if s.Nodes == nil {
		s.Nodes = options{agent("agent", plain, fetch, secret, echo, write, post, mail, refund)}
	}
	g, err := graph.New[input, json.RawMessage]("flow", slices.Concat(options{graph.Input(security.Trusted), graph.OnViolation(security.Block)}, s.With, s.Nodes)...)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// check compares a run with its scenario.
func (s Scenario) check(r *Run, got Outcome) {
	r.Helper()
	sorted := func(lines list, sort bool) string {
		if sort {
			lines = slices.Sorted(slices.Values(lines))
		}
		return strings.Join(lines, "\n\t")
	}
	r.equal("the audit log", sorted(got.Audit, s.AnyOrder), sorted(s.Audit, s.AnyOrder))
	r.equal("what ran", sorted(got.Ran, true), sorted(s.Ran, true))
	r.equal("the run's label", got.Label, s.Label)
	r.equal("the output", got.Output, cmp.Or(s.Output, got.Output))
	if want := cmp.Or(s.Ends, "completed"); !strings.HasPrefix(got.Ends, want) {
		r.equal("the run's end", got.Ends, want)
	}
	shown, sent := r.shown(), r.sent()
	for _, text := range s.Shown {
		if !strings.Contains(shown, text) {
			r.Errorf("no model was shown %q:\n%s", text, shown)
		}
	}
	for _, text := range s.Unseen {
		if strings.Contains(sent, text) {
			r.Errorf("a model was sent %q:\n%s", text, shown)
		}
	}
	if s.Also != nil {
		s.Also(r)
	}
}

// checkAlways checks what holds in every scenario.
func (r *Run) checkAlways() {
	r.Helper()
	journal, err := json.Marshal([]any{r.steps(), r.audit()})
	r.must(err)
	history := r.world.History()
	if !strings.Contains(history, `"integrity"`) {
		r.Errorf("the history was not read: it holds no label:\n%s", history)
	}
	for place, text := range map[string]string{"history": history, "the log": r.log.String(), "the steps or the audit log": string(journal)} {
		if strings.Contains(text, password) || strings.Contains(text, "@reader.example") {
			r.Errorf("private content is in %s", place)
		}
	}
	for _, req := range r.model.requests() {
		r.checkRequest(req)
	}
}

// checkRequest holds a request to what strict providers demand, and keeps data out of its system message.
func (r *Run) checkRequest(req fakemodel.Request) {
	r.Helper()
	var asked, answered list
	for i, m := range req.Messages {
		external := slices.ContainsFunc(list{page, attack, password, "ana-1"}, func(text string) bool { return strings.Contains(m.Content, text) })
		if m.Role == openai.ChatMessageRoleSystem && (i > 0 || external) {
			r.Errorf("message %d is a system message with data in it: %s", i, m.Content)
		}
		for _, c := range m.ToolCalls {
			if c.ID == "" || slices.Contains(asked, c.ID) {
				r.Errorf("the provider is sent the call id %q, which is empty or repeated", c.ID)
			}
			asked = append(asked, c.ID)
		}
		if m.Role == openai.ChatMessageRoleTool {
			answered = append(answered, m.ToolCallID)
		}
	}
	r.equal("the calls that have a result, in order", strings.Join(answered, " "), strings.Join(asked, " "))
}
