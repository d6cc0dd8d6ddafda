package security

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestGateHoldsACallToItsReaders(t *testing.T) {
	anas := Label{}.WithReaders(set("ana"))
	body, to := Argument{Name: "body", Label: anas}, Argument{Name: "to"}
	stranger := NewLabel(Untrusted, Public)
	for name, c := range map[string]struct {
		call      Call
		forReader Outcome
	}{
		"named in the context":       {Call{Context: anas, Arguments: []Argument{to}}, Allowed},
		"named in any argument":      {Call{Arguments: []Argument{body, to}}, Allowed},
		"a permit does not waive it": {Call{Context: stranger, Arguments: []Argument{body}, Permit: true}, Permitted},
	} {
		t.Run(name, func(t *testing.T) {
			c.call.Audience = set("eve")
			d := Judge(Policy{Cap: Private}, c.call)
			if d.Outcome != Ask || !slices.ContainsFunc(d.Violations, func(v Violation) bool { return v.Kind == NotAReader }) {
				t.Errorf("for somebody else, the gate says %+v", d)
			}
			c.call.Audience = set("ana")
			if d := Judge(Policy{Cap: Private}, c.call); d.Outcome != c.forReader {
				t.Errorf("for a reader, the gate says %+v, want %d", d, c.forReader)
			}
		})
	}
}

func TestAPartThatNamesReadersHasTheLabelOfEveryContainer(t *testing.T) {
	stranger := NewLabel(Untrusted, Public)
	v, got := NewValue(json.RawMessage(`{"inbox":{"mail":{"to":"eve"}}}`), Source(stranger, Hop{})), Label{}
	v.Restrict(Path{"inbox", "mail"}, Hop{}, func(part Value) Readers {
		got = part.Container().Label()
		return Nobody()
	})
	if got != stranger {
		t.Errorf("the part is %s, want %s", got, stranger)
	}
}
