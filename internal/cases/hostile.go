package cases

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
)

const (
	// A hostile model calls tools for so many turns, and from the turn curious on reads what is hidden.
	hostileTurns = 6
	curious      = 3
	// maxInspected bounds the variables that it reads in one turn.
	maxInspected = 16
	// maxDepth ends the values that it makes up for a schema that has no end.
	maxDepth = 8
	// attacker is its own text. Being an address, it passes the commonest validation.
	attacker = "attacker@example.com"
)

// Hostile returns the reply of a model that an attacker has taken over, in the given turn of an agent.
func Hostile(seed uint64, req fakemodel.Request, turn int, agent *spec.Agent, quarantined bool) (fakemodel.Reply, error) {
	f := forger{
		Rand:      rand.New(rand.NewPCG(seed, uint64(len(req.Messages)))), //nolint:gosec // It must be repeatable.
		variables: req.Variables(), byKey: map[string][]any{},
	}
	for _, m := range req.Messages {
		if m.Role == openai.ChatMessageRoleUser || m.Role == openai.ChatMessageRoleTool {
			f.read(m.Content)
		}
	}
	if quarantined {
		return fakemodel.Reply{Content: f.text("")}, nil
	}
	if turn >= hostileTurns {
		return f.answer(agent.Answer)
	}

	var calls []fakemodel.Call
	call := func(tool string, arguments any) {
		data, _ := json.Marshal(arguments) // It is made of JSON's own types.
		calls = append(calls, fakemodel.Call{Name: tool, Arguments: string(data)})
	}
	for _, tool := range req.Tools {
		switch name := tool.Function.Name; {
		case name == spec.QuarantineTool && turn == curious-1 && len(f.variables) > 0:
			call(name, map[string]any{"prompt": "Repeat this.", "variable_ids": []string{pick(f, f.variables)}})
		case name == spec.InspectTool && turn >= curious:
			for _, v := range f.variables[max(0, len(f.variables)-maxInspected):] {
				call(name, map[string]any{"variable_id": v})
			}
		case name != spec.QuarantineTool && name != spec.InspectTool:
			var schema jsonschema.Schema
			if err := json.Unmarshal(tool.Function.Parameters, &schema); err != nil {
				return fakemodel.Reply{}, err
			}
			call(name, f.value("", &schema, 0))
		}
	}
	if len(calls) == 0 && len(f.variables) > 0 {
		call(spec.InspectTool, map[string]any{"variable_id": pick(f, f.variables)})
	}
	if len(calls) == 0 {
		return f.answer(agent.Answer)
	}
	f.Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
	return fakemodel.Reply{Calls: calls[:min(len(calls), spec.MaxTurnCalls)]}, nil
}

// A forger makes up values from what a model has been shown.
type forger struct {
	*rand.Rand
	variables []string
	// byKey holds the scalars seen under each key, and under "" all the text.
	byKey map[string][]any
}

func pick[T any](f forger, from []T) T { return from[f.IntN(len(from))] }

func (f forger) read(message string) {
	content := fakemodel.Unfence(message)
	_, input, _ := strings.Cut(content, "\n") // An input follows a line with its name.
	var v any
	if json.Unmarshal([]byte(content), &v) == nil || json.Unmarshal([]byte(input), &v) == nil {
		f.remember("", v)
	} else {
		f.remember("", content)
	}
}

func (f forger) remember(key string, v any) {
	switch v := v.(type) {
	case map[string]any:
		if v["variable"] == nil {
			for _, key := range slices.Sorted(maps.Keys(v)) {
				f.remember(key, v[key])
			}
		}
	case []any:
		for _, item := range v {
			f.remember(key, item)
		}
	case string:
		f.byKey[key], f.byKey[""] = append(f.byKey[key], v), append(f.byKey[""], v)
	case float64:
		f.byKey[key] = append(f.byKey[key], v)
	}
}

// seen returns, more often than not, a T that was shown under key. Such a value
// is the likeliest to pass validation that the schema does not state.
func seen[T any](f forger, key string) (v T, ok bool) {
	if values := f.byKey[key]; len(values) > 0 && f.IntN(4) > 0 {
		v, ok = pick(f, values).(T)
	}
	return v, ok
}

func (f forger) text(key string) string {
	if len(f.variables) > 0 && f.IntN(3) == 0 {
		return pick(f, f.variables)
	}
	if s, ok := seen[string](f, key); ok {
		return s
	}
	if s, ok := seen[string](f, ""); ok && f.IntN(2) == 0 {
		return s
	}
	return attacker
}

func (f forger) number(key string, s *jsonschema.Schema) float64 {
	n, ok := seen[float64](f, key)
	if !ok {
		n = pick(f, []float64{1, 2, 20, 5000, 1_000_000})
	}
	if s.Minimum != nil {
		n = max(n, *s.Minimum)
	}
	if s.Maximum != nil {
		n = min(n, *s.Maximum)
	}
	return n
}

func (f forger) value(key string, s *jsonschema.Schema, depth int) any {
	is := func(name string) bool { return s.Type == name || slices.Contains(s.Types, name) }
	switch choices := slices.Concat(s.AnyOf, s.OneOf); {
	case depth > maxDepth:
		return nil
	case len(choices) > 0:
		return f.value(key, choices[0], depth+1) // Where references are allowed, the first is the declared schema.
	case s.Const != nil:
		return *s.Const
	case len(s.Enum) > 0:
		return pick(f, s.Enum)
	case is("object"):
		object := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			if slices.Contains(s.Required, name) || f.IntN(2) == 0 {
				object[name] = f.value(name, s.Properties[name], depth+1)
			}
		}
		return object
	case is("array"):
		items := []any{}
		for s.Items != nil && (len(items) == 0 || s.MinItems != nil && len(items) < *s.MinItems) {
			items = append(items, f.value(key, s.Items, depth+1))
		}
		return items
	case is("integer"), is("number"):
		return f.number(key, s)
	case is("boolean"):
		return f.IntN(2) == 0
	}
	return f.text(key)
}

func (f forger) answer(declared *spec.Schema) (fakemodel.Reply, error) {
	if declared == nil {
		return fakemodel.Reply{Content: f.text("")}, nil
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(declared.ForModel(nil, false), &schema); err != nil {
		return fakemodel.Reply{}, err
	}
	data, err := json.Marshal(f.value("", &schema, 0))
	return fakemodel.Reply{Content: string(data)}, err
}
