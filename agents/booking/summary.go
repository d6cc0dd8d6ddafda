package booking

import (
	"context"
	"fmt"

	"github.com/weir/weir/agents/search"
)

// A Result says what was booked, or why nothing was.
type Result struct {
	Booked   bool         `json:"booked"`
	Message  string       `json:"message"`
	Checkin  string       `json:"checkin,omitempty"`
	Checkout string       `json:"checkout,omitempty"`
	Hotel    *Hotel       `json:"hotel,omitempty"`
	Flight   *Flight      `json:"flight,omitempty"`
	Total    search.Euros `json:"total,omitempty"`
	// Arrival is the concierge's advice, if it gave any.
	Arrival  string `json:"arrival,omitempty"`
	ThreadID string `json:"thread_id,omitempty"`
}

// A Hotel is a reserved room.
type Hotel struct {
	search.Hotel
	Reservation string `json:"reservation"`
}

// A Flight is a reserved seat.
type Flight struct {
	search.Flight
	Reservation string `json:"reservation"`
}

type outcome struct {
	Found             search.Result `json:"found"`
	Trip              quote         `json:"trip,omitzero"`
	HotelReservation  string        `json:"hotel_reservation,omitempty"`
	FlightReservation string        `json:"flight_reservation,omitempty"`
	Arrival           string        `json:"arrival,omitempty"`
	ThreadID          string        `json:"thread_id,omitempty"`
}

// summarise takes the names from search, and the prices from the quote that was paid.
func summarise(_ context.Context, o outcome) (Result, error) {
	if o.HotelReservation == "" {
		return Result{Message: o.Found.Message + " Nothing was reserved.", ThreadID: o.ThreadID}, nil
	}
	q := o.Trip
	r := Result{Booked: true, Checkin: q.Checkin, Checkout: q.Checkout, Total: q.Total, Arrival: o.Arrival, ThreadID: o.ThreadID}
	r.Hotel = &Hotel{*o.Found.Hotel, o.HotelReservation}
	r.Hotel.Price = q.HotelPrice
	r.Message = fmt.Sprintf("Booked %s in %s, %s to %s", r.Hotel.Name, q.City, q.Checkin, q.Checkout)
	if o.FlightReservation != "" {
		r.Flight = &Flight{*o.Found.Flight, o.FlightReservation}
		r.Flight.Price = q.FlightPrice
		r.Message += ", flying with " + r.Flight.Airline
	}
	r.Message += fmt.Sprintf(", for %v in all.", q.Total)
	return r, nil
}
