package security

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Integrity says who could have written a piece of data.
type Integrity uint8

// The integrity levels, lowest first.
const (
	Trusted Integrity = iota
	Untrusted
)

// Confidentiality says who may read a piece of data.
type Confidentiality uint8

// The confidentiality levels, lowest first.
const (
	Public Confidentiality = iota
	Private
	UserIdentity
)

var errNoLabel = errors.New("a label is missing: it needs both integrity and confidentiality")

var (
	integrities       = levels[Integrity]{"integrity", []string{"trusted", "untrusted"}}
	confidentialities = levels[Confidentiality]{"confidentiality", []string{"public", "private", "user_identity"}}
)

// String returns the level's name.
func (i Integrity) String() string { return integrities.name(i) }

// MarshalText returns the level's name.
func (i Integrity) MarshalText() ([]byte, error) { return []byte(i.String()), nil }

// UnmarshalText accepts a level's name and nothing else.
func (i *Integrity) UnmarshalText(text []byte) error { return integrities.parse(text, i) }

// String returns the level's name.
func (c Confidentiality) String() string { return confidentialities.name(c) }

// MarshalText returns the level's name.
func (c Confidentiality) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText accepts a level's name and nothing else.
func (c *Confidentiality) UnmarshalText(text []byte) error { return confidentialities.parse(text, c) }

// levels names the levels of one axis, lowest first.
type levels[L ~uint8] struct {
	axis  string
	names []string
}

func (l levels[L]) name(level L) string {
	if int(level) >= len(l.names) {
		return fmt.Sprintf("%s(%d)", l.axis, level)
	}
	return l.names[level]
}

func (l levels[L]) parse(text []byte, into *L) error {
	i := slices.Index(l.names, string(text))
	if i < 0 {
		return fmt.Errorf("unknown %s %.40q: use one of %s", l.axis, text, strings.Join(l.names, ", "))
	}
	*into = L(i)
	return nil
}

// A Label is an integrity and a confidentiality, and may name [Readers]. The zero Label is
// trusted/public, the label of instructions and literals.
type Label struct {
	integrity       Integrity
	confidentiality Confidentiality
	readers         Readers
}

// NewLabel returns the label with the given levels. A level that is out of
// range counts as the highest.
func NewLabel(i Integrity, c Confidentiality) Label {
	return Label{min(i, Untrusted), min(c, UserIdentity), Readers{}}
}

// ParseLabel reads the form that [Label.String] writes for a label without readers, such as "untrusted/private".
func ParseLabel(s string) (Label, error) {
	integrity, confidentiality, ok := strings.Cut(s, "/")
	if !ok {
		return Label{}, fmt.Errorf("label %.40q is not integrity/confidentiality, such as untrusted/private", s)
	}
	var l Label
	err := errors.Join(l.integrity.UnmarshalText([]byte(integrity)), l.confidentiality.UnmarshalText([]byte(confidentiality)))
	return l, err
}

// Integrity returns the label's integrity.
func (l Label) Integrity() Integrity { return l.integrity }

// Confidentiality returns the label's confidentiality.
func (l Label) Confidentiality() Confidentiality { return l.confidentiality }

// Join returns the higher level of l and other on each axis, and the readers that both allow.
func (l Label) Join(other Label) Label {
	return Label{max(l.integrity, other.integrity), max(l.confidentiality, other.confidentiality), joinReaders(l, other)}
}

// Secrecy returns l as it would be if its data were trusted.
func (l Label) Secrecy() Label {
	l.integrity = Trusted
	return l
}

// String returns the label as "integrity/confidentiality", and "+readers" if it names any.
func (l Label) String() string { return l.integrity.String() + "/" + l.level() }

// withReaders follows the level of a label that names readers. The first release
// drops a key that it does not know, but refuses a level that it does not know.
const withReaders = "+readers"

func (l Label) level() string {
	if l.readers.Named() {
		return l.confidentiality.String() + withReaders
	}
	return l.confidentiality.String()
}

// MarshalJSON writes an object with the keys integrity and confidentiality, and readers if it names any.
func (l Label) MarshalJSON() ([]byte, error) {
	if l.readers.Named() {
		return Taint{label: l}.MarshalJSON()
	}
	return []byte(`{"integrity":"` + l.integrity.String() + `","confidentiality":"` + l.confidentiality.String() + `"}`), nil
}

// UnmarshalJSON refuses a label with a missing or unknown level.
func (l *Label) UnmarshalJSON(data []byte) error {
	var t Taint
	if err := t.UnmarshalJSON(data); err != nil {
		return err
	}
	*l = t.label
	return nil
}
