package authserver

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	keyBits = 2048
	// retireMargin keeps a key published for verifiers whose clocks are behind.
	retireMargin = time.Minute
)

// A keyRecord stands for one PEM file. When the key signs and when it retires
// follow from the times at which it and the next key were published.
type keyRecord struct {
	ID        string    `json:"kid"`
	Published time.Time `json:"published"`
}

func keyFile(kid string) string { return "key-" + kid + ".pem" }

// GenerateKey makes the first signing key and returns its ID. If the folder has
// a key, it changes nothing and returns [ErrExists].
func (f *Folder) GenerateKey() (kid string, err error) {
	err = f.update(func(s *state) error {
		if len(s.Keys) > 0 {
			return fmt.Errorf("a signing key %w in %s: to replace it, run weir auth rotate", ErrExists, f.dir)
		}
		kid, err = f.addKey(s)
		return err
	})
	return kid, err
}

// Rotate publishes a new signing key and returns its ID. The rest happens by
// itself: the key signs after [Config.RefreshInterval], and the old one is
// withdrawn when its last token has expired.
func (f *Folder) Rotate() (kid string, err error) {
	if _, err := f.readKeyed(); err != nil {
		return "", err
	}
	err = f.update(func(s *state) error {
		kid, err = f.addKey(s)
		return err
	})
	return kid, err
}

// readKeyed is read for work that makes no sense without a key, where a
// misspelt folder must not pass for an empty one.
func (f *Folder) readKeyed() (*state, error) {
	s, err := f.read()
	if err == nil && len(s.Keys) == 0 {
		return nil, fmt.Errorf("%s has no signing key: check the folder's name, or run weir auth keygen", f.dir)
	}
	return s, err
}

func (f *Folder) addKey(s *state) (string, error) {
	key, err := rsa.GenerateKey(rand.Reader, keyBits)
	if err != nil {
		return "", err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return "", err
	}
	kid := rand.Text()
	if err := f.writeFile(keyFile(kid), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})); err != nil {
		return "", err
	}
	s.Keys = append(s.Keys, keyRecord{kid, time.Now().UTC()})
	return kid, nil
}

func (f *Folder) loadKey(kid string) (*rsa.PrivateKey, error) {
	path := filepath.Join(f.dir, keyFile(kid))
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading a signing key: %w", err)
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not an RSA key in plain PEM, with no byte order mark: restore it from a backup", path)
	}
	return key, nil
}

// eraseOldKeys deletes keys that retired long ago.
func (f *Folder) eraseOldKeys(s *state) error {
	for len(s.Keys) > 1 && time.Since(s.Keys[1].Published) > keepFor {
		if err := os.Remove(filepath.Join(f.dir, keyFile(s.Keys[0].ID))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		s.Keys = s.Keys[1:]
	}
	return nil
}

// keysSince drops the keys whose successor was published by t. The first of the
// rest was the newest key at that time.
func (s *state) keysSince(t time.Time) []keyRecord {
	keys := s.Keys
	for len(keys) > 1 && !keys[1].Published.After(t) {
		keys = keys[1:]
	}
	return keys
}

// signingKey is the newest key that verifiers have had time to fetch.
func (h *handler) signingKey(s *state, now time.Time) keyRecord {
	return s.keysSince(now.Add(-h.RefreshInterval))[0]
}

// publishedKeys are those that may have signed a live token, or are yet to sign.
func (h *handler) publishedKeys(s *state, now time.Time) []keyRecord {
	return s.keysSince(now.Add(-h.RefreshInterval - h.TokenLifetime - retireMargin))
}

// privateKey reads each key's file once.
func (h *handler) privateKey(k keyRecord) (*rsa.PrivateKey, error) {
	h.keysMu.Lock()
	defer h.keysMu.Unlock()
	if h.keys[k.ID] == nil {
		key, err := h.folder.loadKey(k.ID)
		if err != nil {
			return nil, err
		}
		h.keys[k.ID] = key
	}
	return h.keys[k.ID], nil
}
