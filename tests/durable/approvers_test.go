package durable_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// guardedPayment is a payment that two people in finance must approve, neither of whom started it.
func guardedPayment(bank string) *testGraph {
	return payment("guarded", bank, asks, graph.Approvers(graph.Role("finance"), graph.NotStarter(), graph.TwoPeople()))
}

func playTreasury(ctx context.Context, r role) {
	verifier := must(token.NewVerifier(ctx, token.VerifierConfig{AuthURL: r.Auth, Logger: quiet}))
	must(worker.Start(ctx, worker.Config{Client: r.client(ctx), TaskQueue: r.Queue, Verifier: verifier, CheckpointEvery: 1, Logger: quiet}, guardedPayment(r.Service)))
	fmt.Println("ready")
	<-ctx.Done()
}

func TestWhoMayDecideOutlivesAKilledWorker(t *testing.T) {
	t.Parallel()
	var people []authserver.Client
	for name, role := range map[string]string{"fay": "finance", "gus": "finance", "shop": "finance", "sam": "support"} {
		people = append(people, authserver.Client{ID: name, Scopes: []string{token.ScopeDecide}, Roles: []string{role}, Clearance: secret.Confidentiality()})
	}
	verifier, credentials := authService(t, people...)
	b := newBank(t)
	b.open()
	b.Name, b.Auth = "treasury", verifier.AuthURL()
	killed := spawn(t, b.role)
	run := live{b.Client, t, must(starter.Start(t.Context(), b.Client, guardedPayment(""), input{}, starter.TaskQueue(b.Queue), starter.StartedBy("shop"))).ID}
	run.want(wire.Waiting)
	held := run.pending()[0]
	approveAs := func(name string) error {
		grant := must(token.NewSource(credentials[name]).Grant(t.Context(), token.Decision{Run: held.Run, Approval: held.ID, Approve: true}))
		for ctx := patient(t); ; {
			if err := run.Approve(ctx, held.ID, starter.Grant(grant)); !errors.Is(err, starter.ErrUnconfirmed) {
				return err
			}
		}
	}

	ok(t, approveAs("fay"))
	killed.kill()
	spawn(t, b.role)
	for name, why := range map[string]string{"fay": "cannot approve it twice", "shop": "whoever started the run", "sam": "the role finance"} {
		contains(t, fmt.Sprint(approveAs(name)), why)
	}
	equal(t, "requests after one yes", b.ledger(), "open(0)")
	ok(t, approveAs("gus"))
	run.want(wire.Completed)
	equal(t, "requests after the second", b.ledger(), "file(2) open(0) pay(1)")
}
