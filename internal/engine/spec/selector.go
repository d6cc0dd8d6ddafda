package spec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// The roots of selectors that are not nodes.
const (
	InputRoot = "input"  // The run's input.
	ItemRoot  = "item"   // The current item of a map.
	ErrorRoot = "error." // Followed by a node's name: the text of its failure.
)

// A Selector names a value, or a part of one, that a node reads:
// "input.city", "search.hotels.0", "item.id" or "error.search". Or else it
// is Computed from such paths.
type Selector struct {
	Root     string
	Path     security.Path
	Computed *Computed
}

// Computed is an object with Fields, or else the result of CEL.
type Computed struct {
	Fields map[string]Selector `json:"fields,omitzero"`
	CEL    string              `json:"cel,omitempty"`
	// Reads are the paths in CEL. It is given their values and no others.
	Reads []Selector `json:"reads,omitempty"`
}

// Paths returns all the plain selectors that s reads.
func (s Selector) Paths() []Selector {
	switch {
	case s.IsZero():
		return nil
	case s.Computed == nil:
		return []Selector{s}
	}
	paths := slices.Clone(s.Computed.Reads)
	for _, name := range slices.Sorted(maps.Keys(s.Computed.Fields)) {
		paths = append(paths, s.Computed.Fields[name].Paths()...)
	}
	return paths
}

// Roots returns the root of each of [Selector.Paths].
func (s Selector) Roots() (roots []string) {
	for _, path := range s.Paths() {
		roots = append(roots, path.Root)
	}
	return roots
}

// ParseSelector reads a selector.
func ParseSelector(s string) (Selector, error) {
	path, err := security.ParsePath(s)
	if err != nil || len(path) == 0 || slices.Contains(path, "*") {
		return Selector{}, fmt.Errorf("%.80q does not select a value: write input or a node's name, then keys or indexes, as in input.city or search.hotels.0", s)
	}
	if strings.HasPrefix(s, ErrorRoot) {
		return Selector{Root: ErrorRoot + path[1], Path: path[2:]}, nil
	}
	return Selector{Root: path[0], Path: path[1:]}, nil
}

func (s Selector) String() string {
	switch {
	case s.Computed == nil:
		return append(security.Path{s.Root}, s.Path...).String()
	case s.Computed.Fields == nil:
		return strings.Join(strings.Fields(s.Computed.CEL), " ")
	}
	return "{" + strings.Join(slices.Sorted(maps.Keys(s.Computed.Fields)), ", ") + "}"
}

// IsZero reports whether s selects nothing.
func (s Selector) IsZero() bool { return s.Root == "" && s.Computed == nil }

// MarshalJSON writes a path as the text that [ParseSelector] reads. It writes any
// other selector as an object, which the first release cannot mistake for a path.
func (s Selector) MarshalJSON() ([]byte, error) {
	if s.Computed != nil {
		return json.Marshal(s.Computed)
	}
	return json.Marshal(s.String())
}

// UnmarshalJSON reads what [Selector.MarshalJSON] writes.
func (s *Selector) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("{")) {
		*s = Selector{Computed: new(Computed)}
		return text.Unmarshal(data, s.Computed)
	}
	var path string
	err := json.Unmarshal(data, &path)
	if err == nil {
		*s, err = ParseSelector(path)
	}
	return err
}
