// Refunds pays refunds for a shop's application, which calls it over HTTP. A customer
// confirms a small refund, and somebody in finance approves a large one.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// A Refund pays back part of an order.
type Refund struct {
	Order string `json:"order" validate:"required"`
	Cents int    `json:"cents" validate:"min=1"`
}

// pay stands in for your payment provider.
func pay(ctx context.Context, r Refund) (string, error) {
	fmt.Printf("paying %d cents for %q, with the idempotency key %s\n", r.Cents, r.Order, graph.CallID(ctx))
	return "paid", nil
}

func whoDecides(_ context.Context, r Refund) (graph.Verdict, error) {
	if r.Cents > 5000 {
		return graph.AskApprovers("it is over 50", graph.Role("finance")), nil
	}
	return graph.AskCaller("Is this the refund that you want?"), nil
}

func refunds() (*graph.Graph[Refund, string], error) {
	refund := graph.Tool("refund", "Pay a refund.", pay, graph.Returns(security.Trusted, security.Public), graph.Check(whoDecides))
	return graph.New[Refund, string]("refunds", graph.Input(security.Untrusted),
		graph.Step("pay", refund, graph.With("order", "input.order"), graph.With("cents", "input.cents")))
}

func run(listen string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	g, err := refunds()
	if err != nil {
		return err
	}
	var config worker.Config
	if config.Verifier, err = token.NewVerifier(ctx, token.VerifierConfig{AuthURL: os.Getenv("WEIR_AUTH_URL")}); err != nil {
		return fmt.Errorf("WEIR_AUTH_URL: %w", err)
	}
	if config.Client, err = starter.Dial(ctx); err != nil {
		return err
	}
	defer config.Client.Close()
	api, err := worker.Handler(config, g)
	if err != nil {
		return err
	}
	drain, err := worker.Start(ctx, config, g)
	if err != nil {
		return err
	}
	defer drain()
	server := &http.Server{Addr: listen, Handler: api, ReadHeaderTimeout: 5 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return server.ListenAndServe()
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8090", "the address of the HTTP API")
	flag.Parse()
	if err := run(*listen); !errors.Is(err, http.ErrServerClosed) {
		log.Fatal(err)
	}
}
