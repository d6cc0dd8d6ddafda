// Chat hosts a cook to talk to: it asks what it needs to know, and remembers the answers.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// A Message is one line of the chat.
type Message struct {
	Text string `json:"text" weir:"private"`
}

func cook() (*graph.Graph[Message, string], error) {
	return graph.New[Message, string]("cook", graph.Input(security.Trusted),
		graph.Agent("cook", "Plan meals with the user. Ask how many will eat, unless you know.",
			graph.Remember(0), graph.Stream(), graph.AskUser(time.Hour)))
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	g, err := cook()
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
