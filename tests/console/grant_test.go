package console

import (
	"context"
	"errors"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func decisionOn(a starter.Approval, approve bool) token.Decision {
	return token.Decision{Run: a.Run, Approval: a.ID, Approve: approve}
}

func TestAGrantNeedsClearanceForTheCall(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	g := must(graph.New[trip, reservation]("identified", graph.Input(security.Trusted), graph.SignedApprovals(),
		graph.Step("who", graph.Tool("who", "", func(context.Context, struct{}) (string, error) { return guest, nil }, graph.Returns(security.Trusted, security.UserIdentity))),
		graph.Step("reserve", w.reserveTool(), graph.With("hotel", "who"), graph.With("guest", "who")), graph.Edge("who", "reserve")))
	w.host(worker.Config{}, g)
	a := w.waiting(w.start(g))
	approve := func(id string, clearance security.Confidentiality) error {
		grant := must(w.source(id, clearance, token.ScopeDecide).Grant(t.Context(), decisionOn(a, true)))
		return w.client.Approve(t.Context(), a.ID, starter.Grant(grant))
	}
	if err := approve("low", security.Private); !errors.Is(err, starter.ErrGrant) || w.reservations() != 0 {
		t.Fatalf("an approver who is cleared for private data got %v, and there are %d reservations", err, w.reservations())
	}
	if err := approve("high", security.UserIdentity); err != nil {
		t.Fatal(err)
	}
	w.wantEnd(a.Run, starter.Completed)
}

func TestAGrantCountsFromWhenItWasSent(t *testing.T) {
	t.Parallel()
	for name, approve := range map[string]bool{"approved": true, "denied": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			brief := httptest.NewServer(must(authserver.NewHandler(w.folder, authserver.Config{TokenLifetime: 8 * time.Second, Logger: quiet})))
			defer brief.Close()
			w.authURL = brief.URL
			g, config := w.booking(plain, graph.SignedApprovals()), worker.Config{TaskQueue: "test-" + wire.NewID()}
			stop := w.host(config, g)
			a := w.waiting(w.start(g))
			stop()

			grant := func(id string, approve bool) (raw string, expired func() bool) {
				raw = must(w.source(id, security.Private, token.ScopeDecide).Grant(t.Context(), decisionOn(a, approve)))
				return raw, func() bool {
					_, err := w.verifier.VerifyGrant(t.Context(), raw, decisionOn(a, approve))
					return errors.Is(err, jwt.ErrTokenExpired)
				}
			}
			send := func(approve bool, grant string) {
				d := wire.Decision{ID: a.ID, Approve: &approve, Grant: grant}
				if err := temporal.SignalWorkflow(t.Context(), a.Run, "", wire.ApprovalSignal, d); err != nil {
					t.Fatal(err)
				}
			}
			// The stale decision comes first and says the opposite, so it would hold if it counted.
			stale, expired := grant("late", !approve)
			eventually(t, "the first grant to expire", expired)
			send(!approve, stale)
			fresh, expired := grant("timely", approve)
			send(approve, fresh)
			eventually(t, "the second grant to expire", expired)

			w.host(config, g)
			eventually(t, "a decision", func() bool {
				a = must(w.client.Approval(t.Context(), a.ID))
				return a.Status != "pending"
			})
			if a.Status != name || a.By != "timely" || !a.Verified {
				t.Errorf("it was %s by %+v", a.Status, a.Decider)
			}
		})
	}
}
