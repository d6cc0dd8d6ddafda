package release

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/starter"
)

// An outcome is what comes of opening a pinned folder and finishing its runs.
type outcome struct {
	// Before lists the effects that the runs had before they were pinned, and After those since.
	Before, After []string
	// Runs has, for each run, its status, label, output and error, and then its audit records.
	Runs map[string][]string
}

func TestPinnedRunsEndAsTheirReleaseEndsThem(t *testing.T) {
	for _, release := range releases(t) {
		t.Run(filepath.Base(release), func(t *testing.T) {
			var want outcome
			check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(release, "outcome.json")))(t), &want))
			got := unpack(t, release).finish()

			if !slices.Equal(got.After, want.After) {
				t.Errorf("the effects are\n%q, want\n%q", got.After, want.After)
			}
			for _, effect := range got.After {
				if slices.Contains(want.Before, effect) {
					t.Errorf("%q was repeated", effect)
				}
			}
			if len(got.Runs) != len(want.Runs) {
				t.Errorf("the folder has %d runs, want %d", len(got.Runs), len(want.Runs))
			}
			for id, lines := range want.Runs {
				if !slices.Equal(got.Runs[id], lines) {
					t.Errorf("%s ended as\n%s\nwant\n%s", id, strings.Join(got.Runs[id], "\n"), strings.Join(lines, "\n"))
				}
			}
		})
	}
}

func releases(t *testing.T) []string {
	all := must(filepath.Glob("testdata/*/data.zip"))(t)
	if len(all) == 0 {
		t.Fatal("no release is pinned")
	}
	for i, path := range all {
		all[i] = filepath.Dir(path)
	}
	return all
}

// unpack opens a copy of a release's data folder.
func unpack(t *testing.T, release string) *site {
	archive := must(zip.OpenReader(filepath.Join(release, "data.zip")))(t)
	defer archive.Close()
	folder := filepath.Join(t.TempDir(), "data")
	check(t, os.CopyFS(folder, archive))
	return openSite(t, folder, new(program))
}

// finish does what the pinned runs wait for, and returns how they all ended.
func (s *site) finish() outcome {
	s.approve("waiting")
	s.approve("waiting-signed")
	s.weir("resume", "stalled", "--result", `"the bank confirms it"`)
	s.weir("cancel", "to-cancel")

	o := outcome{Runs: map[string][]string{}}
	for _, listed := range must(s.client.Runs(s.ctx, starter.Filter{}))(s.T) {
		must(s.client.Wait(s.ctx, listed.ID))(s.T)
		var run starter.Run
		check(s.T, json.Unmarshal(s.weir("show", listed.ID, "--json"), &run))
		lines := []string{fmt.Sprint(run.Status, " ", run.Label), string(must(json.Marshal(run.Output))(s.T))}
		if run.Error != nil {
			lines = append(lines, run.Error.Kind+": "+run.Error.Detail)
		}
		for _, r := range must(s.client.Audit(s.ctx, run.ID, time.Time{}))(s.T) {
			lines = append(lines, fmt.Sprintf("%s %s %s %v by=%s verified=%t %s", r.Tool, r.Label, r.Outcome, r.Violations, r.By, r.Verified, r.Arguments))
		}
		o.Runs[run.ID] = lines
	}
	o.After, _ = s.state()
	return o
}
