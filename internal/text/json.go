package text

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const space = " \t\r\n"

// CheckJSON returns nil if data is exactly one JSON value in which no object
// repeats a key. Otherwise its error gives the line, the column and the cause.
func CheckJSON(data []byte) error {
	if len(bytes.Trim(data, space)) == 0 {
		return errors.New("empty: expected JSON, such as {}")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	var value json.RawMessage
	err := decoder.Decode(&value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return explain(data, int(syntax.Offset)-1, syntax)
	}
	if err != nil {
		return at(data, len(bytes.TrimRight(data, space)), "the JSON ends too soon: close each quote, { and [")
	}
	if rest := bytes.TrimLeft(data[decoder.InputOffset():], space); len(rest) > 0 {
		return at(data, len(data)-len(rest), "trailing data after the JSON value: remove it")
	}
	decoder = json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return uniqueKeys(data, decoder)
}

// Unmarshal is [json.Unmarshal], but refuses a field that T does not have.
func Unmarshal[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// explain puts in plain words the slips that people make in JSON typed by hand.
func explain(data []byte, offset int, cause error) error {
	before := bytes.TrimRight(data[:offset], space)
	switch r, _ := utf8.DecodeRune(data[offset:]); {
	case (r == '}' || r == ']') && bytes.HasSuffix(before, []byte(",")):
		return at(data, len(before)-1, "trailing comma: remove it")
	case r == '/' || r == '#':
		return at(data, offset, "JSON has no comments: remove this one, or put text in double quotes")
	case r == '\'' || r == '“' || r == '”':
		return at(data, offset, `JSON needs straight double quotes (")`)
	case r >= utf8.RuneSelf:
		return at(data, offset, fmt.Sprintf("unexpected character %#U: remove it, or put text in double quotes", r))
	}
	return at(data, offset, cause.Error())
}

// uniqueKeys walks one value. The syntax check has already bounded its depth.
func uniqueKeys(data []byte, decoder *json.Decoder) error {
	open, err := decoder.Token()
	if _, nested := open.(json.Delim); !nested {
		return err
	}
	seen := map[json.Token]bool{}
	for decoder.More() {
		if open == json.Delim('{') {
			start := len(data) - len(bytes.TrimLeft(data[decoder.InputOffset():], space+","))
			key, err := decoder.Token()
			if err != nil {
				return err
			}
			if seen[key] {
				return at(data, start, fmt.Sprintf("duplicate key %.60q: keep only one", key))
			}
			seen[key] = true
		}
		if err := uniqueKeys(data, decoder); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

func at(data []byte, offset int, cause string) error {
	before := data[:offset]
	line := bytes.Count(before, []byte("\n")) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return fmt.Errorf("line %d, column %d: %s", line, column, Visible(cause))
}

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
