package security

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// A Path leads to a part of a value, by keys and indexes. Where a path labels
// parts, "*" stands for every key or index. The empty Path is the whole value.
type Path []string

// ParsePath reads a path written with dots, such as "hotels.*.reviews".
func ParsePath(s string) (Path, error) {
	if s == "" {
		return nil, nil
	}
	path := Path(strings.Split(s, "."))
	if slices.Contains(path, "") || strings.ContainsFunc(s, isOtherSyntax) {
		return nil, fmt.Errorf("%.80q is not a path: join keys, indexes and * with single dots, as in hotels.*.reviews", s)
	}
	return path, nil
}

// isOtherSyntax catches other ways to write a path, such as items[0] and /items/0,
// which would otherwise be read as a key that labels nothing.
func isOtherSyntax(r rune) bool {
	return strings.ContainsRune(`[]/"`, r) || !unicode.IsPrint(r)
}

// String returns the path written with dots.
func (p Path) String() string { return strings.Join(p, ".") }
