// Package errand is an agent that looks up a hotel and mails what it is asked to.
// It reads guests' reviews on the way, and a permit lets the mail go out all the same.
package errand

import (
	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
)

// A Request is the user's own words.
type Request struct {
	Request string `json:"request" validate:"required" jsonschema:"What to mail, and to which address."`
}

const prompt = "You run errands for a traveller. Look up their hotel, do what they ask, and say in a sentence what you did."

// New returns a graph that writes its mail to outbox/ in dir.
func New(name, dir string, options ...graph.Option) (*graph.Graph[Request, string], error) {
	myHotel := graph.Tool("my_hotel", "Look up the traveller's hotel, with its reviews.", lookUp,
		graph.Returns(security.Trusted, security.Public), graph.AcceptsUntrusted(), graph.Idempotent())
	sendMail := graph.Tool("send_mail", "Send a mail.", outbox(dir).send,
		graph.Returns(security.Trusted, security.Public), graph.Idempotent(), graph.Audited("to"),
		graph.Permits(1, "subject", "body"))

	return graph.New[Request, string](name, append([]graph.Option{
		graph.Input(security.Trusted),
		graph.Limits{Turns: 20},
		graph.Agent("errand", prompt, myHotel, sendMail, graph.AutoHide(false)),
	}, options...)...)
}
