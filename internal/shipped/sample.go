package shipped

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed all:sample
var sample embed.FS

// SampleRepo writes triage's sample repository to dir, unless dir exists.
func SampleRepo(dir string) error {
	dir = filepath.Clean(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	// The rename keeps a crash from leaving half a repository, which would never be mended.
	staging, err := os.MkdirTemp(filepath.Dir(dir), ".sample-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := os.CopyFS(staging, sample); err != nil {
		return fmt.Errorf("write the sample repository: %w", err)
	}
	if err := os.Rename(filepath.Join(staging, "sample"), dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
