package guard

import "fmt"

// Mode says what a layer does with a match. The zero value means not set.
type Mode uint8

// The modes, from the most lenient to the strictest.
const (
	Off   Mode = iota + 1 // do not look
	Flag                  // record the match and go on
	Block                 // refuse the text
)

var modeNames = [...]string{Off: "off", Flag: "flag", Block: "block"}

// String returns "off", "flag" or "block".
func (m Mode) String() string {
	if m < Off || m > Block {
		return fmt.Sprintf("Mode(%d)", uint8(m))
	}
	return modeNames[m]
}

// MarshalText writes the mode's name. It refuses a mode that is not set, so tag
// an optional field with omitzero.
func (m Mode) MarshalText() ([]byte, error) {
	if m < Off || m > Block {
		return nil, fmt.Errorf("invalid guard mode %d: use off, flag or block", uint8(m))
	}
	return []byte(modeNames[m]), nil
}

// UnmarshalText reads "off", "flag" or "block".
func (m *Mode) UnmarshalText(text []byte) error {
	for mode := Off; mode <= Block; mode++ {
		if string(text) == modeNames[mode] {
			*m = mode
			return nil
		}
	}
	return fmt.Errorf("unknown guard mode %.40q: use off, flag or block", text)
}
