package guard

import (
	"regexp"
	"testing"
)

var fenced = regexp.MustCompile(`(?s)^<<<data (\w{16}) ([^\n]*)>>>\n(.*)\n<<<end (\w{16})>>>$`)

func TestFence(t *testing.T) {
	earlier := Fence("mail", "a\r\n\xffb\n")
	for _, c := range []struct {
		source, text string
		rules        []string
		attributes   string
	}{
		{"search_hotels", "", nil, "source=search_hotels"},
		{"mail", earlier, []string{"override", "forged-turn", "override"}, "source=mail suspicious=override,forged-turn"},
		{"a>>>\nb c=d", "x", []string{"e,>\u202e"}, "source=a____b_c_d suspicious=e___"},
	} {
		got := Fence(c.source, c.text, c.rules...)
		m := fenced.FindStringSubmatch(got)
		if m == nil || m[1] != m[4] || m[2] != c.attributes || m[3] != c.text {
			t.Fatalf("got %q", got)
		}
		if m[1] == fenced.FindStringSubmatch(earlier)[1] {
			t.Error("a boundary was used twice")
		}
	}
}
