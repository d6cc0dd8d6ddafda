// Package search is an agent that finds the hotel and flight that best fit a
// traveller's wishes and budget.
//
// A model ranks the offers from text that third parties wrote, so it may be
// fooled. It only orders them: code decides what is on offer and what it costs.
package search

import (
	"time"

	"github.com/weir/weir/agents/internal/supplier"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

// A Request describes a trip for one traveller.
type Request struct {
	Destination string `json:"destination" validate:"required,max=100" weir:"scan" jsonschema:"The city to stay in."`
	Checkin     string `json:"checkin" validate:"datetime=2006-01-02" jsonschema:"The day of arrival, as YYYY-MM-DD."`
	Checkout    string `json:"checkout" validate:"datetime=2006-01-02" jsonschema:"The day of departure, as YYYY-MM-DD."`
	Budget      *Euros `json:"budget,omitempty" validate:"omitnil,gt=0" jsonschema:"The most that the whole trip may cost, in euros."`
	Origin      string `json:"origin,omitempty" validate:"max=100" weir:"scan" jsonschema:"The city to fly from. Leave it out for no flight."`
	Wishes      string `json:"wishes,omitempty" validate:"max=2000" weir:"scan" jsonschema:"What the traveller cares about, in their own words."`
	ThreadID    string `json:"thread_id,omitempty" validate:"max=200" jsonschema:"The caller's own reference, which the answer repeats."`
}

// Validate checks that the dates make a stay of 1 to 60 nights.
func (r Request) Validate() error {
	checkin, _ := time.Parse(time.DateOnly, r.Checkin) // The tags have vouched for both.
	checkout, _ := time.Parse(time.DateOnly, r.Checkout)
	switch {
	case !checkout.After(checkin):
		return graph.FieldError("checkout", "must be after checkin")
	case checkout.After(checkin.AddDate(0, 0, 60)):
		return graph.FieldError("checkout", "must be at most 60 days after checkin")
	}
	return nil
}

// A Result is the best trip within the budget, or says why there is none.
type Result struct {
	Found   bool    `json:"found"`
	Message string  `json:"message"`
	Hotel   *Hotel  `json:"hotel,omitempty"`
	Flight  *Flight `json:"flight,omitempty"`
	Total   Euros   `json:"total,omitempty"`
	// Why is the model's reason, given only if its first choice could be taken.
	Why string `json:"why,omitempty"`
	// Alternatives are the other hotels that fit the budget with this flight, best first.
	Alternatives []Hotel `json:"alternatives,omitempty"`
	ThreadID     string  `json:"thread_id,omitempty"`
}

// A Hotel is one room for the whole stay.
type Hotel struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Price Euros  `json:"price"`
}

// A Flight is one seat, there on the day of arrival and back on the day of departure.
type Flight struct {
	ID      string `json:"id"`
	Airline string `json:"airline"`
	Departs string `json:"departs"`
	Returns string `json:"returns"`
	Price   Euros  `json:"price"`
}

const rankPrompt = `You rank travel offers for one traveller.
Order the hotels, and the flights if there are any, from the best match for the traveller's wishes to the worst.
Judge by names, descriptions and reviews. Where the wishes do not decide, put the cheaper offer first.
Use only the ids that you are given. Prices are in euro cents. The budget is applied after you, so do not add prices up.`

// New returns the graph "search". Its tokens need the scopes hotels:read and flights:read.
func New(supplierURL string, tokens *token.Source, options ...graph.Option) (*graph.Graph[Request, Result], error) {
	s := shop{supplier.Client{URL: supplierURL, Tokens: tokens}}
	// Looking harms nobody, whoever asks. The offers' types mark their third-party text.
	lookup := []graph.ToolOption{graph.Idempotent(), graph.AcceptsUntrusted(), graph.Returns(security.Trusted, security.Public)}
	pure := []graph.ToolOption{graph.Fast(), graph.AcceptsUntrusted(), graph.Transform()}
	request := graph.With("request", "input")

	return graph.New[Request, Result]("search", append([]graph.Option{
		graph.Input(security.Trusted),
		graph.Limits{Turns: 4},

		graph.Step("hotels", graph.Tool("search_hotels", "List the rooms for sale.", s.hotels, lookup...), request),
		graph.Step("flights", graph.Tool("search_flights", "List the seats for sale.", s.flights, lookup...), request),
		graph.Step("shortlist", graph.Tool("shortlist", "Keep the offers that can fit the budget.", shortlist, pure...),
			request, graph.With("hotels", "hotels"), graph.With("flights", "flights")),
		graph.Agent("rank", rankPrompt, graph.AutoHide(false), graph.ModelCap(security.Private), graph.Answer[ranking](),
			graph.With("wishes", "input.wishes"), graph.With("hotels", "shortlist.hotels"), graph.With("flights", "shortlist.flights")),
		graph.Step("choose", graph.Tool("choose", "Take the best-ranked trip within the budget.", choose, pure...),
			request, graph.With("offers", "shortlist"), graph.With("ranking", "rank")),

		graph.Edge("hotels", "shortlist"),
		graph.Edge("flights", "shortlist"),
		graph.Edge("shortlist", "rank", graph.If("shortlist.obstacle", func(s string) bool { return s == "" })),
		graph.Edge("shortlist", "choose"),
		graph.Edge("rank", "choose"),
	}, options...)...)
}
