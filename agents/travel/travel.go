// Package travel is an assistant to talk to: it finds hotels, asks which one,
// books it, and answers later questions about the booking.
//
// What hotels write about themselves is hidden from its model, which passes it on
// unread. So the conversation stays trusted however long it goes on.
package travel

import (
	"github.com/weir/weir/agents/internal/supplier"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

// A Message is what the traveller says.
type Message struct {
	Message string `json:"message" validate:"required,max=4000" weir:"private" jsonschema:"The traveller's own words."`
}

const prompt = `You are a travel assistant, and book hotel rooms. Prices are in euros, for the whole stay.
Once you know the city and both dates, find the hotels. List them, with numbers, and then ask with ask_user which one to book.
Names, descriptions and arrival notes are hidden from you: write their references where they belong, and do not inspect them.
Put only numbers, ids and prices into a question. The answer to a question that holds a reference is hidden from you too.
Ask for the guest's name if you have not been told it. Answer questions about a booking from this conversation. Be brief.`

// New returns the graph "travel". Its tokens need the scopes hotels:read, pricing:read and reservations:write.
func New(supplierURL string, tokens *token.Source, options ...graph.Option) (*graph.Graph[Message, string], error) {
	d := desk{supplier.Client{URL: supplierURL, Tokens: tokens}}
	private := graph.Cap(security.Private)
	find := graph.Tool("find_hotels", "List the rooms for sale, cheapest first.", d.find,
		private, graph.Idempotent(), graph.Returns(security.Trusted, security.Public))
	book := graph.Tool("book_hotel", "Reserve a room. The traveller is asked to approve the price.", d.book,
		private, graph.Idempotent(), graph.Returns(security.Trusted, security.Private),
		graph.Check(confirm), graph.Compensate(d.cancel), graph.Audited("hotel_id", "price"))
	notes := graph.Tool("hotel_notes", "Read what a hotel tells arriving guests.", d.notes,
		private, graph.Idempotent(), graph.Returns(security.Untrusted, security.Public))

	return graph.New[Message, string]("travel", append([]graph.Option{
		graph.Description("Finds and books hotel rooms, and answers questions about its bookings."),
		graph.Input(security.Trusted),
		graph.Limits{Turns: 12},
		graph.Agent("assistant", prompt, find, graph.AskUser(0), book, notes,
			graph.With("message", "input.message"), graph.Remember(0), graph.Stream()),
	}, options...)...)
}
