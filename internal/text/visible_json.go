package text

import (
	"fmt"
	"strings"
	"unicode/utf16"
)

// VisibleJSON returns encoded JSON with an escape for each character that
// [Visible] would rewrite. It still decodes to the same value.
func VisibleJSON(data string) string {
	var out strings.Builder
	for _, r := range data {
		if r <= '~' || !hidden(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
