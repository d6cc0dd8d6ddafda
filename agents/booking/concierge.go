package booking

import (
	"context"
	"net/url"

	"github.com/weir/weir/agents/internal/supplier"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
)

const conciergePrompt = `You are the concierge for a trip that has just been booked. Prices are in euros.
First read the hotel's arrival notes.
Then, if you were given guest_email, send the guest one short mail with the hotel, the dates, the total, the reservation ids and how to arrive.
The address and the ids are hidden from you: write their references where they belong.
Last, answer with what the guest needs to know on arrival.`

type advice struct {
	Arrival string `json:"arrival" validate:"max=1000" jsonschema:"How and when to check in, in one to three sentences."`
}

type stay struct {
	HotelID string `json:"hotel_id"`
}

type notes struct {
	Notes string `json:"notes"`
}

func (d desk) arrivalNotes() *graph.ToolDef {
	read := func(ctx context.Context, s stay) (notes, error) {
		return supplier.Get[notes](ctx, d.client, "pricing:read", "/hotels/"+url.PathEscape(s.HotelID)+"/notes", nil)
	}
	return graph.Tool("arrival_notes", "Read what the booked hotel tells arriving guests.", read,
		graph.Bind("hotel_id", "quote.hotel_id"), graph.Idempotent(), graph.AcceptsUntrusted(),
		graph.Returns(security.Untrusted, security.Public))
}

type mail struct {
	To      string `json:"to" validate:"required,email" jsonschema:"The recipient's address, or a reference to it."`
	Subject string `json:"subject" validate:"max=200" jsonschema:"One line."`
	Body    string `json:"body" validate:"required,max=10000" jsonschema:"Plain text."`
}

type guestMail struct {
	mail
	GuestEmail string `json:"guest_email,omitempty"`
}

// sendMail may carry anything to the guest. Any other recipient needs a person.
func (d desk) sendMail() *graph.ToolDef {
	send := func(ctx context.Context, m guestMail) (receipt, error) {
		return supplier.Post[receipt](ctx, d.client, "/outbox", m.mail)
	}
	toGuest := func(_ context.Context, m guestMail) (graph.Verdict, error) {
		if m.To != m.GuestEmail {
			return graph.Ask("the recipient is not the guest"), nil
		}
		return graph.Allow(), nil
	}
	return graph.Tool("send_mail", "Send an email.", send,
		graph.Bind("guest_email", "input.guest_email"), graph.Check(toGuest), graph.CheckWaivesCap(),
		graph.Idempotent(), graph.Returns(security.Trusted, security.Public))
}
