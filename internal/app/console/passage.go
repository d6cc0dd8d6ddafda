package console

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security/guard"
)

// maxShown is how many characters of a value a page shows, unless the visitor asks for all of it.
const maxShown = 2000

// A passage is somebody else's text, made safe to read.
type passage struct {
	Pieces []piece
	// Omitted counts the characters after the last piece.
	Omitted int
}

// A piece is marked as suspicious if it has the Rule that matched it.
type piece struct{ Text, Rule string }

// quote shows a string as its text, and any other JSON indented.
func quote(value json.RawMessage, whole bool) passage {
	var s string
	if !bytes.HasPrefix(value, []byte(`"`)) || json.Unmarshal(value, &s) != nil {
		var indented bytes.Buffer
		if s = string(value); json.Indent(&indented, value, "", "  ") == nil {
			s = indented.String()
		}
	}
	return quoteText(s, whole)
}

func quoteText(s string, whole bool) (p passage) {
	if !whole {
		var rest string
		s, rest = cutAt(s, maxShown)
		p.Omitted = utf8.RuneCountInString(rest)
	}
	at := 0
	add := func(end int, rule string) {
		if end > at {
			p.Pieces, at = append(p.Pieces, piece{visibleLines(s[at:end]), rule}), end
		}
	}
	for _, f := range guard.Scan(s) {
		add(f.Start, "")
		add(f.End, f.Rule)
	}
	add(len(s), "")
	return p
}

// cutAt splits s after n characters.
func cutAt(s string, n int) (head, rest string) {
	for at := range s {
		if n--; n < 0 {
			return s[:at], s[at:]
		}
	}
	return s, ""
}

// visibleLines shows invisible characters, but keeps line breaks: inside a value's box they cannot mislead.
func visibleLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = text.Visible(line)
	}
	return strings.Join(lines, "\n")
}
