package a2a_test

import (
	"github.com/weir/weir/worker"
	"github.com/weir/weir/worker/a2a"
)

func ExampleProtocol() {
	var config worker.Config // With its Client and Verifier, it is for worker.Handler.
	config.Protocols = append(config.Protocols, a2a.Protocol(a2a.Config{URL: "https://agents.example.com"}))
}
