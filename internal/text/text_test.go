package text

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadFile(t *testing.T) {
	for _, c := range []struct{ name, data, want, fails string }{
		{name: "plain", data: "é\r\n", want: "é\r\n"},
		{name: "empty"},
		{name: "UTF-8 mark", data: "\xef\xbb\xbfé", want: "é"},
		{name: "UTF-16LE", data: "\xff\xfe\xe9\x00", want: "é"},
		{name: "UTF-16BE", data: "\xfe\xff\x00\xe9", want: "é"},
		{name: "at the limit", data: "12345678", want: "12345678"},
		{name: "past the limit", data: "123456789", fails: "limit of 8 bytes"},
		{name: "Latin-1", data: "a\n\xe9", fails: "line 2 is not UTF-8"},
		{name: "Latin-1 after a mark", data: "\xef\xbb\xbf\xe9a", fails: "line 1 is not UTF-8"},
		{name: "UTF-16 with no mark", data: "{\x00}\x00", fails: "save the file as UTF-8"},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "file")
			if err := os.WriteFile(path, []byte(c.data), 0o600); err != nil {
				t.Fatal(err)
			}
			got, err := ReadFile(path, 8)
			if string(got) != c.want || (err != nil) != (c.fails != "") || !strings.Contains(fmt.Sprint(err), c.fails) {
				t.Errorf("got %q, %v; want %q, %s", got, err, c.want, c.fails)
			}
		})
	}
}

func TestCheckJSON(t *testing.T) {
	for data, want := range map[string]string{
		`{"a":{"a":1e999},"b":[{"a":"a"},{"a":"a"}]}`: "<nil>",
		" \r\n":                      "empty",
		"{\r\n \"é\": 1,\r\n}":       "line 2, column 8: trailing comma",
		"[1,]":                       "line 1, column 3: trailing comma",
		"{}\n {}":                    "line 2, column 2: trailing data",
		`[{"a":1, "\u0061":2}]`:      `line 1, column 10: duplicate key "a"`,
		"{\"a\":\n":                  "line 1, column 6: the JSON ends too soon",
		"{// note\n}":                "column 2: JSON has no comments",
		"{“a”:1}":                    "column 2: JSON needs straight double quotes",
		"{\u00a0}":                   "U+00A0",
		"x":                          "line 1, column 1: invalid character 'x'",
		strings.Repeat("[", 100_000): "exceeded max depth",
	} {
		if got := fmt.Sprint(CheckJSON([]byte(data))); !strings.Contains(got, want) {
			t.Errorf("%.40q: got %s, want %s", data, got, want)
		}
	}
}

func TestVisible(t *testing.T) {
	for in, want := range map[string]string{
		"São João 東京 🙂 <b> \\ \"": "São João 東京 🙂 <b> \\ \"",
		"\x1b[2J\u009b\x7f":       `\x1b[2J\u009b\x7f`,
		"a\r\n\tb\u2028":          `a\r\n\tb\u2028`,
		"\u202egpj\u2066":         `\u202egpj\u2066`,
		"\u200b\u00ad\U000e0041":  `\u200b\u00ad\U000e0041`,
		"\u3164\ufe0f\xff":        `\u3164\ufe0f\xff`,
	} {
		if got := Visible(in); got != want || Visible(got) != got {
			t.Errorf("Visible(%q) = %s, want %s", in, got, want)
		}
	}
}

func FuzzCheckJSON(f *testing.F) {
	f.Add([]byte(`{"a":[1,{"b":null}],}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		err := CheckJSON(data)
		if valid := err == nil || strings.Contains(err.Error(), "duplicate key"); valid != json.Valid(data) {
			t.Errorf("CheckJSON and json.Valid disagree: %v", err)
		}
	})
}
