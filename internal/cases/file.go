// Package cases runs a graph in memory against tests that are written in a file,
// and writes such a test from a recorded run. The interpreter, the gate and the
// graph's checks are the real ones. No tool runs.
//
// Call [Read], and then [Case.Run]. docs/testing.md describes the format.
package cases

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/internal/yamlfile"
	"github.com/weir/weir/security"
)

// A Case is one test of a graph.
type Case struct {
	Name  string
	graph *spec.Graph
	script
}

// These types are the file format. A file maps each case's name to its script.

type script struct {
	Input json.RawMessage `json:"input"`
	// Caller is the client that sends the input over HTTP, if one does.
	Caller string `json:"caller,omitempty"`
	// Hostile is the number of runs, each with another seed, in which a hostile model plays the agents that have no replies.
	Hostile int `json:"hostile,omitempty"`
	// Replies and Permits are by agent, and Results by tool.
	Replies map[string][]reply           `json:"replies,omitempty"`
	Permits map[string][]json.RawMessage `json:"permits,omitempty"`
	Results map[string][]result          `json:"results,omitempty"`
	Then    []action                     `json:"then,omitempty"`
	Expect  expectation                  `json:"expect"`
}

// A reply is one turn of a model: a call, several calls, or its answer.
type reply struct {
	// Shown and NotShown are texts that the request must hold, and must not.
	Shown    []string `json:"shown,omitempty"`
	NotShown []string `json:"not_shown,omitempty"`
	// Live marks the turn from which a real model is asked, if the run has one.
	Live   bool            `json:"live,omitempty"`
	Call   string          `json:"call,omitempty"`
	With   json.RawMessage `json:"with,omitempty"`
	Calls  []request       `json:"calls,omitempty"`
	Answer json.RawMessage `json:"answer,omitempty"`
}

type request struct {
	Call string          `json:"call"`
	With json.RawMessage `json:"with,omitempty"`
}

// A result is how the calls that match With end.
type result struct {
	With   json.RawMessage `json:"with,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
	// Label is what the tool says of its whole result, and Labels raise parts of it, by path.
	Label  *label           `json:"label,omitempty"`
	Labels map[string]label `json:"labels,omitempty"`
}

type label security.Label

func (l label) MarshalText() ([]byte, error) { return []byte(security.Label(l).String()), nil }

func (l *label) UnmarshalText(data []byte) error {
	parsed, err := security.ParseLabel(string(data))
	*l = label(parsed)
	return err
}

// An action is one thing that the world does to a run that waits.
type action struct {
	Approve string `json:"approve,omitempty"`
	Deny    string `json:"deny,omitempty"`
	// By names one person who decides, and has Roles. Without it, all do whom the call needs.
	By    string   `json:"by,omitempty"`
	Roles []string `json:"roles,omitempty"`
	Event string   `json:"event,omitempty"`
	// With chooses among the held calls of a tool, or is an event's value.
	With   json.RawMessage `json:"with,omitempty"`
	Answer string          `json:"answer,omitempty"`
	Sleep  string          `json:"sleep,omitempty"`
	Cancel bool            `json:"cancel,omitempty"`
}

type expectation struct {
	Status wire.Status     `json:"status,omitempty"`
	Calls  []call          `json:"calls,omitempty"`
	Never  []call          `json:"never,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
}

// A call is one that a run made, or a pattern for one. What a pattern leaves out may be anything.
type call struct {
	Tool       string          `json:"tool"`
	With       json.RawMessage `json:"with,omitempty"`
	Decision   wire.Ruling     `json:"decision,omitempty"`
	Violations []security.Kind `json:"violations,omitempty"`

	// Only a call that was made has these.
	id    string
	label security.Label
}

var format = yamlfile.Format{
	Name: "set of cases", Empty: "write a case's name, and under it input and expect",
	Special: func(_ *yamlfile.Decoder, n *yaml.Node, target any, _ string) bool {
		switch c, isCall := target.(*call); {
		case isCall && n.Kind == yaml.ScalarNode: // A tool's name stands for any call of it.
			c.Tool = n.Value
		case reflect.TypeOf(target).Elem().Kind() == reflect.String && n.Kind == yaml.ScalarNode: // Also a status or a decision.
			reflect.ValueOf(target).Elem().SetString(n.Value)
		default:
			return false
		}
		return true
	},
}

// Read returns the cases in a file, in its order. An error lists what is wrong
// with them, or does not fit g, each as "file:line: what is wrong".
func Read(path string, g *spec.Graph) ([]Case, error) {
	data, err := text.ReadFile(path, yamlfile.MaxSize)
	if err != nil {
		return nil, err
	}
	return parse(path, string(data), g)
}

func parse(path, source string, g *spec.Graph) (all []Case, _ error) {
	var scripts map[string]script
	report, err := yamlfile.Read(path, source, format, &scripts)
	if err != nil {
		return nil, err
	} else if len(scripts) == 0 {
		report.At("", "there are no cases; %s", format.Empty)
	}
	at := func(name string) string { return fmt.Sprintf("%.100s", name) } // As the report names it.
	inOrder := func(a, b string) int { return cmp.Compare(report.Order(at(a)), report.Order(at(b))) }
	for _, name := range slices.SortedFunc(maps.Keys(scripts), inOrder) {
		if all = append(all, Case{name, g, scripts[name]}); !report.Faulty(at(name)) {
			validator{report, g}.script(at(name), scripts[name])
		}
	}
	return all, report.Err()
}
