package booking

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/agents/internal/supplier"
	"github.com/weir/weir/agents/search"
	"github.com/weir/weir/graph"
)

// A trip is what search chose, and the request to measure that against.
type trip struct {
	HotelID  string `json:"hotel_id"`
	FlightID string `json:"flight_id,omitempty"`

	Destination string        `json:"destination"`
	Origin      string        `json:"origin,omitempty"`
	Checkin     string        `json:"checkin"`
	Checkout    string        `json:"checkout"`
	Budget      *search.Euros `json:"budget,omitempty"`
}

var tripFields = []string{"destination", "origin", "checkin", "checkout", "budget"}

// A quote holds the supplier's own facts about a trip.
type quote struct {
	HotelID     string       `json:"hotel_id"`
	FlightID    string       `json:"flight_id,omitempty"`
	City        string       `json:"city"`
	Checkin     string       `json:"checkin"`
	Checkout    string       `json:"checkout"`
	HotelPrice  search.Euros `json:"hotel_price"`
	FlightPrice search.Euros `json:"flight_price,omitempty"`
	Total       search.Euros `json:"total"`
}

var errNotAsked = graph.Permanent(errors.New("search chose a trip that was not asked for"))

// quote prices a trip. Search is another service, which has read third-party
// text, so its word is not taken for the place or the price.
func (d desk) quote(ctx context.Context, t trip) (quote, error) {
	q, err := supplier.Get[struct {
		City              string `json:"city"`
		Checkin           string `json:"checkin"`
		Checkout          string `json:"checkout"`
		FlightOrigin      string `json:"flight_origin"`
		FlightDestination string `json:"flight_destination"`
		Origin            string `json:"requested_origin"`
		Destination       string `json:"requested_destination"`
		HotelCents        int64  `json:"hotel_cents"`
		FlightCents       int64  `json:"flight_cents"`
		TotalCents        int64  `json:"total_cents"`
	}](ctx, d.client, "pricing:read", "/quote", map[string]string{
		"hotel_id": t.HotelID, "flight_id": t.FlightID,
		"destination": t.Destination, "origin": t.Origin, "checkin": t.Checkin, "checkout": t.Checkout,
	})
	total := search.FromCents(q.TotalCents)
	switch {
	case err != nil:
	case q.City != q.Destination:
		err = fmt.Errorf("%w: the hotel is in %s", errNotAsked, q.City)
	case q.FlightOrigin != q.Origin || t.FlightID != "" && q.FlightDestination != q.Destination:
		err = fmt.Errorf("%w: the flight is missing, or on another route", errNotAsked)
	case q.Checkin != t.Checkin || q.Checkout != t.Checkout:
		err = fmt.Errorf("%w: the quote is for other dates", errNotAsked)
	case t.Budget != nil && total > *t.Budget:
		err = fmt.Errorf("%w: it costs %v, and the budget is %v", errNotAsked, total, *t.Budget)
	}
	return quote{
		HotelID: t.HotelID, FlightID: t.FlightID, City: q.City, Checkin: q.Checkin, Checkout: q.Checkout,
		HotelPrice: search.FromCents(q.HotelCents), FlightPrice: search.FromCents(q.FlightCents), Total: total,
	}, err
}
