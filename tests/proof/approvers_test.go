package proof

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

var finance = spec.Approvers{Roles: []string{"finance"}}

// holdFor holds a call under a rule, in a graph that does not itself demand grants. Ana starts the run.
func holdFor(t *testing.T, rule spec.Approvers, changes ...func(*bench)) *held {
	return hold(t, func(b *bench) {
		signed(http.StatusOK)(b)
		b.graph.Security.SignedApprovals, b.tool.Approvers, b.input.Starter = false, rule, "ana"
		for _, change := range changes {
			change(b)
		}
	})
}

func asking(rule *spec.Approvers) func(*bench) {
	return func(b *bench) {
		b.tool.Check = &spec.Check{Run: func(context.Context, json.RawMessage) (spec.Verdict, error) {
			return spec.Verdict{Answer: security.CheckAsk, Reason: "large", Approvers: rule}, nil
		}}
	}
}

// as sends a decision with a real grant. Its run's state goes through a checkpoint at every step.
func (h *held) as(subject string, approve bool, roles ...string) {
	h.Checkpoints, h.approval = true, h.Approvals()[0]
	grant := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
		"iss": token.DefaultIssuer, "aud": "weir-approval", "sub": subject, "jti": wire.NewID(), "exp": time.Now().Add(time.Hour).Unix(), "roles": roles,
		"decision": token.Decision{Run: h.approval.Run, Approval: h.approval.ID, Approve: approve},
	})
	grant.Header["typ"], grant.Header["kid"] = "approval-grant+jwt", "k"
	h.say(approve, must(grant.SignedString(grantKey())))
}

// wantLog checks what the audit log says that people did.
func (h *held) wantLog(want ...string) {
	h.Helper()
	var got []string
	for _, row := range must(h.env.Store.Audit(h.Context(), h.Machine.Run.Key, time.Time{})) {
		if a := row.Doc; a.Decider.By != "" {
			by := a.Decider.By + map[bool]string{false: "?"}[a.Decider.Verified]
			got = append(got, strings.TrimSpace(by+" "+string(a.Outcome)+" "+a.Why))
		}
	}
	if !slices.Equal(got, want) {
		h.Errorf("the audit log has\n%q, want\n%q", got, want)
	}
}

func TestOnlyTheRoleDecides(t *testing.T) {
	for name, hold := range map[string]func(*testing.T) *held{
		"declared":   func(t *testing.T) *held { return holdFor(t, finance) },
		"by a check": func(t *testing.T) *held { return holdFor(t, spec.Approvers{}, asking(&finance)) },
	} {
		t.Run(name, func(t *testing.T) {
			h := hold(t)
			h.Decide(wire.Decision{ID: h.approval.ID, Approve: new(true), By: "fay"})
			h.expect(0, 1)
			h.as("sam", true, "support")
			h.as("sam", false)
			h.say(true, "not a grant")
			h.expect(0, 1)
			h.as("ana", true, "support", "finance")
			h.expect(1, 0)
			h.wantLog("fay? decision_refused the decision is not signed",
				"sam decision_refused it needs the role finance", "sam decision_refused it needs the role finance",
				"unknown? decision_refused the grant is not valid for this decision", "ana approved")
			if votes := must(h.env.Store.Approval(t.Context(), h.approval.ID)).Doc.Votes; votes != nil {
				t.Errorf("an approval for one person has the votes %+v", votes)
			}
		})
	}
}

func TestWithoutARuleThePlainSignalDecides(t *testing.T) {
	h := holdFor(t, spec.Approvers{})
	h.Decide(wire.Decision{ID: h.approval.ID, Approve: new(true), By: "ana"})
	h.expect(1, 0)
	if h.wantLog("ana? approved"); h.approval.Signed || h.approval.Needs != 0 || h.approval.Starter != "" {
		t.Errorf("the approval is %+v", h.approval)
	}
}

func TestACheckOnlyAddsToItsToolsRule(t *testing.T) {
	h := holdFor(t, finance, asking(&spec.Approvers{Roles: []string{"legal"}}))
	h.as("lea", true, "legal")
	h.as("fay", true, "finance")
	h.expect(0, 1)
	h.as("both", true, "legal", "finance")
	h.expect(1, 0)
}

func TestOnePersonCannotCountAsTwo(t *testing.T) {
	h := holdFor(t, spec.Approvers{TwoPeople: true})
	h.as("fay", true)
	h.as("fay", true)
	h.expect(0, 1)
	if votes := h.Approvals()[0].Votes; len(votes) != 1 || votes[0].Subject != "fay" {
		t.Errorf("the votes are %+v, want fay's", votes)
	}
	h.as("gus", true)
	h.expect(1, 0)
	h.wantLog("fay approved_in_part", "fay decision_refused one person cannot approve it twice", "gus approved")
}

