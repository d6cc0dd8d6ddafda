package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/security"
)

// The roots of selectors that are not nodes.
const (
	InputRoot = "input"  // The run's input.
	ItemRoot  = "item"   // The current item of a map.
	ErrorRoot = "error." // Followed by a node's name: the text of its failure.
)

// A Selector names a value, or a part of one, that a node reads:
// "input.city", "search.hotels.0", "item.id" or "error.search".
type Selector struct {
	Root string
	Path security.Path
}

// ParseSelector reads a selector.
func ParseSelector(s string) (Selector, error) {
	path, err := security.ParsePath(s)
	if err != nil || len(path) == 0 || slices.Contains(path, "*") {
		return Selector{}, fmt.Errorf("%.80q does not select a value: write input or a node's name, then keys or indexes, as in input.city or search.hotels.0", s)
	}
	if strings.HasPrefix(s, ErrorRoot) {
		return Selector{ErrorRoot + path[1], path[2:]}, nil
	}
	return Selector{path[0], path[1:]}, nil
}

func (s Selector) String() string { return append(security.Path{s.Root}, s.Path...).String() }

// IsZero reports whether s selects nothing.
func (s Selector) IsZero() bool { return s.Root == "" }

// MarshalText writes the form that [ParseSelector] reads.
func (s Selector) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText calls [ParseSelector].
func (s *Selector) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSelector(string(text))
	return err
}
