package starter_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weir/weir/starter"
)

func ExampleClient_Events() {
	ctx, id := context.Background(), "chat-1"
	client, err := starter.Dial(ctx)
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()

	for event, err := range client.Events(ctx, id, "") {
		switch {
		case err != nil:
			log.Print(err)
		case event.Type == starter.EventText:
			fmt.Print(event.Text)
		case event.Type == starter.EventWithdraw:
			fmt.Println(" (withdrawn)")
		case event.Type == starter.EventEnd:
			fmt.Printf("\n%s: %s\n", event.Run.Status, event.Run.Output)
		}
	}
}
