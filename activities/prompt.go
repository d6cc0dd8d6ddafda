package activities

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

// variableID matches the ids that a prompt hands out, with a field or without.
var variableID = regexp.MustCompile(`^var_\w+(\.[^\[\]]+)?$`)

// answerJSON returns a model's answer as JSON: a string, unless it was asked for a schema and wrote JSON.
func answerJSON(answer string, schema *spec.Schema) json.RawMessage {
	if schema != nil && json.Valid([]byte(answer)) {
		return json.RawMessage(answer)
	}
	return security.Text(answer, security.Taint{}).JSON()
}

// A prompt is what a model is shown in one turn.
type prompt struct {
	*work
	store.Turn
	reader security.Reader
	// size counts the bytes of the results in it that are not hidden whole.
	size int
	// computed is the taint of the expressions in the agent's input.
	computed security.Taint
}

// view returns the reader, set to keep what it hides as variables from the named source.
func (p *prompt) view(source string, typed bool) *security.Reader {
	p.reader.Hide = func(part security.Value) json.RawMessage {
		label := part.Taint().Label()
		if !security.Cleared(p.reader.Cap, label) {
			return p.hide(part, "confidential", source, typed) // Its exact label can depend on its content.
		}
		return p.hide(part, label.WithReaders(security.Readers{}).String(), source, typed)
	}
	return &p.reader
}

// hide keeps a value as a variable, and returns what the model sees in its place.
func (p *prompt) hide(v security.Value, label, source string, typed bool) json.RawMessage {
	placeholder, _ := json.Marshal(struct {
		Variable string `json:"variable"`
		Label    string `json:"label"`
		Source   string `json:"source"`
	}{p.variable(store.Variable{Value: v, Typed: typed}), label, source}) // Strings always encode.
	return placeholder
}

// variable keeps v, and returns its reference.
func (p *prompt) variable(v store.Variable) string {
	id := "var_" + wire.NewID()[:10]
	p.Variables[id] = v
	return "[" + id + "]"
}

// fence sets data apart from instructions. It scans only what is shown, so its
// marks say nothing of what is hidden.
func (w *work) fence(source string, shown security.Value) string {
	var rules []string
	if w.Graph.Security.Scanning != guard.Off {
		rules = spec.Findings(shown.JSON(), guard.Scan)
	}
	return guard.Fence(source, shown.String(), rules...)
}

// showInputs writes the first message. Trusted input is the user's own request,
// so it is fenced as data only if some of what is shown is untrusted.
func (p *prompt) showInputs(inputs map[string]security.Value) {
	var parts []string
	first := wire.Message{Role: wire.UserRole}
	for _, name := range sortedKeys(inputs) {
		shown := p.view(name, false).Show(inputs[name])
		if shown.IsNull() {
			continue
		}
		e := p.excerpt(shown, 0)
		text := e.part.String()
		if shown.Taint().Label().Integrity() != security.Trusted {
			text = p.fence(name, e.part)
		}
		parts = append(parts, name+":\n"+text+p.rest(e, new(inputs[name])))
		first.Images, first.Cut = append(first.Images, e.images...), first.Cut || e.cut()
	}
	first.Content = strings.Join(parts, "\n\n")
	p.Messages = append(p.Messages, first)
}