func TestOneNoDeniesACallThatNeedsTwo(t *testing.T) {
	for _, earlier := range [][]string{nil, {"fay"}, {"gus"}} {
		h := holdFor(t, spec.Approvers{TwoPeople: true})
		for _, subject := range earlier {
			h.as(subject, true)
		}
		h.as("fay", false)
		h.expect(0, 0)
	}
}

func TestTheStarterDoesNotDecide(t *testing.T) {
	overHTTP := func(subject string, depth int) func(*bench) {
		return func(b *bench) {
			b.input.Starter, b.input.Peer = "", &wire.Peer{Subject: subject, Labels: &wire.Labels{Depth: depth}}
		}
	}
	for name, c := range map[string]struct {
		start func(*bench)
		// yes lists who approves, of whom only the last makes the call run.
		yes []string
	}{
		"signed in":        {func(*bench) {}, []string{"ana", "ana", "fay"}},
		"over HTTP":        {overHTTP("ana", 0), []string{"ana", "fay"}},
		"unknown":          {func(b *bench) { b.input.Starter = "" }, []string{"ana", "ana", "fay"}},
		"by another graph": {overHTTP("front-agent", 1), []string{"front-agent", "ana", "fay"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := holdFor(t, spec.Approvers{NotStarter: true}, c.start)
			for _, subject := range c.yes {
				h.expect(0, 1)
				h.as(subject, true)
			}
			h.expect(1, 0)
		})
	}
	h := holdFor(t, finance, func(b *bench) { b.input.Starter = "" })
	h.as("fay", true, "finance")
	h.expect(1, 0)
}

func TestAForkNeedsOneMoreThanItsOriginal(t *testing.T) {
	for name, byAna := range map[string]func(*bench){
		"signed in": func(*bench) {},
		"over HTTP": func(b *bench) { b.input.Starter, b.input.Peer = "", &wire.Peer{Subject: "ana"} },
	} {
		t.Run(name, func(t *testing.T) {
			original := holdFor(t, spec.Approvers{NotStarter: true}, byAna)
			original.as("fay", false)
			original.expect(0, 0)
			fork := holdFor(t, spec.Approvers{NotStarter: true}, func(b *bench) {
				b.fork = &wire.Fork{Key: original.Machine.Run.Key, Step: 1, Repeat: []string{"plain"}} // So only the tool with the rule asks.
			})
			for _, subject := range []string{"ana", "fay", "gus"} {
				fork.expect(0, 1)
				fork.as(subject, true)
			}
			fork.expect(1, 0)
		})
	}
}

// A deploy can tighten the rule while a call waits.
func TestAnApprovalCoversOnlyItsOwnRule(t *testing.T) {
	all := spec.Approvers{Roles: finance.Roles, NotStarter: true, TwoPeople: true}
	for name, c := range map[string]struct {
		before, after spec.Approvers
		runs          int
	}{
		"a role":      {finance, spec.Approvers{Roles: []string{"legal"}}, 0},
		"two people":  {finance, spec.Approvers{TwoPeople: true}, 0},
		"not starter": {finance, spec.Approvers{NotStarter: true}, 0},
		"a first":     {spec.Approvers{}, finance, 0},
		"a looser":    {all, finance, 1},
	} {
		t.Run(name, func(t *testing.T) {
			h := holdFor(t, c.before)
			h.tool.Approvers = c.after
			for _, subject := range []string{"fay", "gus"}[:c.before.People()] {
				h.as(subject, true, "finance", "legal")
			}
			h.expect(c.runs, 1-c.runs)
		})
	}
}

func TestARoleMadeOfDataDeniesAndStaysOutOfHistory(t *testing.T) {
	b := newBench(t)
	asking(&spec.Approvers{Roles: []string{"ana@example.com"}})(b)
	b.reads("input.secret")
	if b.settle(); b.Machine.Run.Status != wire.Failed || strings.Contains(string(encode(b.results)), "ana@") {
		t.Errorf("the run is %s, with the results %s", b.Machine.Run.Status, encode(b.results))
	}
}

func TestAnApproverWithTheRoleStillNeedsClearance(t *testing.T) {
	h := holdFor(t, finance, func(b *bench) { b.reads("input.text", "input.secret") })
	h.as("fay", true, "finance")
	h.expect(0, 1)
	h.wantLog("fay decision_refused it needs clearance for private data")
}

func TestAFloodOfSignalsKeepsTheApprovalSmall(t *testing.T) {
	h := holdFor(t, finance)
	for range 100 {
		h.Decide(wire.Decision{ID: h.approval.ID, Approve: new(true), By: strings.Repeat("x", 5000), Note: strings.Repeat("y", 5000)})
	}
	if h.expect(0, 1); len(encode(h.Approvals()[0])) > 8<<10 {
		t.Errorf("the approval has %d bytes", len(encode(h.Approvals()[0])))
	}
}
