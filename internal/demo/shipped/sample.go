package shipped

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weir/weir/internal/local"
)

//go:embed all:sample
var sample embed.FS

// Repo returns the folder that triage works in: the given one, which must
// exist, or else the sample in the data folder.
func Repo(given string, data local.Folder) (string, error) {
	if given == "" {
		return data.Path("repo"), SampleRepo(data.Path("repo"))
	}
	if info, err := os.Stat(given); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the repository %s is not a folder", given)
	}
	return given, nil
}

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
