package spec

import (
	"fmt"
	"slices"
	"strings"
)

// Approvers says who may decide a held call. The zero Approvers lets anyone.
type Approvers struct {
	// Roles are sorted. Whoever decides must have them all.
	Roles      []string `json:"roles,omitempty"`
	NotStarter bool     `json:"not_starter,omitempty"`
	TwoPeople  bool     `json:"two_people,omitempty"`
	// Caller lets only the run's caller decide. It stands alone, in an approval of its own: see [Verdict.Caller].
	Caller bool `json:"caller,omitempty"`
}

// IsZero reports whether a demands nothing.
func (a Approvers) IsZero() bool { return Approvers{}.Covers(a) }

// Join returns all that a or b demands. Nil demands nothing.
func (a Approvers) Join(b *Approvers) Approvers {
	if b == nil {
		return a
	}
	roles := slices.Concat(a.Roles, b.Roles)
	slices.Sort(roles)
	return Approvers{Roles: slices.Compact(roles), NotStarter: a.NotStarter || b.NotStarter, TwoPeople: a.TwoPeople || b.TwoPeople}
}

// Covers reports whether a demands all that b does.
func (a Approvers) Covers(b Approvers) bool {
	missing := func(role string) bool { return !slices.Contains(a.Roles, role) }
	return !slices.ContainsFunc(b.Roles, missing) && (a.NotStarter || !b.NotStarter) && (a.TwoPeople || !b.TwoPeople) && (a.Caller || !b.Caller)
}

// People returns how many must say yes.
func (a Approvers) People() int {
	if a.TwoPeople {
		return 2
	}
	return 1
}

// String says who may decide, as in "two people with the role finance".
func (a Approvers) String() string {
	if a.Caller {
		return "the run's caller"
	}
	who := "one person"
	if a.TwoPeople {
		who = "two people"
	}
	if who += WithRoles(a.Roles); a.NotStarter {
		who += ", not whoever started the run"
	}
	return who
}

// WithRoles returns words such as " with the role finance", or none for no roles.
func WithRoles(roles []string) string {
	switch len(roles) {
	case 0:
		return ""
	case 1:
		return " with the role " + roles[0]
	}
	return " with the roles " + strings.Join(roles, " and ")
}

// Check refuses a role that nobody could have.
func (a Approvers) Check() error {
	for _, role := range a.Roles {
		if !ValidName(role) {
			return fmt.Errorf("the role %.80q must be a letter followed by at most 63 letters, digits, _ or -", role)
		}
	}
	return nil
}

// NeedsGrants reports whether the declarations show that some decision must be signed.
func (g *Graph) NeedsGrants() bool {
	for _, t := range g.Tools {
		if !t.Approvers.IsZero() || t.Check != nil && len(t.Check.Roles) > 0 {
			return true
		}
	}
	return g.Security.SignedApprovals
}
