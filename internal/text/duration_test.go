package text

import (
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	for s, want := range map[string]time.Duration{"90m": 90 * time.Minute, "30d": 720 * time.Hour, "0": 0} {
		if got, ok := ParseDuration(s); !ok || got != want {
			t.Errorf("%q was read as %v, %v", s, got, ok)
		}
	}
	for _, s := range []string{"", "d", "30", "-1s", "-1d", "1.5d", "1d2h", "999999d"} {
		if got, ok := ParseDuration(s); ok {
			t.Errorf("%q was read as %v", s, got)
		}
	}
}
