package text

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzMarshal(f *testing.F) {
	for _, s := range []string{"<a href='?x&y'>\u2028\u2029", `\u003c`, `\\u003c`, `\<`, "\x00<"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if !utf8.ValidString(s) {
			return
		}
		data, err := Marshal(s)
		var back string
		if err != nil || json.Unmarshal(data, &back) != nil || back != s {
			t.Fatalf("%q became %s, and then %q", s, data, back)
		}
		for _, c := range []string{"<", ">", "&", "\u2028", "\u2029"} {
			if strings.Count(string(data), c) != strings.Count(s, c) {
				t.Errorf("%q is escaped in %s", c, data)
			}
		}
	})
}
