// Package need lets a test ask for what a machine with only Go lacks. Where it
// is missing the test skips, except in CI, where it fails.
package need

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name+" is not on PATH")
	}
	return path
}

// Env returns the value of an environment variable.
func Env(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		missing(t, name+" is not set")
	}
	return value
}

// NodeFolder returns a new folder in which a script that node runs can import
// the npm libraries that .ci/install lists.
func NodeFolder(t testing.TB) string {
	t.Helper()
	Program(t, "node")
	dir := t.TempDir()
	if err := os.Symlink(Env(t, "WEIR_TEST_NODE_MODULES"), filepath.Join(dir, "node_modules")); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Data returns the path of one set of public evaluation data, in the folder
// WEIR_EVAL_DATA or else in ../shared/data beside the checkout.
func Data(t testing.TB, set string) string {
	t.Helper()
	root := os.Getenv("WEIR_EVAL_DATA")
	if root == "" {
		_, file, _, _ := runtime.Caller(0)
		root = filepath.Join(filepath.Dir(file), "..", "..", "..", "..", "shared", "data")
	}
	path := filepath.Join(root, set)
	if _, err := os.Stat(path); err != nil {
		missing(t, "no evaluation data at "+path+": set WEIR_EVAL_DATA")
	}
	return path
}

// missing looks at a variable of the project's own, since other people's
// pipelines set CI too and have only Go.
func missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("WEIR_NO_SKIP") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
