package authserver

import (
	"crypto/rand"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/weir/weir/security"
)

const maxScopes = 64

var (
	namePattern  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@+-]{0,127}$`)
	scopePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._:/-]{0,127}$`)
	rolePattern  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
	idPattern    = regexp.MustCompile(`^[A-Z2-7]{26,64}$`)
)

// A Client is a service or a person that may get tokens.
type Client struct {
	// ID is the client's name, and the sub of its tokens. It is required.
	ID string `json:"client_id"`
	// Scopes are all that the client may ask for. Nil means none.
	Scopes []string `json:"scopes"`
	// Clearance is the most confidential data that the client may read. Zero
	// means public.
	Clearance security.Confidentiality `json:"clearance"`
	// Roles are those in which the client may decide approvals.
	Roles []string `json:"roles,omitempty"`
	// Revoked is set by [Folder.Clients], and ignored everywhere else.
	Revoked bool `json:"revoked"`
}

type clientRecord struct {
	Client
	Secret storedSecret `json:"secret"`
	// Registration is in each of the client's tokens. Revoking it, not the name,
	// lets the name be used again without reviving old tokens.
	Registration string `json:"registration"`
}

func (c Client) check() error {
	if !namePattern.MatchString(c.ID) {
		return fmt.Errorf("%w client name %.40q: use up to 128 ASCII letters, digits and ._@+- and start with a letter or digit", ErrInvalid, c.ID)
	}
	return checkAccess(c.Scopes, c.Roles, c.Clearance)
}

// checkAccess validates what a client or a group is given.
func checkAccess(scopes, roles []string, clearance security.Confidentiality) error {
	if max(len(scopes), len(roles)) > maxScopes {
		return fmt.Errorf("%w list of %d scopes and %d roles: the limit is %d of each", ErrInvalid, len(scopes), len(roles), maxScopes)
	}
	for _, role := range roles {
		if !rolePattern.MatchString(role) {
			return fmt.Errorf("%w role %.40q: use a letter followed by at most 63 letters, digits, _ or -", ErrInvalid, role)
		}
	}
	for _, scope := range scopes {
		if !scopePattern.MatchString(scope) {
			return fmt.Errorf("%w scope %.40q: give each scope by itself, in up to 128 ASCII letters, digits and ._:/- such as search:invoke", ErrInvalid, scope)
		}
	}
	if clearance > security.UserIdentity {
		return fmt.Errorf("%w clearance %v", ErrInvalid, clearance)
	}
	return nil
}

// register stores a client. One that is new or was revoked gets a new registration.
func (s *state) register(c Client, secret storedSecret) {
	old, ok := s.Clients[c.ID]
	if !ok || old.Revoked {
		old.Registration = rand.Text()
	}
	c.Scopes, c.Revoked = distinct(c.Scopes), false
	s.Clients[c.ID] = clientRecord{c, secret, old.Registration}
}

// distinct returns the names in order, without repeats.
func distinct(names []string) []string {
	kept := []string{}
	for _, name := range names {
		if !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	return kept
}

// AddClient adds a client and returns its secret, which cannot be read again.
// A name in use is [ErrExists]. That of a revoked client may be used again.
func (f *Folder) AddClient(c Client) (secret string, err error) {
	if err := c.check(); err != nil {
		return "", err
	}
	secret = rand.Text() + rand.Text()
	stored, err := storeSecret(secret)
	if err != nil {
		return "", err
	}
	err = f.update(func(s *state) error {
		if old, ok := s.Clients[c.ID]; ok && !old.Revoked {
			return fmt.Errorf("client %q %w: choose another name, or revoke it first", c.ID, ErrExists)
		}
		s.register(c, stored)
		return nil
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// EnsureClient adds or changes a client so that it has this secret, these
// scopes and roles, and this clearance. The secret must be random and 24 to 72 characters
// long, like that of crypto/rand.Text.
//
// It is meant to be called at every start. It costs one bcrypt operation when
// the client is new or unchanged, writes nothing when it is unchanged, and runs
// in parallel with other calls. A revoked client stays revoked, without an
// error, until it is given another secret.
func (f *Folder) EnsureClient(c Client, secret string) error {
	if err := c.check(); err != nil {
		return err
	}
	if !secretPattern.MatchString(secret) {
		return fmt.Errorf("%w secret for client %q: use 24 to 72 random ASCII characters, with no space, line break or %%", ErrInvalid, c.ID)
	}
	s, err := f.read()
	if err != nil {
		return err
	}
	seen := s.Clients[c.ID].Secret
	stored := seen
	if !seen.hasPrefixOf(secret) || !seen.isHashOf(secret) {
		if stored, err = storeSecret(secret); err != nil {
			return err
		}
	}
	return f.update(func(s *state) error {
		old := s.Clients[c.ID]
		// Another process may have stored and revoked this secret since it was read.
		if old.Revoked && (old.Secret == stored || old.Secret != seen && old.Secret.isHashOf(secret)) {
			return nil
		}
		s.register(c, stored)
		return nil
	})
}

// Clients returns all clients, revoked ones too, by name.
func (f *Folder) Clients() ([]Client, error) {
	s, err := f.read()
	if err != nil {
		return nil, err
	}
	clients := make([]Client, 0, len(s.Clients))
	for _, id := range slices.Sorted(maps.Keys(s.Clients)) {
		c := s.Clients[id].Client
		c.Scopes, c.Roles = slices.Clone(c.Scopes), slices.Clone(c.Roles)
		clients = append(clients, c)
	}
	return clients, nil
}

// RevokeClient stops a client from getting tokens, and revokes all the tokens
// and grants that it has.
func (f *Folder) RevokeClient(id string) error {
	return f.update(func(s *state) error {
		c, ok := s.Clients[id]
		if !ok {
			return fmt.Errorf("%w client %.40q: %s has none of that name; run weir auth client list", ErrInvalid, id, f.dir)
		}
		c.Revoked = true
		s.Clients[id], s.Revoked[c.Registration] = c, time.Now().UTC()
		return nil
	})
}

// RevokeToken revokes one access token or grant by its jti, or one sign-in by its
// reg. The folder does not know which IDs were issued, so it checks only the form.
func (f *Folder) RevokeToken(jti string) error {
	if !idPattern.MatchString(jti) {
		// It may be a whole token, so it is not repeated.
		return fmt.Errorf("%w token ID: give the jti from the auth service's log, which is 26 capital letters and digits", ErrInvalid)
	}
	if _, err := f.readKeyed(); err != nil {
		return err
	}
	return f.update(func(s *state) error {
		s.Revoked[jti] = time.Now().UTC()
		return nil
	})
}
