// Package docs_test keeps the manual true: its samples compile, its links lead
// somewhere, and its tutorial runs from a module of its own.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../.."

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// files returns the project's files with the given ending, and their text.
func files(t *testing.T, ending string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && path != root && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		if err == nil && strings.HasSuffix(path, ending) {
			found[path] = read(t, path)
		}
		return err
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d %s files: %v", len(found), ending, err)
	}
	return found
}

func squeeze(s string) string { return strings.Join(strings.Fields(s), " ") }

func TestGoSamplesAreCompiled(t *testing.T) {
	var compiled strings.Builder
	for _, source := range files(t, ".go") {
		compiled.WriteString(squeeze(source))
	}
	for page, text := range files(t, ".md") {
		for _, sample := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(text, -1) {
			if !strings.Contains(compiled.String(), squeeze(sample[1])) {
				t.Errorf("%s has a sample that no Go file has:\n%s", page, sample[1])
			}
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := files(t, ".md")
	anchor := func(heading string) string {
		return strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	}
	for page, text := range pages {
		text = regexp.MustCompile("(?s)```.*?```").ReplaceAllString(text, "") // In Go, f[T](x) is no link.
		for _, link := range regexp.MustCompile(`\]\(([^):#\s]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(text, -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			_, err := os.Stat(target)
			found := err == nil && link[2] == ""
			for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(pages[target], -1) {
				found = found || anchor(heading[1]) == link[2]
			}
			if !found {
				t.Errorf("%s: the link [%s leads nowhere", page, link[0])
			}
		}
	}
}
