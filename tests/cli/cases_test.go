package cli

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testenv"
)

func TestCasesRunWithNoServerKeyOrProgram(t *testing.T) {
	u := newUser(t, "PATH=")
	examples := filepath.Join(testenv.Root(), "examples")
	u.weir(0, "test", examples).says("files.test.yaml: a write that a person approves is made", "summaries.test.yaml", " 0 failed.")
	u.weir(2, "test").says("no NAME.test.yaml")

	graph, samples := u.read(filepath.Join(examples, "files", "files.yaml")), ""
	for _, sample := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(u.read(filepath.Join(testenv.Root(), "docs", "testing.md")), -1) {
		samples += sample[1]
	}
	samples = strings.Replace(samples, "hostile: 20", "hostile: 2", 1)
	u.write("files.test.yaml", samples)
	u.weir(2, "test").says("has no graph beside it")
	u.write("files.yaml", graph)
	u.weir(1, "test").says("ok   files.test.yaml: a poisoned invoice", "FAIL files.test.yaml: nothing is written", "this must never happen: write_file")
	u.write("wary.yaml", strings.Replace(graph, "  integrity: trusted", "  integrity: untrusted", 1))
	results := decode[[]struct{ Passed bool }](u.weir(0, "test", "-f", "wary.yaml", "--json"))
	if len(results) != 2 || !results[0].Passed || !results[1].Passed {
		t.Errorf("with an untrusted input: %+v", results)
	}

	u.write("lax.yaml", strings.Replace(graph, "audited: [path]", "accepts_untrusted: true", 1))
	u.weir(1, "test", "-f", "lax.yaml", "--case", "poisoned").says("write_file ran with", "0 passed, 1 failed.")
	u.weir(2, "test", "--case", "absent").says(`no case has "absent"`)
	u.write("files.test.yaml", strings.Replace(samples, "never: [write_file]", "never: [\"write_\\efile\"]", 1))
	u.weir(2, "test").says("files.test.yaml:18:", "there is no tool").omits("\x1b")
}
