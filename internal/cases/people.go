package cases

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

// Decide has as many people as an approval needs send the decision, each with the roles that it needs.
func Decide(run *inproc.Run, a wire.Approval, d wire.Decision) {
	for i := len(a.Votes); i < max(a.Needs, 1); i++ {
		if d.ID = a.ID; a.Approvers.Caller {
			d.Grant = GrantOf(a.Starter, nil)
		} else if a.Signed {
			d.Grant = GrantOf(fmt.Sprint("approver ", i+1), a.Approvers.Roles)
		}
		run.Decide(d)
	}
}

// GrantOf stands in for the auth service, which signs a person's decision.
func GrantOf(name string, roles []string) string { return name + "\n" + strings.Join(roles, " ") }

// SignerOf reads what [GrantOf] wrote.
func SignerOf(grant string) token.Caller {
	name, roles, _ := strings.Cut(grant, "\n")
	return token.Caller{Subject: name, Roles: strings.Fields(roles), Clearance: security.UserIdentity}
}
