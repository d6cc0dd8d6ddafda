package worker_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A graph can share a Temporal worker, and its task queue, with your own workflows.
func ExampleRegister() {
	ctx := context.Background()
	g, err := graph.New[string, string]("poet", graph.Input(security.Trusted), graph.Agent("poet", "Write a haiku."))
	check(err)

	temporal, err := client.Dial(client.Options{Namespace: "shop"})
	check(err)
	c, err := starter.New(ctx, starter.Config{Temporal: temporal, Namespace: "shop", DatabaseURL: os.Getenv("DATABASE_URL")})
	check(err)
	w := temporalworker.New(temporal, "orders", temporalworker.Options{WorkerStopTimeout: time.Minute})
	check(worker.Register(ctx, w, worker.Config{Client: c, TaskQueue: "orders"}, g))
	check(w.Start())

	run, err := starter.Start(ctx, c, g, "A weir in winter")
	check(err)
	poem, err := run.Result(ctx)
	check(err)
	fmt.Println(poem)
}
