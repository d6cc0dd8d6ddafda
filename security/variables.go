package security

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
)

// A Reader is a model's view of a run's data.
type Reader struct {
	// Context rises with all that the model is shown.
	Context Taint
	// Cap is the most confidential data that the model's provider may receive.
	Cap Confidentiality
	// AutoHide keeps untrusted data out of a trusted context.
	AutoHide bool
	// Hide keeps a part as a variable, and returns what the model sees instead.
	Hide func(part Value) json.RawMessage
}

// Show returns v as the model may see it, and raises the context by what it
// shows. Hidden parts leave the context as it is.
func (r *Reader) Show(v Value) Value { return r.show(v, false) }

// Inspect is [Reader.Show] for a value that the model asked to see. Only parts
// above the cap stay hidden.
func (r *Reader) Inspect(v Value) Value { return r.show(v, true) }

// Hides reports whether data with the label l is kept from a model that has not asked for it.
func (r *Reader) Hides(l Label) bool {
	return !Cleared(r.Cap, l) || r.AutoHide && l.integrity > r.Context.label.integrity
}

func (r *Reader) show(v Value, asked bool) Value {
	if !Cleared(r.Cap, v.own.label) || !asked && (v.hidden || r.Hides(v.own.label)) {
		return Value{raw: r.Hide(v)}
	}
	r.Context = r.Context.Join(v.own)
	return v.rebuild(func(_ string, part Value) Value { return r.show(v.take(part), asked) })
}

// reference matches [var_ID] and [var_ID.some.field].
var reference = regexp.MustCompile(`\[(var_\w+)(?:\.([^\[\]]+))?\]`)

// The ways in which [Expand] fails. Neither quotes what the model wrote.
var (
	ErrUnknownVariable = errors.New("it refers to a variable that does not exist here")
	ErrExpansionSize   = errors.New("it is too large once its variables are filled in")
)

// Expand replaces the references in JSON that a model has just written. A
// string that is one reference becomes the variable, with its JSON type; any
// other takes in the variables' text and labels. What is put in is not searched
// again, and may total limit bytes. What the model wrote itself stays
// unlabelled, since the gate judges it by the context's label.
func Expand(written json.RawMessage, limit int, lookup func(id string, field Path) (Value, bool)) (Value, error) {
	e := expander{lookup: lookup, room: limit}
	v := e.expand(NewValue(written, Taint{}))
	if e.err != nil {
		return Value{}, e.err
	}
	return v, nil
}

type expander struct {
	lookup func(string, Path) (Value, bool)
	room   int
	err    error
}

func (e *expander) expand(v Value) Value {
	s, isText := v.text()
	if !isText {
		return v.open().rebuild(func(_ string, part Value) Value { return e.expand(part) }).flatten()
	}
	if s != "" && reference.FindString(s) == s {
		return e.variable(s)
	}
	var t Taint
	hidden := false
	s = reference.ReplaceAllStringFunc(s, func(ref string) string {
		part := e.variable(ref)
		t, hidden = t.Join(part.Taint()), hidden || part.Hidden()
		return part.String()
	})
	return Value{own: t, hidden: hidden, raw: quote(s)}
}

func (e *expander) variable(ref string) Value {
	if e.err != nil {
		return Value{}
	}
	match := reference.FindStringSubmatch(ref)
	var field Path
	if match[2] != "" {
		field = strings.Split(match[2], ".")
	}
	v, ok := e.lookup(match[1], field)
	if e.room -= len(v.JSON()); !ok {
		e.err = ErrUnknownVariable
	} else if e.room < 0 {
		e.err = ErrExpansionSize
	}
	return v
}
