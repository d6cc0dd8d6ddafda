package activities

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// showOutcome answers one of the model's calls. Only a call of a declared tool
// has a value or a detail, so no source is a name that the model made up.
func (p *prompt) showOutcome(ctx context.Context, call wire.ToolCall, o wire.Outcome, room int) {
	if tool := p.Graph.Tools[call.Name]; tool != nil && len(tool.Choices) > 0 && o.Value != nil {
		p.Results[call.Name] = append(p.Results[call.Name], *o.Value)
	}
	var content string
	var e excerpt
	// What the agent asked to see stays hidden from whoever writes its permits.
	inspects := call.Name == spec.InspectTool && p.Permit == nil
	switch label := o.Label.Label(); {
	case inspects && !security.Cleared(p.reader.Cap, label):
		content = "Error: " + spec.InspectTool + " was blocked by policy: the variable is above your model's cap."
	case !inspects && p.reader.Hides(label):
		content = p.hiddenOutcome(ctx, call, o, room)
	case o.Failure != nil:
		p.reader.Context = p.reader.Context.Join(o.Label)
		content = "Error: " + o.Failure.Message + "."
		if detail := p.detail(ctx, o); !detail.IsNull() {
			content += "\n" + p.fence(call.Name, p.view(call.Name, false).Show(detail))
		}
		if o.Failure.Kind == wire.Invalid {
			content += p.wrongNames(ctx, call)
		}
	default:
		result, view := p.value(ctx, *o.Value), p.view(call.Name, hasSchema(call))
		p.size += len(result.JSON())
		whole := &result
		if inspects {
			e, whole = p.excerpt(view.Inspect(result), offsetOf(call)), nil
		} else {
			e = p.excerpt(view.Show(result), 0)
		}
		content = p.fence(call.Name, e.part) + p.rest(e, whole)
	}
	p.Messages = append(p.Messages, wire.Message{Role: wire.ToolRole, CallID: call.ID, Content: content, Images: e.images, Cut: e.cut()})
}

// hiddenOutcome answers a call whose end depends on data that the model may not
// see. The result or the error becomes a variable, and the model learns which of
// the two it is only if the workflow has spent a bit on that.
func (p *prompt) hiddenOutcome(ctx context.Context, call wire.ToolCall, o wire.Outcome, room int) string {
	var v security.Value
	if o.Failure != nil {
		text, detail := "Error: "+o.Failure.Message+".", p.detail(ctx, o)
		if !detail.IsNull() {
			text += "\n" + detail.String()
		}
		v = security.Text(text, detail.Taint().Join(o.Label))
	} else if v = p.value(ctx, *o.Value); len(v.JSON()) > room {
		// Failing the agent here would show how large hidden data is.
		v = security.Text(fmt.Sprintf("Error: %s ran, but its result is over its share of the %d MiB that one turn may give.", call.Name, spec.MaxTurnBytes>>20), v.Taint())
	}
	typed := hasSchema(call)
	if !o.Told {
		placeholder := security.NewValue(p.hide(v, "unknown", call.Name, typed), security.Taint{})
		return "This is the call's result or its error. Which of them it is, is hidden too.\n" + p.fence(call.Name, placeholder)
	}
	content := p.fence(call.Name, p.view(call.Name, typed).Show(v))
	if o.Failure != nil {
		return "Error: " + call.Name + " did not succeed, for a reason that is hidden.\n" + content
	}
	return content
}

// detail returns the words of whoever made a call fail: a tool, a check or an approver. It may be null.
func (p *prompt) detail(ctx context.Context, o wire.Outcome) security.Value {
	if o.Failure.Detail != nil {
		return p.value(ctx, *o.Failure.Detail)
	} else if o.Reason != "" {
		return security.NewValue(p.supplied(ctx, o.Reason), o.Label)
	}
	return security.Value{}
}

// hasSchema reports whether a call asks the quarantined model for a typed answer.
func hasSchema(call wire.ToolCall) bool {
	return call.Name == spec.QuarantineTool && !security.NewValue(json.RawMessage(call.Arguments), security.Taint{}).Get(security.Path{"schema"}).IsNull()
}
