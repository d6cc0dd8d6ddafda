package authserver

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/internal/seal"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// A Provider is the OpenID Connect provider through which people sign in.
type Provider struct {
	// Issuer is its URL, exactly as its tokens give it. It is required, and is HTTPS unless it is on this machine.
	Issuer string `json:"issuer"`
	// ClientID and ClientSecret are what it knows the auth service by. Both are required.
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
	// Scopes are asked of it, beside openid. Nil means email, profile, groups and offline_access.
	Scopes []string `json:"scopes"`
	// GroupsClaim names the claim that lists a person's groups. Empty means groups.
	GroupsClaim string `json:"groups_claim"`
}

type providerRecord struct {
	Provider
	// Key seals the refresh tokens of those who sign in.
	Key seal.Key `json:"key"`
}

// A Group says what the members of one of the provider's groups may do. A
// person has the scopes and roles of all their groups, and the highest clearance.
type Group struct {
	// Name is exactly as the provider gives it. It is required.
	Name      string                   `json:"name"`
	Scopes    []string                 `json:"scopes"`
	Roles     []string                 `json:"roles"`
	Clearance security.Confidentiality `json:"clearance"`
}

// SetProvider lets people sign in through p. Another issuer than before ends every sign-in.
func (f *Folder) SetProvider(p Provider) error {
	u, err := url.Parse(p.Issuer)
	if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()) {
		return fmt.Errorf("%w issuer %.100q: use the provider's https:// URL", ErrInvalid, p.Issuer)
	}
	if p.ClientID == "" || p.ClientSecret == "" {
		return fmt.Errorf("%w provider: give the id and the secret of the client that you registered with it", ErrInvalid)
	}
	if p.GroupsClaim = cmp.Or(p.GroupsClaim, "groups"); p.Scopes == nil {
		p.Scopes = []string{"email", "profile", "groups", offlineAccess}
	}
	return f.update(func(s *state) error {
		if s.Provider == nil || s.Provider.Issuer != p.Issuer {
			s.Provider = &providerRecord{Key: seal.Key(rand.Text() + rand.Text())}
		}
		s.Provider.Provider = p
		return nil
	})
}

// RemoveProvider ends every sign-in, and allows no more.
func (f *Folder) RemoveProvider() error {
	return f.update(func(s *state) error { s.Provider = nil; return nil })
}

// SetGroup adds a group, or replaces the one with its name.
func (f *Folder) SetGroup(g Group) error {
	if g.Name == "" || len(g.Name) > 256 || text.Visible(g.Name) != g.Name || strings.TrimSpace(g.Name) != g.Name {
		return fmt.Errorf("%w group %.40q: give its name as the provider does, in up to 256 bytes of visible text", ErrInvalid, g.Name)
	}
	if err := checkAccess(g.Scopes, g.Roles, g.Clearance); err != nil {
		return err
	}
	g.Scopes, g.Roles = distinct(g.Scopes), distinct(g.Roles)
	return f.update(func(s *state) error { s.Groups[g.Name] = g; return nil })
}

// RemoveGroup takes away all that a group gave its members.
func (f *Folder) RemoveGroup(name string) error {
	return f.update(func(s *state) error {
		if _, known := s.Groups[name]; !known {
			return fmt.Errorf("%w group %.40q: %s has none of that name; run weir auth group list", ErrInvalid, name, f.dir)
		}
		delete(s.Groups, name)
		return nil
	})
}

// Groups returns all groups, by name.
func (f *Folder) Groups() ([]Group, error) {
	s, err := f.read()
	if err != nil {
		return nil, err
	}
	groups := []Group{}
	for _, name := range slices.Sorted(maps.Keys(s.Groups)) {
		g := s.Groups[name]
		groups = append(groups, Group{g.Name, slices.Clone(g.Scopes), slices.Clone(g.Roles), g.Clearance})
	}
	return groups, nil
}

// accessOf returns all that the named groups give.
func (s *state) accessOf(groups []string) (c Client) {
	for _, name := range groups {
		g := s.Groups[name]
		c.Scopes, c.Roles, c.Clearance = append(c.Scopes, g.Scopes...), append(c.Roles, g.Roles...), max(c.Clearance, g.Clearance)
	}
	c.Scopes, c.Roles = distinct(c.Scopes), distinct(c.Roles)
	return c
}
