package activities

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// waitTerms returns what a call of a tool that waits will wait for.
func waitTerms(tool *spec.Tool, args map[string]security.Value) (terms *wire.WaitTerms, err error) {
	if tool.Wait == nil {
		return nil, nil
	}
	terms = &wire.WaitTerms{For: tool.Wait.For, Event: tool.Wait.Event, Length: tool.Wait.Timeout}
	if tool.Wait.For == spec.ForTime {
		_, _, err = spec.ParseSleep(args[spec.SleepArgument].String())
		terms.Unread = true
	}
	return terms, err
}

// receive validates and labels the answer or the event that a call has waited for, or reads the time of a sleep.
func (w *work) receive(ctx context.Context, inv *invocation) wire.Result {
	if inv.tool == nil || inv.tool.Wait == nil {
		return missingTool(w.Call.Tool)
	}
	if inv.tool.Wait.For == spec.ForTime {
		until, length, _ := spec.ParseSleep(inv.args[spec.SleepArgument].String()) // It was validated when the call was prepared.
		return wire.Result{Sleep: &wire.WaitTerms{For: spec.ForTime, Until: until, Length: length}}
	}
	data := w.Call.Arrived.Value
	if row := w.Call.Arrived.Row; row != "" {
		data = w.supplied(ctx, row)
	} else if data == nil {
		data = json.RawMessage("null")
	}
	err := errors.Join(spec.CheckSize(data, spec.MaxInput), text.CheckJSON(data))
	if err == nil && inv.tool.Output != nil {
		data, err = inv.tool.Output.Fit(data)
	}
	if err != nil {
		return failure(wire.Invalid, "what came for %s does not fit its type, and is ignored", inv.tool.Name)
	}
	return w.result(ctx, inv, data)
}
