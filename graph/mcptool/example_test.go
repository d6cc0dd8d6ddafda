package mcptool_test

import (
	"context"
	"log"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/graph/mcptool"
	"github.com/weir/weir/security"
)

func Example() {
	files, err := mcptool.Connect(context.Background(), mcptool.Config{Command: []string{"mcp-server-filesystem", "notes"}})
	if err != nil {
		log.Fatal(err)
	}
	defer files.Close()

	g, err := graph.New[string, string]("notes", graph.Input(security.Trusted),
		graph.Agent("agent", "Keep the notes tidy.",
			files.ToolAs("read", "read_text_file", graph.AcceptsUntrusted(), graph.Idempotent()),
			files.Tool("write_file")))
	if err != nil {
		log.Print(err)
		return
	}
	log.Print("ready to host ", g.Name())
}
