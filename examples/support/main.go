// Support is an agent that answers a customer's ticket, and may refund an order.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// A Ticket comes from your own login system, but its body is whatever the customer typed.
type Ticket struct {
	Customer string `json:"customer" validate:"required"`
	Body     string `json:"body" weir:"untrusted"`
}

// An Outcome is the agent's answer.
type Outcome struct {
	Reply    string `json:"reply" jsonschema:"what to tell the customer"`
	Refunded bool   `json:"refunded"`
}

// Whose names a customer.
type Whose struct {
	Customer string `json:"customer"`
}

// A Refund pays back one order.
type Refund struct {
	Customer string `json:"customer"`
	Order    string `json:"order"`
}

// cents stands in for your database: what each customer paid for each order.
var cents = map[string]map[string]int{"c-1": {"kettle": 2900, "lamp": 3500, "sofa": 89900}}

func listOrders(_ context.Context, w Whose) (map[string]int, error) { return cents[w.Customer], nil }

func pay(ctx context.Context, r Refund) (string, error) {
	fmt.Printf("refunding %q, with the idempotency key %s\n", r.Order, graph.CallID(ctx))
	return "refunded", nil
}

func refundable(ctx context.Context, r Refund) (graph.Verdict, error) {
	earlier, err := graph.EarlierCalls[Refund](ctx)
	total, theirs := cents[r.Customer][r.Order]
	for _, e := range earlier {
		total += cents[e.Customer][e.Order]
	}
	switch {
	case !theirs:
		return graph.Deny("this customer has no such order"), err
	case slices.Contains(earlier, r):
		return graph.Deny("this order has been refunded"), err
	case total > 5000:
		return graph.Ask("the refunds are over 50 in all"), err
	}
	return graph.Allow(), err
}

func support() (*graph.Graph[Ticket, Outcome], error) {
	mine := graph.Bind("customer", "input.customer")
	orders := graph.Tool("orders", "List the customer's orders, in cents.", listOrders, mine,
		graph.Returns(security.Trusted, security.Private), graph.Cap(security.Private),
		graph.AcceptsUntrusted(), graph.Idempotent())
	refund := graph.Tool("refund", "Refund one order in full.", pay, mine,
		graph.Returns(security.Trusted, security.Private), graph.Cap(security.Private),
		graph.Check(refundable), graph.CheckReadsCalls(), graph.Audited("order"))
	return graph.New[Ticket, Outcome]("support", graph.Input(security.Trusted),
		graph.Agent("agent", "Help the customer. Refund an order if it arrived broken.",
			orders, refund, graph.AutoHide(false), graph.Answer[Outcome]()))
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	g, err := support()
	if err != nil {
		return err
	}
	client, err := starter.Dial(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	return worker.Run(ctx, worker.Config{Client: client}, g)
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
