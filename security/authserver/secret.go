package authserver

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"regexp"
	"sync"

	"golang.org/x/crypto/bcrypt"
)

// prefixLength is how much of a secret serves to tell its owner from strangers
// without bcrypt. Only bcrypt protects the rest.
const prefixLength = 8

// secretPattern stops at the 72 bytes that bcrypt reads. It leaves out space
// and %, so a secret reads the same whether or not a client URL-encodes it.
var secretPattern = regexp.MustCompile(`^[!-$&-~]{24,72}$`)

// storedSecret is what the folder keeps of a secret.
//
// With bcrypt alone, a flood of guesses would have to be either hashed or
// dropped unseen, and the real client would be dropped among them. The prefix's
// digest turns guesses away for the price of one SHA-256.
type storedSecret struct {
	Hash   string `json:"bcrypt"`
	Prefix string `json:"prefix_sha256"`
}

func storeSecret(secret string) (storedSecret, error) {
	hash, err := bcrypt.GenerateFromPassword([]byte(secret), bcrypt.DefaultCost)
	return storedSecret{string(hash), prefixDigest(secret)}, err
}

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])
}

func prefixDigest(secret string) string { return digest(secret[:min(len(secret), prefixLength)]) }

// equal compares digests in the same time when want is empty, as it is for an
// unknown client.
func equal(got, want string) bool {
	var a, b [2 * sha256.Size]byte
	copy(a[:], got)
	copy(b[:], want)
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

func (s storedSecret) hasPrefixOf(secret string) bool { return equal(prefixDigest(secret), s.Prefix) }

func (s storedSecret) isHashOf(secret string) bool {
	return bcrypt.CompareHashAndPassword([]byte(s.Hash), []byte(secret)) == nil
}

// A secretChecker checks secrets with at most one core's worth of bcrypt.
type secretChecker struct {
	isHashOf func(storedSecret, string) bool
	hashing  sync.Mutex

	mu     sync.Mutex
	proofs map[storedSecret]*proof
}

// A proof remembers the secret that matched a hash, after which that hash needs
// no more bcrypt, for right secrets or wrong ones.
type proof struct {
	turn   chan struct{} // a lock, so that each client has one place in the queue for hashing
	digest string
}

// matches reports whether secret is the stored one. It fails only if ctx ends
// during the wait for bcrypt.
func (c *secretChecker) matches(ctx context.Context, stored storedSecret, secret string) (bool, error) {
	if !stored.hasPrefixOf(secret) || !secretPattern.MatchString(secret) {
		return false, nil
	}
	p := c.proofOf(stored)
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	if p.digest == "" {
		c.hashing.Lock()
		defer c.hashing.Unlock()
		if c.isHashOf(stored, secret) {
			p.digest = digest(secret)
		}
	}
	return equal(digest(secret), p.digest), nil
}

func (c *secretChecker) proofOf(stored storedSecret) *proof {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.proofs[stored] == nil {
		c.proofs[stored] = &proof{turn: make(chan struct{}, 1)}
	}
	return c.proofs[stored]
}
