package release

import (
	"strings"
	"testing"
)

func TestACaseFromTheFirstReleaseSaysWhatItLacks(t *testing.T) {
	out, err := unpack(t, "testdata/ac4cab8").command("test", "--from", "booked").CombinedOutput()
	for _, want := range []string{"The first release began it", "the case has no results", "booked:\n  input:", "replies:", "decision: allowed"} {
		if err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("weir test --from ends with %v, and lacks %q:\n%s", err, want, out)
		}
	}
}
