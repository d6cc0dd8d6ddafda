package cli

import (
	"strings"
	"testing"
)

func TestProgressIsALineForEachTenthOfTheRuns(t *testing.T) {
	var log strings.Builder
	progress := (&app{log: &printer{w: &log}}).showProgress(1000, false)
	for done := 1; done <= 1000; done++ {
		progress(done)
	}
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	if len(lines) != 10 || lines[0] != "Replayed 100 of 1000 runs" || lines[9] != "Replayed 1000 of 1000 runs" {
		t.Errorf("got %q", lines)
	}
}
