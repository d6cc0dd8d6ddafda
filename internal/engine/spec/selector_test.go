package spec

import (
	"slices"
	"testing"
)

func TestParseSelector(t *testing.T) {
	for written, want := range map[string]Selector{
		"input": {Root: "input"}, "search.hotels.0": {Root: "search", Path: []string{"hotels", "0"}},
		"error.search": {Root: "error.search"}, "errors.a": {Root: "errors", Path: []string{"a"}},
	} {
		if got, err := ParseSelector(written); err != nil || got.Root != want.Root || !slices.Equal(got.Path, want.Path) {
			t.Errorf("%q: got %#v, %v", written, got, err)
		}
	}
	for _, written := range []string{"", ".", "error.", "a..b", "a.*", "a[0]", "/a/0", "a\n"} {
		if got, err := ParseSelector(written); err == nil {
			t.Errorf("%q was read as %#v", written, got)
		}
	}
}

func FuzzSelector(f *testing.F) {
	for _, seed := range []string{"input.city", "search.hotels.0", "error.search", "error", "a.*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		s, err := ParseSelector(written)
		if err != nil {
			return
		}
		if s.IsZero() || s.String() != written || slices.Contains(s.Path, "") || slices.Contains(s.Path, "*") {
			t.Errorf("%q was read as %#v", written, s)
		}
	})
}
