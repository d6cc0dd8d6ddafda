package activities

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// builtins are the tools for variables, as a model is told of them. Most requests hold them, so each word is paid for often.
var builtins = []llm.Function{{
	Name:        spec.InspectTool,
	Description: "Show a variable, if you must read it yourself. Once you have read untrusted text, your calls may be refused or held for a person.",
	Parameters: json.RawMessage(`{"type":"object","required":["variable_id"],"properties":{` +
		`"variable_id":{"type":"string"},"offset":{"type":"integer"},"reason":{"type":"string"}}}`),
}, {
	Name: spec.QuarantineTool,
	Description: "Have a model with no tools answer a prompt about variables. Its answer is hidden too, and you stay trusted. " +
		"Give a JSON Schema to refer to a field of it, as [var_abc.field].",
	Parameters: json.RawMessage(`{"type":"object","required":["prompt","variable_ids"],"properties":{` +
		`"prompt":{"type":"string"},"variable_ids":{"type":"array","items":{"type":"string"}},"schema":{"type":"object"}}}`),
}}

// The built-in tools' arguments once their references have been expanded.
var (
	inspectArguments    = mustSchema(`{"type":"object","required":["variable_id"],"properties":{"variable_id":{},"offset":{"type":"integer","minimum":0},"reason":{"type":"string"}}}`)
	quarantineArguments = mustSchema(`{"type":"object","required":["prompt","variable_ids"],"properties":{` +
		`"prompt":{"type":"string"},"variable_ids":{"type":"array"},"schema":{"type":"object"}}}`)
)

func mustSchema(source string) *spec.Schema {
	s, err := spec.ParseSchema([]byte(source))
	if err != nil {
		panic(err)
	}
	return s
}

// builtin declares a built-in tool. Each is a sink only as the model that receives the data.
func (w *work) builtin(name string, agent *spec.Agent) *spec.Tool {
	if agent == nil {
		return nil
	}
	tool := &spec.Tool{Name: name, Input: inspectArguments, Idempotent: true, Attempts: spec.DefaultAttempts, Timeout: 10 * time.Minute}
	receiver := agent.Model
	if name == spec.QuarantineTool {
		receiver = agent.Quarantined()
		tool.Input, tool.Source = quarantineArguments, security.NewLabel(security.Untrusted, security.Public)
		tool.Timeout = w.timeFor(receiver)
	}
	tool.Policy, tool.Version = security.Clearance(receiver.Cap), "cap-"+receiver.Cap.String()
	return tool
}

// bracketIDs makes each id in a built-in tool's arguments a reference, with or
// without its brackets, so that they expand and are labelled like any other.
// What is not an id becomes a reference to nothing.
func bracketIDs(written json.RawMessage) json.RawMessage {
	var args map[string]json.RawMessage
	if json.Unmarshal(written, &args) != nil || args == nil {
		return written
	}
	bracket := func(raw json.RawMessage) json.RawMessage {
		var id string
		_ = json.Unmarshal(raw, &id) // Anything but a string leaves it empty.
		if id = strings.Trim(id, "[] "); !variableID.MatchString(id) {
			id = "var_none"
		}
		return security.Text("["+id+"]", security.Taint{}).JSON()
	}
	if id, ok := args["variable_id"]; ok {
		args["variable_id"] = bracket(id)
	}
	var ids []json.RawMessage
	if json.Unmarshal(args["variable_ids"], &ids) == nil {
		for i, id := range ids {
			ids[i] = bracket(id)
		}
		args["variable_ids"], _ = json.Marshal(ids)
	}
	bracketed, _ := json.Marshal(args) // Each part has just been decoded.
	return bracketed
}
