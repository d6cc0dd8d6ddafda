package graph

import (
	"errors"
	"reflect"
	"time"

	"github.com/weir/weir/internal/engine/spec"
)

// AskUser returns the tool ask_user, with which an agent asks a question and waits
// for the answer, at most so long. Zero means the graph's [ApprovalExpiry].
// The answer is labelled as all of the run's input is, and as the question was.
func AskUser(timeout time.Duration) *ToolDef {
	return &ToolDef{name: spec.AskTool, builtin: func(*builder) *spec.Tool { return spec.NewAsk(timeout) }}
}

// Wait adds a node that waits for the event of that name, which must be a T, and
// gives it. An event that comes early is kept. After the timeout the node fails;
// zero means the graph's [ApprovalExpiry]. The event is untrusted, unless the options have [Returns].
func Wait[T any](node, event string, timeout time.Duration, options ...ToolOption) Option {
	out := reflect.TypeFor[T]()
	return Step(node, &ToolDef{name: node, out: out, options: options, builtin: func(b *builder) *spec.Tool {
		schema, err := spec.SchemaFor(out)
		declared, wrongTag := readTags(out)
		b.note("node", node, errors.Join(err, wrongTag))
		t := spec.NewEvent(node, event, schema, timeout)
		t.Marks = declared.marks
		return t
	}})
}

// Sleep adds a node that waits for so long.
func Sleep(node string, d time.Duration) Option {
	return Step(node, sleep(node, nil), Literal(spec.SleepArgument, d.String()))
}

// SleepUntil adds a node that waits until the time, or for the duration, that selector
// names: "2030-01-31T09:00:00Z", "90m" or "30d". All that follows is controlled by that
// value. Temporal's history shows it, so it must be public, unless the options raise the [Cap].
func SleepUntil(node, selector string, options ...ToolOption) Option {
	return Step(node, sleep(node, options), With(spec.SleepArgument, selector))
}

func sleep(node string, options []ToolOption) *ToolDef {
	return &ToolDef{name: node, options: options, builtin: func(*builder) *spec.Tool { return spec.NewSleep(node) }}
}
