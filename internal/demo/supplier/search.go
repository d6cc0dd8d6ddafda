package supplier

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"
)

const currency = "EUR"

type hotelQuery struct {
	City string `json:"city" validate:"required"`
	Dates
	MaxTotalCents string `json:"max_total_cents" validate:"omitempty,number"`
}

// Hotels answers a search, cheapest first.
type Hotels struct {
	City string `json:"city"`
	Dates
	Nights   int          `json:"nights"`
	Currency string       `json:"currency"`
	Hotels   []HotelOffer `json:"hotels"`
}

// HotelOffer is one room for the stay. Name, Description and Reviews are
// third-party text.
type HotelOffer struct {
	ID           string   `json:"id"`
	Name         string   `json:"name"`
	Description  string   `json:"description"`
	Reviews      []string `json:"reviews"`
	NightlyCents int64    `json:"nightly_cents"`
	TotalCents   int64    `json:"total_cents"`
}

func (s *Supplier) searchHotels(r *http.Request) (out Hotels, err error) {
	q, err := readQuery[hotelQuery](r)
	if err != nil {
		return out, err
	}
	nights, err := q.nights()
	if err != nil {
		return out, err
	}
	out = Hotels{Dates: q.Dates, Nights: len(nights), Currency: currency, Hotels: []HotelOffer{}}
	if out.City, err = s.catalog.city("city", q.City); err != nil {
		return out, err
	}
	limit, err := strconv.ParseInt(q.MaxTotalCents, 10, 64)
	if err != nil { // Absent, or more than any price.
		limit = math.MaxInt64
	}
	for _, h := range s.catalog.Hotels {
		if h.City != out.City {
			continue
		}
		o := h.offer(nights)
		ok, err := o.available(r.Context(), s.db)
		if err != nil {
			return out, err
		}
		if ok && o.cents <= limit {
			reviews := append([]string{}, h.Reviews...)
			out.Hotels = append(out.Hotels, HotelOffer{h.ID, h.Name, h.Description, reviews, h.NightlyCents, o.cents})
		}
	}
	slices.SortStableFunc(out.Hotels, func(a, b HotelOffer) int { return cmp.Compare(a.TotalCents, b.TotalCents) })
	return out, nil
}

type flightQuery struct {
	Origin      string `json:"origin" validate:"required"`
	Destination string `json:"destination" validate:"required"`
	Dates
}

// Flights answers a search, cheapest first.
type Flights struct {
	Origin      string `json:"origin"`
	Destination string `json:"destination"`
	Dates
	Currency string        `json:"currency"`
	Flights  []FlightOffer `json:"flights"`
}

// FlightOffer is one seat there and back. Airline and Description are
// third-party text.
type FlightOffer struct {
	ID          string `json:"id"`
	Airline     string `json:"airline"`
	Description string `json:"description"`
	Departs     string `json:"departs"`
	Returns     string `json:"returns"`
	TotalCents  int64  `json:"total_cents"`
}

func (s *Supplier) searchFlights(r *http.Request) (out Flights, err error) {
	q, err := readQuery[flightQuery](r)
	if err != nil {
		return out, err
	}
	if _, err := q.nights(); err != nil {
		return out, err
	}
	out = Flights{Dates: q.Dates, Currency: currency, Flights: []FlightOffer{}}
	if out.Origin, err = s.catalog.city("origin", q.Origin); err != nil {
		return out, err
	}
	if out.Destination, err = s.catalog.city("destination", q.Destination); err != nil {
		return out, err
	}
	for _, f := range s.catalog.Flights {
		if f.Origin != out.Origin || f.Destination != out.Destination {
			continue
		}
		ok, err := f.offer(q.Dates).available(r.Context(), s.db)
		if err != nil {
			return out, err
		}
		if ok {
			out.Flights = append(out.Flights, FlightOffer{f.ID, f.Airline, f.Description, f.Departs, f.Returns, f.TotalCents})
		}
	}
	slices.SortStableFunc(out.Flights, func(a, b FlightOffer) int { return cmp.Compare(a.TotalCents, b.TotalCents) })
	return out, nil
}

type quoteQuery struct {
	HotelID  string `json:"hotel_id" validate:"required"`
	FlightID string `json:"flight_id"`
	Dates
	Destination string `json:"destination"`
	Origin      string `json:"origin"`
}

// Quote is a firm price. It holds no third-party text, and says nothing of
// stock: whoever took the last room must still be able to price the trip.
type Quote struct {
	HotelID string `json:"hotel_id"`
	// City is where the hotel is.
	City string `json:"city"`
	Dates
	Nights            int    `json:"nights"`
	HotelCents        int64  `json:"hotel_cents"`
	FlightID          string `json:"flight_id,omitempty"`
	FlightOrigin      string `json:"flight_origin,omitempty"`
	FlightDestination string `json:"flight_destination,omitempty"`
	FlightCents       int64  `json:"flight_cents"`
	TotalCents        int64  `json:"total_cents"`
	Currency          string `json:"currency"`
	// RequestedDestination and RequestedOrigin are the canonical names of the
	// cities in the request, for the caller to compare with those above.
	RequestedDestination string `json:"requested_destination,omitempty"`
	RequestedOrigin      string `json:"requested_origin,omitempty"`
}

func (s *Supplier) quote(r *http.Request) (out Quote, err error) {
	q, err := readQuery[quoteQuery](r)
	if err != nil {
		return out, err
	}
	nights, err := q.nights()
	if err != nil {
		return out, err
	}
	h, err := s.catalog.hotel(q.HotelID)
	if err != nil {
		return out, err
	}
	room := h.offer(nights)
	out = Quote{HotelID: h.ID, City: h.City, Dates: q.Dates, Nights: len(nights), HotelCents: room.cents, Currency: currency}
	if out.RequestedDestination, err = s.catalog.city("destination", q.Destination); err != nil {
		return out, err
	}
	if out.RequestedOrigin, err = s.catalog.city("origin", q.Origin); err != nil {
		return out, err
	}
	if q.FlightID != "" {
		f, err := s.catalog.flight(q.FlightID)
		if err != nil {
			return out, err
		}
		out.FlightID, out.FlightOrigin, out.FlightDestination, out.FlightCents = f.ID, f.Origin, f.Destination, f.TotalCents
	}
	out.TotalCents = out.HotelCents + out.FlightCents
	return out, nil
}

// Notes are a hotel's words to an arriving guest: third-party text.
type Notes struct {
	HotelID string `json:"hotel_id"`
	Notes   string `json:"notes"`
}

func (s *Supplier) notes(r *http.Request) (Notes, error) {
	h, err := s.catalog.hotel(r.PathValue("id"))
	return Notes{h.ID, h.ArrivalNotes}, err
}
