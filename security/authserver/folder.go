// Package authserver is the auth service: it issues the access tokens and
// approval grants that package token verifies.
//
// Call [Open] for the folder that holds its state, [Folder.GenerateKey] once,
// [Folder.AddClient] for each client, and serve [NewHandler]. What any process
// changes through a [Folder] applies to a running handler's next request.
// [Folder.SetProvider] and [Folder.SetGroup] let people sign in.
package authserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	formatVersion = 1
	stateFile     = "state.json"
	// keepFor is how long revocations and replaced keys stay in the folder. It
	// is far above any token's life, whatever the handler's configuration.
	keepFor = 24 * time.Hour
)

var (
	// ErrExists is wrapped when the key or the client to be made is already there.
	ErrExists = errors.New("already exists")
	// ErrInvalid is wrapped when a name, scope, secret or ID cannot be used.
	ErrInvalid = errors.New("invalid")
)

// A Folder holds the auth service's keys, clients and revocations. It is safe
// for concurrent use, also by several processes, and needs no closing.
type Folder struct {
	dir string

	mu     sync.Mutex
	raw    []byte // the state file as last read
	parsed *state
}

// state is the content of the state file.
type state struct {
	Version int                     `json:"version"`
	Keys    []keyRecord             `json:"keys"` // oldest first
	Clients map[string]clientRecord `json:"clients"`
	// Revoked says when each token ID or client registration was revoked.
	Revoked map[string]time.Time `json:"revoked"`
	// Provider is nil unless people can sign in.
	Provider *providerRecord  `json:"provider,omitempty"`
	Groups   map[string]Group `json:"groups,omitempty"`
}

// Open returns the folder at dir, which the first change creates if need be.
func Open(dir string) (*Folder, error) {
	if dir == "" {
		return nil, errors.New("the auth service's folder is not named")
	}
	f := &Folder{dir: dir}
	if _, err := f.read(); err != nil {
		return nil, err
	}
	return f, nil
}

// read returns the current state, which the caller must not change. It needs no
// file lock, because the file is only ever replaced whole.
func (f *Folder) read() (*state, error) {
	raw, err := f.readFile()
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.parsed == nil || !bytes.Equal(raw, f.raw) {
		s, err := f.parse(raw)
		if err != nil {
			return nil, err
		}
		f.raw, f.parsed = raw, s
	}
	return f.parsed, nil
}

func (f *Folder) readFile() ([]byte, error) {
	raw, err := os.ReadFile(filepath.Join(f.dir, stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return json.Marshal(state{Version: formatVersion})
	}
	return raw, err
}

func (f *Folder) parse(raw []byte) (*state, error) {
	path := filepath.Join(f.dir, stateFile)
	var s state
	err := json.Unmarshal(bytes.TrimPrefix(raw, []byte("\ufeff")), &s)
	if s.Version > formatVersion {
		return nil, fmt.Errorf("%s has format %d, and this Weir reads format %d: upgrade Weir", path, s.Version, formatVersion)
	}
	if err == nil && s.Version != formatVersion {
		err = errors.New("it has no format version")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w): restore it from a backup", path, err)
	}
	if s.Clients == nil {
		s.Clients = map[string]clientRecord{}
	}
	if s.Groups == nil {
		s.Groups = map[string]Group{}
	}
	if s.Revoked == nil {
		s.Revoked = map[string]time.Time{}
	}
	return &s, nil
}

// update applies change to the state under the folder's lock.
func (f *Folder) update(change func(*state) error) error {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(f.dir, "lock"))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("locking %s: %w", f.dir, err)
	}
	defer lock.Close()

	before, err := f.readFile()
	if err != nil {
		return err
	}
	s, err := f.parse(before)
	if err != nil {
		return err
	}
	if err := change(s); err != nil {
		return err
	}
	maps.DeleteFunc(s.Revoked, func(_ string, at time.Time) bool { return time.Since(at) > keepFor })
	if err := f.eraseOldKeys(s); err != nil {
		return err
	}
	after, err := json.MarshalIndent(s, "", "  ")
	if err != nil || bytes.Equal(before, after) {
		return err
	}
	return f.writeFile(stateFile, after)
}

// writeFile replaces a file, with mode 0600, so that a crash leaves either the
// old content or the new.
func (f *Folder) writeFile(name string, data []byte) error {
	tmp, err := os.CreateTemp(f.dir, ".tmp-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(tmp.Name()) }()
	_, err = tmp.Write(data)
	if err := errors.Join(err, tmp.Sync(), tmp.Close()); err != nil {
		return err
	}
	if err := os.Rename(tmp.Name(), filepath.Join(f.dir, name)); err != nil {
		return err
	}
	dir, err := os.Open(f.dir)
	if err != nil {
		return err
	}
	_ = dir.Sync() // Not every system can sync a folder.
	return dir.Close()
}
