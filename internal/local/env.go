package local

import (
	"fmt"
	"os"
	"strings"

	"github.com/weir/weir/internal/text"
)

// Outside reports whether the environment selects a Temporal cluster other than weir dev's.
func Outside() bool {
	return os.Getenv("TEMPORAL_ADDRESS") != "" || os.Getenv("TEMPORAL_PROFILE") != ""
}

// Setting returns the environment variable name or, if name_FILE is set, what that file holds.
func Setting(name string) (string, error) {
	path := os.Getenv(name + "_FILE")
	if path == "" {
		return os.Getenv(name), nil
	}
	if os.Getenv(name) != "" {
		return "", fmt.Errorf("both %s and %s_FILE are set; keep one", name, name)
	}
	data, err := text.ReadFile(path, 64<<10)
	if err != nil {
		return "", fmt.Errorf("%s_FILE: %w", name, err)
	}
	return strings.TrimSpace(string(data)), nil
}
