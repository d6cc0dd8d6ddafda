package store

import (
	"crypto/sha256"
	"encoding/json"

	lru "github.com/hashicorp/golang-lru/v2"
)

// A memo holds up to so many docs, each of up to so many bytes.
const (
	memoDocs    = 8192
	memoDocSize = 16 << 10
)

// memoized returns a decoder that remembers recent docs by their digest. Labels are slow to decode,
// and a list is read again every few seconds. The database is still asked each time, so nothing
// stale or erased is returned. Callers share the maps and slices in a result, and must not change them.
func memoized[T any]() func([]byte) (T, error) {
	recent, _ := lru.New[[sha256.Size]byte, T](memoDocs) // It fails only for a size below 1.
	return func(doc []byte) (T, error) {
		digest := sha256.Sum256(doc)
		if v, known := recent.Get(digest); known {
			return v, nil
		}
		v, err := decode[T](doc)
		if err == nil && len(doc) <= memoDocSize {
			recent.Add(digest, v)
		}
		return v, err
	}
}

func decode[T any](doc []byte) (v T, err error) {
	err = json.Unmarshal(doc, &v)
	return v, err
}
