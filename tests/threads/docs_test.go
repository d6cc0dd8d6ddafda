package threads_test

import (
	"context"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/weirtest"
)

func TestTheManualsSample(t *testing.T) {
	t.Parallel()
	send := graph.Tool("send_mail", "Sends.", func(context.Context, payment) (string, error) { return "sent", nil }, ours)
	assistant := build(assistant(mailbox(poison), send))

	thread := weirtest.NewThread(t, assistant)
	thread.Send("What does my last mail say?", weirtest.Script(
		weirtest.Call("read_mail", weirtest.Args{}), weirtest.Inspect(weirtest.Var(1)),
	))
	thread.Send("Tell Rui that I am late.", weirtest.Script(
		weirtest.Call("send_mail", weirtest.Args{"to": "rui@example.com"}),
	)).WantRan("send_mail")
}
