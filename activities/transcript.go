package activities

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// A transcript is one agent's conversation, oldest turn first. Its variables
// are in it, so they are valid nowhere else.
type transcript []*store.Turn

// transcript returns the conversation that ends at head, after what it recalls of its thread.
func (w *work) transcript(ctx context.Context, head string) transcript {
	t := w.chain(ctx, w.RunKey, head)
	if len(t) == 0 {
		return nil
	}
	return append(w.recalled(ctx, t[0].Recalled), t...)
}

// chain returns the turns of one run that end at head.
func (w *work) chain(ctx context.Context, run, head string) (t transcript) {
	for head != "" {
		turn := w.turnOf(ctx, run, head)
		t, head = append(t, turn), turn.Previous
	}
	slices.Reverse(t)
	return t
}

func (t transcript) messages() (all []wire.Message) {
	for _, turn := range t {
		all = append(all, turn.Messages...)
	}
	return all
}

// calls returns the calls in the model's last reply.
func (t transcript) calls() []wire.ToolCall {
	if len(t) == 0 {
		return nil
	}
	for _, m := range slices.Backward(t[len(t)-1].Messages) {
		if m.Role == wire.AssistantRole {
			return m.Calls
		}
	}
	return nil
}

func (t transcript) hasVariables() bool {
	return slices.ContainsFunc(t, func(turn *store.Turn) bool { return len(turn.Variables) > 0 })
}

// lookup finds a variable. Only one whose schema the model chose has fields: in
// any other, which paths exist is itself hidden data.
func (t transcript) lookup(id string, field security.Path) (security.Value, bool) {
	for _, turn := range slices.Backward(t) {
		if v, ok := turn.Variables[id]; ok {
			return v.Value.Get(field), v.Typed || len(field) == 0
		}
	}
	return security.Value{}, false
}

// expand fills in the references in JSON that the model has just written, which
// is to fit a schema. It also returns the taint of the variables that it read.
// Faults that show without reading any come first, so the model can be told all of those.
func (t transcript) expand(written json.RawMessage, limit int, schema *spec.Schema, bound map[string]spec.Selector) (v security.Value, read security.Taint, err error) {
	if spec.CheckSize(written, spec.MaxResult) != nil || !json.Valid(written) {
		return v, read, errors.New("it is not valid JSON, or is nested too deeply")
	}
	blank := security.NewValue(nil, untrusted(security.Hop{}))
	outline, err := security.Expand(written, math.MaxInt, func(id string, field security.Path) (security.Value, bool) {
		variable, ok := t.lookup(id, field)
		read = read.Join(variable.Taint())
		return blank, ok
	})
	if fields, isObject := outline.Fields(); err == nil && isObject && schema != nil {
		unread := sortedKeys(bound)
		for name, field := range fields {
			if field.Taint().Label() != (security.Label{}) || slices.Contains(unread, name) {
				unread = append(unread, name)
				delete(fields, name)
			}
		}
		if len(unread) > 0 { // Otherwise the whole validation reads nothing hidden.
			if err = schema.FitPartly(security.Object(fields, security.Taint{}).JSON(), unread); err != nil {
				err = errors.New(spec.Redact(err))
			}
		}
	}
	if err != nil {
		return v, security.Taint{}, err
	}
	v, err = security.Expand(written, limit, t.lookup)
	return v, read, err
}

// arguments returns the expanded arguments of one call of the last reply, and
// the taint of the variables that it read. Its errors quote nothing.
func (t transcript) arguments(index int, tool *spec.Tool) (args map[string]security.Value, read security.Taint, err error) {
	calls := t.calls()
	if index >= len(calls) {
		return nil, read, errors.New("the transcript has no such call")
	}
	written := json.RawMessage(calls[index].Arguments)
	if tool.Name == spec.InspectTool || tool.Name == spec.QuarantineTool {
		written = bracketIDs(written)
	}
	// The model's own keys must be the arguments: a variable cannot stand for them all.
	if !strings.HasPrefix(strings.TrimSpace(string(written)), "{") {
		return nil, read, errors.New("they are not a JSON object")
	}
	own, _ := security.NewValue(written, security.Taint{}).Fields()
	if undeclared(tool, own) {
		return nil, read, errors.New(undeclaredArgument)
	}
	if schema := own["schema"]; tool.Name == spec.QuarantineTool && !strings.Contains(schema.String(), "[var_") {
		if _, err := answerSchema(schema); err != nil {
			return nil, read, err
		}
	}
	// The calls of a turn are prepared at once, so they share the room.
	expanded, read, err := t.expand(written, min(spec.MaxResult, spec.MaxTurnBytes/len(calls)), tool.Input, tool.Binds)
	if err != nil {
		return nil, read, fmt.Errorf("in what you wrote, %w", err)
	}
	args, _ = expanded.Fields()
	return args, read, nil
}
