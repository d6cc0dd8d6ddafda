// Package local is the data folder of weir dev, and how other processes find
// the one that is running there.
package local

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/weir/weir/internal/text"
)

// A Folder is a data folder's path.
type Folder string

// FromEnv returns the folder that WEIR_DATA_DIR names, or else .weir.
func FromEnv() Folder { return Folder(cmp.Or(os.Getenv("WEIR_DATA_DIR"), ".weir")) }

// Path returns the path of something in the folder.
func (f Folder) Path(name ...string) string { return filepath.Join(string(f), filepath.Join(name...)) }

// Store returns the path of the folder's store.
func (f Folder) Store() string { return f.Path("weir.db") }

// Owner is weir dev's client for whoever can read the folder, who can read every run anyway.
const Owner = "local-approver"

// SecretFile returns the path of the secret of one of weir dev's clients.
func (f Folder) SecretFile(client string) string { return f.Path("secrets", client) }

// Secret returns the secret of one of weir dev's clients.
func (f Folder) Secret(client string) (string, error) {
	data, err := text.ReadFile(f.SecretFile(client), 1<<10)
	return strings.TrimSpace(string(data)), err
}

// Endpoints says where a running stack listens.
type Endpoints struct {
	Temporal   string `json:"temporal"`
	TemporalUI string `json:"temporal_ui"`
	Auth       string `json:"auth"`
	Agents     string `json:"agents"`
	Console    string `json:"console"`
	Supplier   string `json:"supplier"`
	// TemporalAuth says that Temporal asks for a token.
	TemporalAuth bool `json:"temporal_auth,omitempty"`
	// Transient says that the stack is one weir run's own, and ends with it.
	Transient bool `json:"transient,omitempty"`
	// OfflineModel says that the shipped agents run on the offline model.
	OfflineModel bool `json:"offline_model"`
}

const (
	lockFile      = "lock"
	endpointsFile = "endpoints.json"
)

// ErrLocked says that another process is running on the folder.
var ErrLocked = errors.New("another weir is running on this data folder")

// Lock makes the folder if it is missing, and takes it for this process.
func (f Folder) Lock(ctx context.Context) (unlock func() error, err error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, err
	}
	// Running holds the lock for a moment, so one refusal proves nothing.
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	lock := flock.New(f.Path(lockFile))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%w (%s): use that one, stop it, or set WEIR_DATA_DIR to another folder", ErrLocked, f)
	} else if err != nil {
		return nil, err
	}
	_ = os.Remove(f.Path(endpointsFile)) // There only after a crash.
	return func() error {
		_ = os.Remove(f.Path(endpointsFile)) // Not there if starting failed.
		return lock.Unlock()
	}, nil
}

// Announce writes endpoints.json. The caller holds the lock, and is ready.
func (f Folder) Announce(e Endpoints) error {
	data, err := json.MarshalIndent(e, "", "  ")
	if err != nil {
		return err
	}
	draft := f.Path(endpointsFile + ".new")
	if err := os.WriteFile(draft, append(data, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, f.Path(endpointsFile))
}

// Running returns the endpoints of the stack that is running on the folder and
// ready. A file left by a crash does not count: its ports may be another's now.
func (f Folder) Running() (e Endpoints, ok bool) {
	data, err := os.ReadFile(f.Path(endpointsFile))
	if err != nil || json.Unmarshal(data, &e) != nil {
		return Endpoints{}, false
	}
	lock := flock.New(f.Path(lockFile))
	defer lock.Close()
	if free, err := lock.TryRLock(); free || err != nil {
		return Endpoints{}, false
	}
	return e, true
}
