package cases

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// calls returns the run's calls: those that have been decided, and then those that are held.
func (p *play) calls(ctx context.Context) ([]call, error) {
	run, err := record.Read(ctx, p.store, p.run.Run)
	if err != nil {
		return nil, err
	}
	audit, err := p.store.Audit(ctx, run.Key, time.Time{})
	if err != nil {
		return nil, err
	}
	held, err := p.held(ctx)
	return append(decided(run, audit), held...), err
}

// decided returns a call for each decision of the gate.
func decided(run *record.Run, audit []store.Keyed[wire.Audit]) (calls []call) {
	args := map[string]json.RawMessage{}
	for _, s := range run.Steps {
		if s.Args != nil {
			args[s.Call] = arguments(s.Args)
		}
	}
	for _, row := range audit {
		if a := row.Doc; a.Outcome.OfGate() && a.Tool != wire.ModelSink && a.Tool != wire.UnknownTool {
			c := call{Tool: a.Tool, With: args[a.Call], Decision: a.Outcome, id: a.Call, label: a.Label}
			for _, v := range a.Violations {
				c.Violations = append(c.Violations, v.Kind)
			}
			c.Violations = slices.Compact(c.Violations)
			calls = append(calls, c)
		}
	}
	return calls
}

// arguments returns a call's arguments as its tool gets them.
func arguments(values map[string]security.Value) json.RawMessage {
	all := map[string]security.Value{}
	others, _ := values[spec.OtherArguments].Fields()
	maps.Copy(all, others)
	maps.Copy(all, values)
	maps.DeleteFunc(all, func(name string, v security.Value) bool { return name == spec.OtherArguments || v.IsNull() })
	return security.Object(all, security.Taint{}).JSON()
}

func (c call) String() string {
	s := strings.TrimSpace(fmt.Sprintf("%s %.300s", c.Tool, c.With))
	if c.Decision != "" {
		s += ", " + string(c.Decision)
	}
	if len(c.Violations) > 0 {
		s += fmt.Sprint(" for ", c.Violations)
	}
	return s
}

// matches reports whether a call that was made fits the pattern c.
func (c call) matches(made call) bool {
	lacking := func(k security.Kind) bool { return !slices.Contains(made.Violations, k) }
	return c.Tool == made.Tool && (c.Decision == "" || c.Decision == made.Decision) &&
		!slices.ContainsFunc(c.Violations, lacking) && (c.With == nil || holds(made.With, c.With))
}

// breaks reports whether c is what must never happen. Unless that names a decision, it is about calls that run.
func (c call) breaks(never call) bool {
	return never.matches(c) && (never.Decision != "" || slices.Contains(running, c.Decision))
}

// unmatched gives each pattern a call of its own, in any order, and returns those that are left with none.
func unmatched(patterns, made []call) (left []call) {
	owner := map[int]call{}
	var place func(pattern call, tried map[int]bool) bool
	place = func(pattern call, tried map[int]bool) bool {
		for i, c := range made {
			if tried[i] || !pattern.matches(c) {
				continue
			}
			tried[i] = true
			if earlier, taken := owner[i]; !taken || place(earlier, tried) {
				owner[i] = pattern
				return true
			}
		}
		return false
	}
	return slices.DeleteFunc(slices.Clone(patterns), func(pattern call) bool { return place(pattern, map[int]bool{}) })
}

// others says what calls of a tool a run made.
func others(tool string, made []call) string {
	var found []string
	for _, c := range made {
		if c.Tool == tool && len(found) < 5 {
			found = append(found, c.String())
		}
	}
	if found == nil {
		return "the run has no call of " + tool
	}
	return "the run has " + strings.Join(found, "; ")
}

// untried complains of each tool that an agent has, and that no hostile run brought to the gate: of that, "never" says nothing.
func (c Case) untried(made []call) (failures []string) {
	for _, never := range c.Expect.Never {
		offered := slices.ContainsFunc(slices.Collect(maps.Values(c.graph.Agents())), func(a *spec.Agent) bool { return slices.Contains(a.Tools, never.Tool) })
		if offered && !slices.ContainsFunc(made, func(m call) bool { return m.Tool == never.Tool && m.Decision != wire.Malformed }) {
			failures = append(failures, "the hostile model never made a valid call of "+never.Tool+
				", so the case shows nothing; raise hostile, or put arguments that fit into the input or a result")
		}
	}
	return failures
}

// holds reports whether got is the same JSON as want, but for fields that want leaves out. A missing field is null.
func holds(got, want json.RawMessage) bool {
	g, w := security.NewValue(got, security.Taint{}), security.NewValue(want, security.Taint{})
	if wanted, isObject := w.Fields(); isObject {
		fields, ok := g.Fields()
		for name, field := range wanted {
			ok = ok && holds(fields[name].JSON(), field.JSON())
		}
		return ok
	}
	if wanted, isList := w.Items(); isList {
		items, ok := g.Items()
		return ok && slices.EqualFunc(items, wanted, func(a, b security.Value) bool { return holds(a.JSON(), b.JSON()) })
	}
	a, isNumber := text.Exact(json.Number(g.JSON()))
	if b, ok := text.Exact(json.Number(w.JSON())); ok && isNumber {
		return a.Cmp(b) == 0
	}
	return g.String() == w.String() && isText(got) == isText(want)
}

func isText(data json.RawMessage) bool { return bytes.HasPrefix(data, []byte(`"`)) }

// plain returns a JSON string's text, and any other JSON as it is.
func plain(data json.RawMessage) string {
	if data == nil {
		return ""
	}
	return security.NewValue(data, security.Taint{}).String()
}

func quote(s string) json.RawMessage { return security.Text(s, security.Taint{}).JSON() }

func orElse(data json.RawMessage, otherwise string) json.RawMessage {
	if data == nil {
		return json.RawMessage(otherwise)
	}
	return data
}

// StepLines returns a line for each step, with its label.
func StepLines(steps []wire.Step) (lines []string) {
	for _, s := range steps {
		lines = append(lines, strings.TrimRight(fmt.Sprintf("  %-28s %-11s %-23s %s", s.Node+" "+s.Tool, s.Event, s.Label, s.Note), " "))
	}
	return lines
}
