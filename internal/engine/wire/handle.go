// Package wire holds the types that cross from the interpreter to its
// activities, into Temporal's history, and into the store. Their JSON is a
// stored format: fields may be added, but none may change its meaning.
//
// A [Task] and a [Result] go into history, so they hold no content, except in a
// [Handle] with a small public value. Every other string in them is a name
// declared in the graph, an id of Weir's, Weir's own words, or what a client
// itself gave Temporal, as an input or in a signal.
//
// The types that do hold content, such as [Staged], [Message], [StreamEvent] and
// [Answer], go only to the store or to a caller.
package wire

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/weir/weir/security"
)

// NewID returns a random id with 100 bits of entropy.
func NewID() string { return strings.ToLower(rand.Text()[:20]) }

// Digest returns a hash of its parts, in hexadecimal.
func Digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// A Handle is a labelled value as history holds it: inline if it is small and
// public, and otherwise a reference to a row in the store.
type Handle struct {
	// Ref names the row. It is empty for an inline value.
	Ref string
	// Value is the value itself or, beside Ref, a null with its whole label.
	Value security.Value
}

// Absent returns the handle of a value that is not there, for a reason labelled t.
func Absent(t security.Taint) Handle { return Handle{Value: security.NewValue(nil, t)} }

// Taint returns the combined taint of the value and all its parts.
func (h Handle) Taint() security.Taint { return h.Value.Taint() }

// Label returns the combined label of the value and all its parts.
func (h Handle) Label() security.Label { return h.Taint().Label() }

type reference struct {
	Label *security.Taint `json:"label,omitempty"`
	Ref   string          `json:"ref"`
}

// MarshalJSON writes a label beside either a value or a ref.
func (h Handle) MarshalJSON() ([]byte, error) {
	if h.Ref == "" {
		return h.Value.MarshalJSON()
	}
	return json.Marshal(reference{new(h.Taint()), h.Ref})
}

// UnmarshalJSON refuses a handle without a label.
func (h *Handle) UnmarshalJSON(data []byte) error {
	var r struct {
		Ref string `json:"ref"`
	}
	if bytes.Contains(data, []byte(`"ref"`)) { // Most handles are inline, and need not be read twice.
		if err := json.Unmarshal(data, &r); err != nil {
			return err
		}
	}
	h.Ref = r.Ref
	return h.Value.UnmarshalJSON(data)
}

// A Scope holds what a node's selectors can read.
type Scope struct {
	Values map[string]Handle `json:"values,omitempty"`
	// List is the row with the items of a map, and Item the index of the current one.
	List string `json:"list,omitempty"`
	Item int    `json:"item,omitempty"`
}

// Label returns the combined label of its values.
func (s Scope) Label() (l security.Label) {
	for _, v := range s.Values {
		l = l.Join(v.Label())
	}
	return l
}
