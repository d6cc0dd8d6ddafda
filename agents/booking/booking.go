// Package booking is an agent that books a trip: it asks the search agent for
// one, reserves the room and the seat, and has a concierge write to the guest.
//
// The guest's name and address reach the supplier, and no model or other agent.
// The choice of trip comes from third-party text, so a reservation waits for a
// person unless the supplier's own facts show it to be within the request.
package booking

import (
	"strings"
	"unicode"

	"github.com/weir/weir/agents/internal/supplier"
	"github.com/weir/weir/agents/search"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

// A Request is a search, and whom to book for.
type Request struct {
	search.Request
	GuestName     string        `json:"guest_name" validate:"required,max=200" weir:"user_identity,scan" jsonschema:"The name to reserve under."`
	GuestEmail    string        `json:"guest_email,omitempty" validate:"omitempty,max=254,email" weir:"user_identity" jsonschema:"Where to send the confirmation."`
	AutoBookUnder *search.Euros `json:"auto_book_under,omitempty" validate:"omitnil,gte=0" jsonschema:"Reserve without asking if the whole trip costs at most this, in euros."`
}

// Validate checks the dates, and that the guest's name is one line.
func (r Request) Validate() error {
	if strings.TrimSpace(r.GuestName) == "" || strings.ContainsFunc(r.GuestName, unicode.IsControl) {
		return graph.FieldError("guest_name", "must be a name, on one line")
	}
	return r.Request.Validate()
}

// New returns the graph "booking". Its tokens need the scopes search:invoke,
// pricing:read and reservations:write, and its worker the address of search.
func New(supplierURL string, tokens *token.Source, options ...graph.Option) (*graph.Graph[Request, Result], error) {
	d := desk{supplier.Client{URL: supplierURL, Tokens: tokens}}

	find := graph.Peer[search.Request, search.Result]("search", "Find a hotel and a flight.",
		fromRequest([]string{"destination", "checkin", "checkout", "budget", "origin", "wishes", "thread_id"},
			graph.AcceptsUntrusted(), graph.Cap(security.Public))...)
	quote := graph.Tool("quote", "Get a firm price, and refuse a trip that was not asked for.", d.quote,
		fromRequest(tripFields, graph.Idempotent(), graph.AcceptsUntrusted(), graph.Returns(security.Trusted, security.Public))...)
	summarise := graph.Tool("summarise", "Say what was booked.", summarise,
		graph.Fast(), graph.Transform(), graph.AcceptsUntrusted(), graph.Cap(security.UserIdentity))
	hotel, flight := graph.With("hotel_id", "quote.hotel_id"), graph.With("flight_id", "quote.flight_id")
	room, seat := graph.With("hotel_reservation", "reserve_hotel.id"), graph.With("flight_reservation", "reserve_flight.id")

	return graph.New[Request, Result]("booking", append([]graph.Option{
		graph.Input(security.Trusted),
		graph.Limits{Turns: 8, ToolCalls: 12, Approvals: 8}, // They stop a concierge that will not give up.

		graph.Step("search", find),
		graph.Step("quote", quote, graph.With("hotel_id", "search.hotel.id"), graph.With("flight_id", "search.flight.id")),
		graph.Step("reserve_hotel", d.reservation("reserve_hotel", "Reserve the room.", d.reserveHotel),
			hotel, flight, graph.With("name", "search.hotel.name"), graph.With("price", "quote.hotel_price")),
		graph.Step("reserve_flight", d.reservation("reserve_flight", "Reserve the seat.", d.reserveFlight),
			hotel, flight, graph.With("name", "search.flight.airline"), graph.With("price", "quote.flight_price")),
		graph.Agent("concierge", conciergePrompt, d.arrivalNotes(), d.sendMail(), graph.Answer[advice](),
			graph.AutoHide(false), graph.ModelCap(security.Private),
			graph.With("hotel", "search.hotel.name"), graph.With("trip", "quote"), graph.With("guest_email", "input.guest_email"), room, seat),
		graph.Step("summary", summarise, graph.With("found", "search"), graph.With("trip", "quote"), room, seat,
			graph.With("arrival", "concierge.arrival"), graph.With("thread_id", "input.thread_id")),

		graph.Edge("search", "quote", graph.If("search.found", func(found bool) bool { return found })),
		graph.Sequence("quote", "reserve_hotel", "concierge", "summary"),
		graph.Edge("reserve_hotel", "reserve_flight", graph.If("quote.flight_id", func(id string) bool { return id != "" })),
		graph.Edge("reserve_flight", "concierge"),
		graph.OnError("concierge", "summary"), // Whatever it does, the trip stays booked.
		graph.Edge("search", "summary"),       // Also when nothing was found.
	}, options...)...)
}

// fromRequest binds each of the arguments to the request's field of that name.
func fromRequest(arguments []string, options ...graph.ToolOption) []graph.ToolOption {
	for _, name := range arguments {
		options = append(options, graph.Bind(name, "input."+name))
	}
	return options
}

// A desk has the tools that call the supplier.
type desk struct{ client supplier.Client }
