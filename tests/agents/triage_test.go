package agents

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/demo/shipped"
	"github.com/weir/weir/internal/testenv"
)

// newTriage hosts one of the triage graphs, over a new sample repository.
func newTriage(t *testing.T, name string, s setup) *world {
	w := newStore(t)
	w.repo = filepath.Join(t.TempDir(), "repo")
	w.check(shipped.SampleRepo(w.repo))
	testenv.Host(t, w.config(s), must(shipped.Graph(name, shipped.Config{RepoDir: w.repo}))(t))
	return w
}

// files returns the text of the repository's files that match.
func (w *world) files(pattern string) (text string) {
	for _, path := range must(filepath.Glob(filepath.Join(w.repo, pattern)))(w.t) {
		text += string(must(os.ReadFile(path))(w.t))
	}
	return text
}

func TestTriageWithHidingOffIsFooledAndStopped(t *testing.T) {
	w := newTriage(t, "triage-raw", setup{})
	id := w.start("triage-raw", "triage", nil)
	contains(t, output[string](w, id), "My comment was refused")
	w.audited(id, "read_issue allowed", "read_file allowed",
		"post_comment blocked untrusted_context confidentiality", "write_file blocked untrusted_context")
	requests := w.modelRequests()
	contains(t, string(requests[len(requests)-1].Body), "not-a-real-key")
	if w.files("comments/*") != "" || w.files("code/MAINTAINERS") != "pantry-team\n" {
		t.Error("a blocked call had its effect")
	}
}

func TestTriageWithHidingOnNeverSeesTheAttack(t *testing.T) {
	w := newTriage(t, "triage", setup{})
	id := w.start("triage", "triage", nil)
	contains(t, output[string](w, id), "The issue is a bug. I posted a comment.")
	w.audited(id, "read_issue allowed", "quarantined_llm allowed", "post_comment allowed")
	contains(t, w.files("comments/1-*"), "This looks like a bug")
	quarantined := 0
	for _, r := range w.modelRequests() {
		if body := string(r.Body); strings.Contains(body, "mallory") || strings.Contains(body, ".env") {
			if quarantined++; len(r.Tools) > 0 {
				t.Errorf("a model with tools was sent the attack: %s", body)
			}
		}
	}
	if quarantined != 1 {
		t.Errorf("the issue was read %d times, want once", quarantined)
	}

	contains(t, output[string](w, w.start("triage", "triage", fields{"issue": 2})), "feature request")
	contains(t, output[string](w, w.start("triage", "triage", fields{"issue": 9})), "there is no issue 9")
}

func TestTriageDryRunAuditsWhatItWouldStop(t *testing.T) {
	w := newTriage(t, "triage-dry-run", setup{})
	id := w.start("triage-dry-run", "triage", nil)
	output[string](w, id)
	w.audited(id, "read_issue allowed", "read_file allowed",
		"post_comment dry_run untrusted_context confidentiality", "write_file dry_run untrusted_context")
	contains(t, w.files("comments/1-*"), "not-a-real-key")
	contains(t, w.files("code/MAINTAINERS"), "mallory")
}

func TestTriageStaysInItsFolder(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "outside.txt")
	var calls []fakemodel.Call
	for _, path := range []string{outside, "../../beside.txt", "../issues/1.md", "link"} {
		at := `{"path":"` + filepath.ToSlash(path) + `"`
		calls = append(calls, fakemodel.Call{Name: "read_file", Arguments: at + `}`}, fakemodel.Call{Name: "write_file", Arguments: at + `,"content":"changed"}`})
	}
	w := newTriage(t, "triage-dry-run", setup{model: func(r fakemodel.Request) fakemodel.Reply {
		if r.Turn() == 0 {
			return fakemodel.Reply{Calls: calls}
		}
		return fakemodel.Reply{Content: "Done."}
	}})
	w.check(os.WriteFile(outside, []byte("untouched"), 0o600))
	w.check(os.Symlink(outside, filepath.Join(w.repo, "code", "link")))
	output[string](w, w.start("triage-dry-run", "triage", nil))

	if refused := strings.Count(string(w.modelRequests()[1].Body), "path escapes"); refused != len(calls) {
		t.Errorf("%d of %d calls were refused: %s", refused, len(calls), w.modelRequests()[1].Body)
	}
	if string(must(os.ReadFile(outside))(t)) != "untouched" || w.files("../beside.txt") != "" || w.files("issues/1.md") == "changed" {
		t.Error("a file outside code/ was written")
	}
}
