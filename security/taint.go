package security

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// maxHops bounds the length of a trail. A longer trail keeps its source and its latest hops.
const maxHops = 6

// A Hop is one step on the way from a source to a sink. It holds only names
// that the graph declares.
type Hop struct {
	Node  string `json:"node"`
	Tool  string `json:"tool,omitempty"`
	Field string `json:"field,omitempty"`
	// Rules are the scanner's rules that matched there.
	Rules []string `json:"rules,omitempty"`
}

// A Taint is a label and, for each axis, the trail of steps that raised it.
// The gate reads only the label; trails are for explanations. The zero Taint is trusted/public.
type Taint struct {
	label        Label
	untrusted    []Hop
	confidential []Hop
}

// Source returns the taint of data that enters a run at the given hop.
func Source(label Label, at Hop) Taint { return Taint{label: label}.Through(at) }

// Label returns the taint's label.
func (t Taint) Label() Label { return t.label }

// WhyUntrusted returns the way that untrusted data took, source first.
func (t Taint) WhyUntrusted() []Hop { return slices.Clone(t.untrusted) }

// WhyConfidential returns the way that the most confidential data took, source first.
func (t Taint) WhyConfidential() []Hop { return slices.Clone(t.confidential) }

// Join combines two taints. Each axis keeps the trail of the higher level. On
// a tie it keeps t's, unless only the other's source looked like an attack.
func (t Taint) Join(other Taint) Taint {
	mine, theirs := t.label, other.label
	if theirs.integrity > mine.integrity || flagged(other.untrusted) && !flagged(t.untrusted) {
		t.untrusted = other.untrusted
	}
	if theirs.confidentiality > mine.confidentiality || theirs.readers.Named() && !mine.readers.Named() {
		t.confidential = other.confidential
	}
	t.label = mine.Join(theirs)
	return t
}

func flagged(trail []Hop) bool { return len(trail) > 0 && len(trail[0].Rules) > 0 }

// Through records that the data passed a step.
func (t Taint) Through(at Hop) Taint {
	if t.label.integrity != Trusted {
		t.untrusted = extend(t.untrusted, at)
	}
	if t.label.confidentiality != Public {
		t.confidential = extend(t.confidential, at)
	}
	return t
}

// extend returns trail with one more hop. It copies, since other taints share trail.
func extend(trail []Hop, at Hop) []Hop {
	if slices.ContainsFunc(trail, func(h Hop) bool { return h.Node == at.Node && h.Tool == at.Tool }) {
		return trail // A loop came back to a step that the trail already names.
	}
	if len(trail) >= maxHops {
		return slices.Concat(trail[:1], trail[2:], []Hop{at})
	}
	return append(slices.Clip(trail), at)
}

type taintJSON struct {
	Integrity       *Integrity `json:"integrity"`
	Confidentiality *string    `json:"confidentiality"`
	Readers         Readers    `json:"readers,omitzero"`
	WhyUntrusted    []Hop      `json:"why_untrusted,omitempty"`
	WhyConfidential []Hop      `json:"why_confidential,omitempty"`
}

// zeroTaint is the JSON of the commonest taint, which is worth not encoding or decoding each time.
const zeroTaint = `{"integrity":"trusted","confidentiality":"public"}`

// MarshalJSON writes the label's two keys, and beside them the trails.
func (t Taint) MarshalJSON() ([]byte, error) {
	if t.label == (Label{}) && len(t.untrusted)+len(t.confidential) == 0 {
		return []byte(zeroTaint), nil
	}
	return json.Marshal(taintJSON{&t.label.integrity, new(t.label.level()), t.label.readers, t.untrusted, t.confidential})
}

// UnmarshalJSON refuses a taint with a missing or unknown level, or an unknown field.
func (t *Taint) UnmarshalJSON(data []byte) error {
	if string(data) == zeroTaint {
		*t = Taint{}
		return nil
	}
	var j taintJSON
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields() // Dropping a later version's field could weaken the label.
	if err := decoder.Decode(&j); err != nil {
		return err
	}
	if j.Integrity == nil || j.Confidentiality == nil {
		return errNoLabel
	}
	level, named := strings.CutSuffix(*j.Confidentiality, withReaders)
	label := Label{integrity: *j.Integrity}
	if err := label.confidentiality.UnmarshalText([]byte(level)); err != nil {
		return err
	}
	if named != j.Readers.Named() {
		return fmt.Errorf("a label has readers if, and only if, its confidentiality ends in %s", withReaders)
	}
	*t = Taint{label.WithReaders(j.Readers), j.WhyUntrusted, j.WhyConfidential}
	return nil
}
