package wire

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/spec"
)

// What the audit log says of a decision that leaves its approval pending.
const (
	ApprovedInPart  Ruling = "approved_in_part"
	DecisionRefused Ruling = "decision_refused"
)

// A Signer is whom a valid grant names.
type Signer struct {
	Subject string `json:"subject"`
	// Name is a person's, as their identity provider gives it. It is only shown.
	Name  string   `json:"name,omitempty"`
	Roles []string `json:"roles,omitempty"`
}

// String leads with the subject, so that no name can pass for another's.
func (s Signer) String() string {
	if s.Name == "" {
		return s.Subject
	}
	return s.Subject + " (" + s.Name + ")"
}

// A Vote is a yes that has been counted, of an approval that needs several.
type Vote struct {
	Decider
	Subject string    `json:"subject"`
	Receipt string    `json:"receipt,omitempty"`
	Time    time.Time `json:"time"`
}

// A Refusal is a decision that was not taken.
type Refusal struct {
	Decider
	// Why is in Weir's own words.
	Why     string    `json:"why"`
	Receipt string    `json:"receipt,omitempty"`
	Time    time.Time `json:"time"`
}

// Refuses says why who may not give this answer, or returns "" if they may.
func (a Approval) Refuses(who Signer, approve bool) string {
	for _, role := range a.Approvers.Roles {
		if !slices.Contains(who.Roles, role) {
			return "it needs the role " + role
		}
	}
	if a.Approvers.Caller && who.Subject != a.Starter {
		return "only the run's caller may decide it"
	}
	if a.Approvers.NotStarter && who.Subject == a.Starter {
		return "whoever started the run may not decide it"
	}
	if approve && slices.ContainsFunc(a.Votes, func(v Vote) bool { return v.Subject == who.Subject }) {
		return "one person cannot approve it twice"
	}
	return ""
}

// Who says who must approve, or returns "" if anyone may. It holds only Weir's own words and the names of roles.
func (a Approval) Who() string {
	switch {
	case a.Approvers.IsZero():
		return ""
	case a.Needs > a.Approvers.People():
		return fmt.Sprintf("%d people%s, since any one of them may have started the run", a.Needs, spec.WithRoles(a.Approvers.Roles))
	}
	return a.Approvers.String()
}
