package wire

import "testing"

func FuzzStreamID(f *testing.F) {
	for _, seed := range []string{"", "12", "12.3", "1.0.2", "end"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		id, err := ParseStreamID(written)
		if again, failure := ParseStreamID(id.String()); err == nil && (failure != nil || again != id) {
			t.Errorf("%q was read as %v, and that as %v, %v", written, id, again, failure)
		}
	})
}
