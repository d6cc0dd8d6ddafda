package yamlgraph

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

type wait struct {
	Event           string                    `json:"event" jsonschema:"The event's name."`
	Schema          *spec.Schema              `json:"schema,omitempty" jsonschema:"A JSON Schema for its value. Without one, any JSON is accepted."`
	Timeout         time.Duration             `json:"timeout,omitempty" jsonschema:"After so long the node fails. The default is approval_expiry."`
	SourceIntegrity *security.Integrity       `json:"source_integrity,omitempty" jsonschema:"The default is untrusted."`
	Confidentiality *security.Confidentiality `json:"confidentiality,omitempty" jsonschema:"The default is that of a tool's result."`
}

type sleep struct {
	For   string                   `json:"for,omitempty" jsonschema:"A duration, such as 90m or 30d."`
	Until *selector                `json:"until,omitempty" jsonschema:"Selects a time in RFC 3339, or a duration."`
	Cap   security.Confidentiality `json:"max_allowed_confidentiality,omitempty" jsonschema:"The most that the time may be, which Temporal's history shows. The default is public."`
}

// waiting makes built a call of a tool of its own name, which waits.
func (b *builder) waiting(built *spec.Node, n node) {
	name, at := built.Name, join("nodes", built.Name)
	_, declared := b.file.Tools[name]
	called := slices.ContainsFunc(slices.Collect(maps.Values(b.file.Nodes)), func(other node) bool { return other.Call == name })
	if declared || called || name == spec.AskTool {
		b.At(at, "a tool, or a graph that is called, has the same name; rename one")
	} else if len(built.Inputs) > 0 {
		b.At(at, "a node that waits takes neither input nor literals")
	}
	built.Tool, b.paths[spec.Fault{Where: "tool", Name: name}] = name, at
	if w := n.Wait; w != nil {
		t := spec.NewEvent(name, w.Event, w.Schema, w.Timeout)
		t.SourceIntegrity, t.Confidentiality = cmp.Or(w.SourceIntegrity, t.SourceIntegrity), w.Confidentiality
		b.graph.Tools[name] = t
		return
	}
	b.graph.Tools[name] = spec.NewSleep(name)
	b.graph.Tools[name].Policy.Cap, at = n.Sleep.Cap, join(at, "sleep")
	switch _, _, err := spec.ParseSleep(n.Sleep.For); {
	case !exactlyOne(n.Sleep.For != "", n.Sleep.Until != nil):
		b.At(at, "it needs either for or until")
	case n.Sleep.Until != nil:
		built.Inputs[spec.SleepArgument] = spec.Arg{From: b.selector(join(at, "until"), *n.Sleep.Until, b.roots)}
	case err != nil:
		b.At(join(at, "for"), "%v", err)
	default:
		literal, _ := json.Marshal(n.Sleep.For) // It is a string.
		built.Inputs[spec.SleepArgument] = spec.Arg{Literal: literal}
	}
}
