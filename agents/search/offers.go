package search

import (
	"context"
	"errors"

	"github.com/weir/weir/agents/internal/supplier"
)

type hotelOffer struct {
	ID          string   `json:"id"`
	Name        string   `json:"name" weir:"untrusted"`
	Description string   `json:"description" weir:"untrusted"`
	Reviews     []string `json:"reviews" weir:"untrusted"`
	Cents       int64    `json:"total_cents"`
}

type flightOffer struct {
	ID          string `json:"id"`
	Airline     string `json:"airline" weir:"untrusted"`
	Description string `json:"description" weir:"untrusted"`
	Departs     string `json:"departs"`
	Returns     string `json:"returns"`
	Cents       int64  `json:"total_cents"`
}

// offers are rooms and seats, cheapest first. An obstacle says why they make no trip.
type offers struct {
	Hotels   []hotelOffer  `json:"hotels,omitempty"`
	Flights  []flightOffer `json:"flights,omitempty"`
	Obstacle string        `json:"obstacle,omitempty"`
}

type query struct {
	Request Request `json:"request"`
}

type shop struct{ client supplier.Client }

func (s shop) hotels(ctx context.Context, q query) (offers, error) {
	r := q.Request
	found, err := supplier.Get[offers](ctx, s.client, "hotels:read", "/hotels",
		map[string]string{"city": r.Destination, "checkin": r.Checkin, "checkout": r.Checkout})
	switch {
	case errors.Is(err, supplier.ErrInvalid): // All but the city has been validated.
		return offers{Obstacle: "The supplier has no hotels in " + r.Destination + "."}, nil
	case err == nil && len(found.Hotels) == 0:
		return offers{Obstacle: "No room is free in " + r.Destination + " on these dates."}, nil
	}
	return offers{Hotels: found.Hotels}, err
}

func (s shop) flights(ctx context.Context, q query) (offers, error) {
	r := q.Request
	if r.Origin == "" {
		return offers{}, nil
	}
	found, err := supplier.Get[offers](ctx, s.client, "flights:read", "/flights",
		map[string]string{"origin": r.Origin, "destination": r.Destination, "checkin": r.Checkin, "checkout": r.Checkout})
	if errors.Is(err, supplier.ErrInvalid) || err == nil && len(found.Flights) == 0 {
		return offers{Obstacle: "No flight from " + r.Origin + " to " + r.Destination + " is for sale on these dates."}, nil
	}
	return offers{Flights: found.Flights}, err
}
