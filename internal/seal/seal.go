// Package seal encrypts a value so that it can be kept by someone who must
// neither read nor change it.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
)

// A Key is random text, like that of crypto/rand.Text.
type Key string

func (k Key) cipher() cipher.AEAD {
	key := sha256.Sum256([]byte("weir seal " + k))
	block, _ := aes.NewCipher(key[:]) // Neither call can fail for a key of this size.
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// Close returns v, encrypted with AES-GCM.
func Close[T any](k Key, v T) (string, error) {
	data, err := json.Marshal(v)
	return base64.RawURLEncoding.EncodeToString(k.cipher().Seal(nil, nil, data, nil)), err
}

// Open returns what was closed with the same key, and false for anything else.
func Open[T any](k Key, sealed string) (v T, ok bool) {
	data, err := base64.RawURLEncoding.DecodeString(sealed)
	if err == nil {
		data, err = k.cipher().Open(nil, nil, data, nil)
	}
	ok = k != "" && err == nil && json.Unmarshal(data, &v) == nil
	return v, ok
}
