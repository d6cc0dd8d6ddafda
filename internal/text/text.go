// Package text reads files as people save them, and makes other people's text
// safe to show.
package text

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns data as UTF-8 with no byte order mark. The data is UTF-8, or
// UTF-16 that starts with a mark; anything else is an error.
func Decode(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("not readable as text, save the file as UTF-8: %w", err)
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text: save the file as UTF-8", number)
		}
	}
	return data, nil
}

// ReadFile reads and decodes a file of at most limit bytes. Its errors name
// the file.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return Read(file, limit)
}

// Read is [ReadFile] for a file that is open.
func Read(file *os.File, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s: larger than the limit of %d bytes", file.Name(), limit)
	}
	if data, err = Decode(data); err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return data, nil
}

// Visible rewrites as an escape, such as \x1b or \u202e, each character that
// would move the cursor, reorder text or show as nothing. Line breaks and tabs
// are rewritten too, so that a value cannot forge a line of output: to keep a
// text's lines, call Visible on each. It does not escape HTML.
func Visible(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if hidden(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

func hidden(r rune) bool {
	return !unicode.IsGraphic(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
