package activities

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

func (w *work) transcript(ctx context.Context, head string) transcript {
	var t transcript
	for head != "" {
		turn := w.blob(ctx, head).Turn
		if turn == nil {
			w.fail(fmt.Errorf("row %s is not a turn", head))
			return nil
		}
		t, head = append(t, turn), turn.Previous
	}
	slices.Reverse(t)
	return t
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

// expand fills in the references in JSON that the model has just written.
func (t transcript) expand(written json.RawMessage, limit int) (security.Value, error) {
	if spec.CheckSize(written, spec.MaxResult) != nil || !json.Valid(written) {
		return security.Value{}, errors.New("it is not valid JSON, or is nested too deeply")
	}
	return security.Expand(written, limit, t.lookup)
}

// arguments returns the expanded arguments of one call of the last reply. Its
// errors quote nothing.
func (t transcript) arguments(index int, tool string) (map[string]security.Value, error) {
	calls := t.calls()
	if index >= len(calls) {
		return nil, errors.New("the transcript has no such call")
	}
	written := json.RawMessage(calls[index].Arguments)
	if tool == spec.InspectTool || tool == spec.QuarantineTool {
		written = bracketIDs(written)
	}
	// The model's own keys must be the arguments: a variable cannot stand for them all.
	if !strings.HasPrefix(strings.TrimSpace(string(written)), "{") {
		return nil, errors.New("they are not a JSON object")
	}
	// The calls of a turn are prepared at once, so they share the room.
	expanded, err := t.expand(written, min(spec.MaxResult, spec.MaxTurnBytes/len(calls)))
	if err != nil {
		return nil, fmt.Errorf("in what you wrote, %w", err)
	}
	args, _ := expanded.Fields()
	return args, nil
}
