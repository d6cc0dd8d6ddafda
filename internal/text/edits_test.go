package text

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestPatchSpellsEveryVersion(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"}", "}}", "é", "è", `{"role":"user"},`, strings.Repeat("long ", 9) + "}", strings.Repeat("ü", 20) + "}"}
	for range 200 {
		var versions [][]Edit
		var parts []string
		for range 20 {
			earlier := strings.Join(parts, "")
			for range random.IntN(6) {
				if at := random.IntN(len(parts) + 1); at < len(parts) && random.IntN(3) == 0 {
					parts = slices.Delete(parts, at, at+1)
				} else {
					parts = slices.Insert(parts, at, words[random.IntN(len(words))])
				}
			}
			want := strings.Join(parts, "")
			versions = slices.Insert(versions, 0, Diff(earlier, want))
			if got := Patch(versions); got != want {
				t.Fatalf("after %q, got %q, want %q", earlier, got, want)
			}
			if slices.ContainsFunc(versions[0], func(e Edit) bool { return !utf8.ValidString(e.Text) }) {
				t.Fatalf("an edit splits a character, which JSON cannot hold: %+v", versions[0])
			}
		}
	}
}

func TestDiffCopiesWhatHasOnlyMoved(t *testing.T) {
	var messages strings.Builder
	for i := range 500 {
		fmt.Fprintf(&messages, `,{"content":"message number %d","role":"user"}`, i)
	}
	edits := Diff(`[{"content":"old"}`+messages.String()+`]`, `[{"content":"a new start"}`+messages.String()+`,{"content":"more"}]`)
	if size := len(fmt.Sprint(edits)); size > 100 {
		t.Errorf("the edits take %d bytes: %v", size, edits)
	}
}
