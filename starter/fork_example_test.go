package starter_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/starter"
)

func ExampleClient_Fork() {
	ctx := context.Background()
	c, err := starter.Dial(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	id, err := c.Fork(ctx, "trip-1", 4, starter.Repeat("weather"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.Wait(ctx, id))
}

func ExampleClient_CheckAgainst() {
	var stricter graph.Any // Your graph, with its new policy.
	ctx := context.Background()
	c, err := starter.Dial(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	found, err := c.CheckAgainst(ctx, stricter, []string{"trip-1"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range found.Changes {
		fmt.Println(change.Run, change.Tool, change.Was, change.Now)
	}
}
