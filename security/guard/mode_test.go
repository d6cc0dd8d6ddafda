package guard

import "testing"

func TestModeText(t *testing.T) {
	for name, want := range map[string]Mode{"off": Off, "flag": Flag, "block": Block} {
		var got Mode
		must(t, got.UnmarshalText([]byte(name)))
		text, err := got.MarshalText()
		if err != nil || got != want || string(text) != name || got.String() != name {
			t.Errorf("%s: got %v, %q, %v", name, got, text, err)
		}
	}
	for _, name := range []string{"", "Block", "on"} {
		if mode := Block; mode.UnmarshalText([]byte(name)) == nil || mode != Block {
			t.Errorf("%q was accepted", name)
		}
	}
	for _, mode := range []Mode{0, Block + 1} {
		if _, err := mode.MarshalText(); err == nil {
			t.Errorf("%v was written", mode)
		}
	}
}
