package activities

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

// answerSchema reads the schema that a model gives the quarantined one. It is nil for text.
func answerSchema(given security.Value) (*spec.Schema, error) {
	if given.IsNull() {
		return nil, nil
	}
	schema, err := spec.ParseModelSchema(given.JSON())
	if err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	return schema, nil
}

// quarantine makes one call to a model that has no tools and sees only the variables named.
func (w *work) quarantine(ctx context.Context, inv *invocation) wire.Result {
	provider := w.agent(ctx).Quarantined()
	if !security.Cleared(provider.Cap, inv.label.Label()) { // A deploy lowered the cap between two attempts.
		return failure(wire.Refused, "%s was blocked by policy: %s", spec.QuarantineTool, security.AboveCap)
	}
	schema, err := answerSchema(inv.args["schema"])
	if err != nil {
		return invalidArguments(inv.tool, err.Error())
	}
	prompt := inv.args["prompt"].String() + answerFormat(schema, false)
	variables, _ := inv.args["variable_ids"].Items()
	for _, v := range variables {
		prompt += "\n\n" + w.fence("variable", v)
	}
	prompt, placed := takeImages(prompt)
	request := llm.Request{Messages: []wire.Message{
		{Role: wire.SystemRole, Content: "Answer the request about the data that follows it. " + guard.Notice},
		{Role: wire.UserRole, Content: prompt, Images: imagesBetween(placed, 0, len(prompt))},
	}}
	if schema != nil {
		request.Answer = schema.ForModel(nil, false)
	}
	at := security.Hop{Node: w.Node, Tool: spec.QuarantineTool}
	label := inv.label.Through(at).Join(untrusted(at))
	answer, r := w.askQuarantined(ctx, provider, request, schema, label)
	if r.Failure != nil {
		return r
	}
	if r = w.validateOutput(r, spec.QuarantineTool, answer, label); r.Failure == nil {
		r.Value = new(w.keep(security.NewValue(answer, label)))
	}
	return r
}

// askQuarantined asks until the answer is usable, a few times at most. All the
// requests together have the time of one.
func (w *work) askQuarantined(ctx context.Context, provider spec.Provider, request llm.Request, schema *spec.Schema, label security.Taint) (json.RawMessage, wire.Result) {
	deadline := time.Now().Add(w.timeFor(provider))
	for tries := 1; ; tries++ {
		reply, r := w.ask(ctx, wire.ForQuarantine, provider, request, time.Until(deadline), label)
		w.warn(ctx, strings.Join(reply.Warnings, "; "))
		if r.Failure != nil && reply.Flaw == "" {
			return nil, r
		}
		answer, why, fault := answerJSON(reply.Answer, schema), reply.Flaw, "is unusable"
		if why == "" && schema != nil {
			var err error
			if answer, err = schema.Fit(answer); err != nil || spec.CheckSize(answer, spec.MaxResult) != nil {
				why, fault = "it is not JSON that fits the schema", "does not fit the schema"
			}
		}
		if why == "" {
			return answer, r
		} else if tries == maxUnusable {
			r.Failure = failure(wire.Permanent, "the answer of %s %s", spec.QuarantineTool, fault).Failure
			return nil, r
		}
		request.Messages = append(request.Messages, reply.Message, rejection(why))
	}
}
