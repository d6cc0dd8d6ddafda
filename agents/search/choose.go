package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

type findings struct {
	Request Request `json:"request"`
	Hotels  offers  `json:"hotels"`
	Flights offers  `json:"flights"`
}

// shortlist keeps each offer that is part of some trip within the budget.
func shortlist(_ context.Context, f findings) (offers, error) {
	if obstacle := cmp.Or(f.Hotels.Obstacle, f.Flights.Obstacle); obstacle != "" {
		return offers{Obstacle: obstacle}, nil
	}
	r, hotels, flights := f.Request, f.Hotels.Hotels, f.Flights.Flights
	room, seat, what := hotels[0].Cents, int64(0), "room"
	if len(flights) > 0 {
		seat, what = flights[0].Cents, "room and flight"
	}
	if !r.affords(room + seat) {
		return offers{Obstacle: fmt.Sprintf("No %s can be had within the budget of %v: the cheapest trip to %s costs %v.",
			what, *r.Budget, r.Destination, FromCents(room+seat))}, nil
	}
	return offers{
		Hotels:  slices.DeleteFunc(hotels, func(h hotelOffer) bool { return !r.affords(h.Cents + seat) }),
		Flights: slices.DeleteFunc(flights, func(f flightOffer) bool { return !r.affords(room + f.Cents) }),
	}, nil
}

type ranking struct {
	HotelIDs  []string `json:"hotel_ids" jsonschema:"The ids of the hotels, best first."`
	FlightIDs []string `json:"flight_ids" jsonschema:"The ids of the flights, best first. Empty if there are none."`
	Why       string   `json:"why" validate:"max=500" jsonschema:"One sentence for the traveller on why the first hotel suits them."`
}

type choice struct {
	Request Request `json:"request"`
	Offers  offers  `json:"offers"`
	Ranking ranking `json:"ranking,omitzero"`
}

// choose takes the best-ranked hotel, and the best-ranked flight that the budget
// then allows. The ranking only sorts the shortlist, so it can add nothing to it.
func choose(_ context.Context, c choice) (Result, error) {
	r, hotels, flights := c.Request, c.Offers.Hotels, c.Offers.Flights
	if c.Offers.Obstacle != "" {
		return Result{Message: c.Offers.Obstacle, ThreadID: r.ThreadID}, nil
	}
	sortBy(c.Ranking.HotelIDs, hotels, func(h hotelOffer) string { return h.ID })
	sortBy(c.Ranking.FlightIDs, flights, func(f flightOffer) string { return f.ID })

	best, seat := hotels[0], int64(0)
	result := Result{Found: true, Hotel: new(best.hotel()), ThreadID: r.ThreadID}
	if i := slices.IndexFunc(flights, func(f flightOffer) bool { return r.affords(best.Cents + f.Cents) }); i >= 0 {
		f := flights[i]
		seat, result.Flight = f.Cents, &Flight{f.ID, f.Airline, f.Departs, f.Returns, FromCents(f.Cents)}
	}
	result.Total = FromCents(best.Cents + seat)
	result.Message = fmt.Sprintf("The best match in %s is %s. The trip costs %v.", r.Destination, best.Name, result.Total)
	if slices.Index(c.Ranking.HotelIDs, best.ID) == 0 {
		result.Why = c.Ranking.Why
	}
	for _, h := range hotels[1:] {
		if r.affords(h.Cents + seat) {
			result.Alternatives = append(result.Alternatives, h.hotel())
		}
	}
	return result, nil
}

func (h hotelOffer) hotel() Hotel { return Hotel{h.ID, h.Name, FromCents(h.Cents)} }

// sortBy puts items in the order of ids. Those not named come last, as they were.
func sortBy[T any](ids []string, items []T, id func(T) string) {
	lead := map[string]int{}
	for i, id := range slices.Backward(ids) {
		lead[id] = len(ids) - i
	}
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(lead[id(b)], lead[id(a)]) })
}
