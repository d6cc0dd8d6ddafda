package security

import (
	"bytes"
	"encoding/json"
)

// JSON returns v's data without labels. The caller must not change it.
func (v Value) JSON() json.RawMessage {
	if len(v.raw) > 0 {
		return v.raw
	}
	return v.appendJSON(nil)
}

func (v Value) appendJSON(b []byte) []byte {
	if v.IsNull() {
		return append(b, "null"...)
	}
	if v.raw != nil {
		return append(b, v.raw...)
	}
	brackets := "[]"
	if v.fields != nil {
		brackets = "{}"
	}
	b = append(b, brackets[0])
	start := len(b)
	for key, part := range v.parts {
		if len(b) > start {
			b = append(b, ',')
		}
		if v.fields != nil {
			b = append(append(b, quote(key)...), ':')
		}
		b = part.appendJSON(b)
	}
	return append(b, brackets[1])
}

// String returns a string's text, and any other value as JSON.
func (v Value) String() string {
	if s, ok := v.text(); ok {
		return s
	}
	return string(v.JSON())
}

func (v Value) text() (s string, ok bool) {
	ok = bytes.HasPrefix(v.raw, []byte(`"`)) && json.Unmarshal(v.raw, &s) == nil
	return s, ok
}

func quote(s string) json.RawMessage {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(s) // A string always encodes.
	return bytes.TrimSpace(b.Bytes())
}

type valueJSON struct {
	Label  *Taint           `json:"label"`
	Hidden bool             `json:"hidden,omitempty"`
	Value  json.RawMessage  `json:"value,omitempty"`
	Fields map[string]Value `json:"fields,omitzero"`
	Items  []Value          `json:"items,omitzero"`
}

// MarshalJSON writes v with its labels.
func (v Value) MarshalJSON() ([]byte, error) {
	return json.Marshal(valueJSON{&v.own, v.hidden, v.raw, v.fields, v.items})
}

// UnmarshalJSON refuses a value in which any part lacks a label.
func (v *Value) UnmarshalJSON(data []byte) error {
	var j valueJSON
	if err := json.Unmarshal(data, &j); err != nil {
		return err
	}
	if j.Label == nil {
		return errNoLabel
	}
	*v = Value{own: *j.Label, hidden: j.Hidden}
	switch {
	case j.Fields != nil:
		v.fields = j.Fields
	case j.Items != nil:
		v.items = j.Items
	default:
		v.raw = j.Value
	}
	return nil
}
