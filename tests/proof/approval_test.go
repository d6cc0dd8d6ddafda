package proof

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

var grantKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })

// A held bench has a step that waits for approval.
type held struct {
	*bench
	approval wire.Approval
	// ran lists the arguments with which the step's tool has run.
	ran []string
}

func hold(t *testing.T, arrange func(*bench)) *held {
	h := &held{bench: newBench(t)}
	h.tool.Policy.AcceptsUntrusted, h.env.Logger = false, slog.New(slog.DiscardHandler)
	h.tool.Run = func(_ context.Context, args json.RawMessage) (json.RawMessage, error) {
		h.ran = append(h.ran, string(args))
		return args, nil
	}
	h.reads("input.text")
	arrange(h.bench)
	if h.settle(); len(h.Approvals()) != 1 {
		t.Fatalf("%d approvals are pending, want 1", len(h.Approvals()))
	}
	h.approval = h.Approvals()[0]
	return h
}

// signed demands grants, from an auth service that answers with the given status.
func signed(status int) func(*bench) {
	return func(b *bench) {
		keys := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = fmt.Fprintf(w, `{"revoked":[],"keys":[{"kty":"RSA","kid":"k","e":"AQAB","n":%q}]}`, base64.RawURLEncoding.EncodeToString(grantKey().N.Bytes()))
		}))
		b.Cleanup(keys.Close)
		b.graph.Security.SignedApprovals = true
		b.env.Verifier = must(token.NewVerifier(b.Context(), token.VerifierConfig{AuthURL: keys.URL, Logger: b.env.Logger}))
	}
}

func (h *held) grant(approve bool) string {
	grant := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
		"iss": token.DefaultIssuer, "aud": "weir-approval", "sub": "rui", "jti": "1", "exp": time.Now().Add(time.Hour).Unix(),
		"decision": token.Decision{Run: h.approval.Run, Approval: h.approval.ID, Approve: approve},
	})
	grant.Header["typ"], grant.Header["kid"] = "approval-grant+jwt", "k"
	return must(grant.SignedString(grantKey()))
}

func (h *held) say(approve bool, grant string) {
	h.Decide(wire.Decision{ID: h.approval.ID, Approve: &approve, Grant: grant, Receipt: wire.NewID()})
}

func (h *held) expect(runs, pending int) {
	h.Helper()
	if h.settle(); len(h.ran) != runs || len(h.Approvals()) != pending {
		h.Fatalf("the tool ran with %q and %d approvals are pending, want %d and %d", h.ran, len(h.Approvals()), runs, pending)
	}
}

func TestOnlyAGrantForTheDecisionApproves(t *testing.T) {
	h := hold(t, signed(http.StatusOK))
	for i, grant := range []string{"", "not a grant", h.grant(false)} {
		h.say(true, grant)
		if h.expect(0, 1); len(h.Approvals()[0].Rejected) != i+1 {
			t.Errorf("the decision with the grant %q is not listed as rejected", grant)
		}
	}
	h.say(true, h.grant(true))
	h.expect(1, 0)
}

func TestAGrantWaitsForTheAuthService(t *testing.T) {
	h := hold(t, signed(http.StatusServiceUnavailable))
	h.say(true, h.grant(true))
	if err := h.Settle(t.Context()); err == nil || len(h.ran) > 0 || len(h.Approvals()[0].Rejected) > 0 {
		t.Errorf("the task ended with %v and the tool ran with %q; want it tried again, with the decision kept", err, h.ran)
	}
}

func TestABadGrantIsRejectedWhereNoneIsNeeded(t *testing.T) {
	h := hold(t, func(b *bench) { signed(http.StatusOK)(b); b.graph.Security.SignedApprovals = false })
	h.say(true, "not a grant")
	h.expect(0, 1)
}

func TestAWorkerWithoutKeysVerifiesNothing(t *testing.T) {
	for required, runs := range map[bool]int{false: 1, true: 0} {
		h := hold(t, func(b *bench) { b.graph.Security.SignedApprovals = required })
		h.say(true, h.grant(true))
		h.expect(runs, 1-runs)
	}
}

func TestDecisionsPastTheLimitAreRejected(t *testing.T) {
	h := hold(t, signed(http.StatusOK))
	for range 16 {
		h.say(true, "not a grant")
	}
	h.say(true, h.grant(true))
	h.expect(0, 1)
}

func TestADecisionNeedsItsIDAndAnAnswer(t *testing.T) {
	h := hold(t, func(*bench) {})
	h.Decide(wire.Decision{ID: "another", Approve: new(true)})
	h.expect(0, 1)
	h.Decide(wire.Decision{ID: h.approval.ID})
	h.expect(0, 1)
	h.say(true, "")
	h.expect(1, 0)
}

func TestADecisionPassesOverStalledSteps(t *testing.T) {
	h := hold(t, func(b *bench) {
		agent := spec.NewAgent("Work.")
		agent.Model.Model = &spec.Model{Name: "m", BaseURL: "http://model.invalid", HTTPClient: answering(http.StatusUnauthorized, "{}")}
		b.graph.Tools["fails"] = &spec.Tool{Name: "fails", Input: openArgs, Run: returns("", fmt.Errorf("down"))}
		b.graph.Nodes = append(b.graph.Nodes, &spec.Node{Name: "agent", Agent: agent}, &spec.Node{Name: "call", Tool: "fails"})
		b.graph.Edges = append(b.graph.Edges, &spec.Edge{From: "first", To: "agent"}, &spec.Edge{From: "first", To: "call"})
		b.graph.Output = selector("step")
	})
	if stalls := h.Machine.Run.Stalls; len(stalls) != 2 {
		t.Fatalf("the stalls are %+v, want the agent's and the call's", stalls)
	}
	h.say(true, "")
	h.expect(1, 0)
}

// A deploy can change what an approved call would send, by binding an argument to something else.
func TestAnApprovalCoversOnlyTheArgumentsShown(t *testing.T) {
	for bound, runs := range map[string]int{"input.one": 1, "input.same": 1, "input.other": 0, "input.secret": 0} {
		t.Run(bound, func(t *testing.T) {
			h := hold(t, func(b *bench) {
				b.input.Value = json.RawMessage(`{"text":"t","one":"1","same":"1","other":"2","secret":"1"}`)
				b.tool.Binds = map[string]spec.Selector{"b": selector("input.one")}
			})
			h.tool.Binds["b"] = selector(bound)
			h.say(true, "")
			h.expect(runs, 1-runs)
			if runs == 0 && slices.ContainsFunc(h.Approvals()[0].Violations, func(v wire.Explained) bool { return v.Kind == security.AboveCap }) {
				t.Error("it asks again for a new violation, and not because the arguments changed")
			}
		})
	}
}
