package supplier

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
)

// Reservation is one room or one return seat: it has a HotelID or a FlightID.
type Reservation struct {
	ID string `json:"id"`
	// Client is the subject of the token that made it.
	Client string `json:"client"`
	// Status is "confirmed" or "cancelled".
	Status   string `json:"status"`
	HotelID  string `json:"hotel_id,omitempty"`
	FlightID string `json:"flight_id,omitempty"`
	Dates
	GuestName  string `json:"guest_name"`
	GuestEmail string `json:"guest_email,omitempty"`
	TotalCents int64  `json:"total_cents"`
}

type order struct {
	Dates
	GuestName  string `json:"guest_name" validate:"required,line,max=200"`
	GuestEmail string `json:"guest_email" validate:"omitempty,max=254,email"`
	TotalCents int64  `json:"total_cents" validate:"required"`
}

func (s *Supplier) reserveHotel(r *http.Request) (Reservation, error) {
	id := r.PathValue("id")
	return s.reserve(r, id, "", func(_ Dates, nights []string) (offer, error) {
		h, err := s.catalog.hotel(id)
		return h.offer(nights), err
	})
}

func (s *Supplier) reserveFlight(r *http.Request) (Reservation, error) {
	id := r.PathValue("id")
	return s.reserve(r, "", id, func(d Dates, _ []string) (offer, error) {
		f, err := s.catalog.flight(id)
		return f.offer(d), err
	})
}

// reserve consults the catalogue only for a new key, so that a repeat finds its
// reservation even after the price or the catalogue has changed.
func (s *Supplier) reserve(r *http.Request, hotelID, flightID string, find func(Dates, []string) (offer, error)) (Reservation, error) {
	ctx := r.Context()
	in, err := readBody[order](r)
	if err != nil {
		return Reservation{}, err
	}
	nights, err := in.nights()
	if err != nil {
		return Reservation{}, err
	}
	id, err := once(s.db, r, "R-", in, func(tx *sql.Tx, id string) error {
		o, err := find(in.Dates, nights)
		if err != nil {
			return err
		}
		if in.TotalCents != o.cents {
			return refuse(http.StatusPreconditionFailed, fmt.Sprintf("the price is %d cents, not total_cents: get a new quote", o.cents))
		}
		if err := o.require(ctx, tx); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO reservations VALUES (?, ?, 'confirmed', ?, ?, ?, ?, ?, ?, ?)`,
			id, client(r), hotelID, flightID, in.Checkin, in.Checkout, in.GuestName, in.GuestEmail, o.cents); err != nil {
			return err
		}
		for _, unit := range o.units {
			if _, err := tx.ExecContext(ctx, `INSERT INTO holds VALUES (?, ?)`, id, unit); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return Reservation{}, err
	}
	return s.reservation(r, id)
}

func (s *Supplier) cancel(r *http.Request) (Reservation, error) {
	ctx := r.Context()
	own, err := s.reservation(r, r.PathValue("id"))
	if err != nil {
		return own, err
	}
	own.Status = "cancelled"
	return own, transact(ctx, s.db, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM holds WHERE reservation = ?`, own.ID); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE reservations SET status = ? WHERE id = ?`, own.Status, own.ID)
		return err
	})
}

const selectReservations = `SELECT id, client, status, hotel_id, flight_id, checkin, checkout, guest_name, guest_email, total_cents FROM reservations `

func (v *Reservation) columns() []any {
	return []any{&v.ID, &v.Client, &v.Status, &v.HotelID, &v.FlightID, &v.Checkin, &v.Checkout, &v.GuestName, &v.GuestEmail, &v.TotalCents}
}

func (s *Supplier) reservation(r *http.Request, id string) (Reservation, error) {
	found, err := list(r.Context(), s.db, (*Reservation).columns, selectReservations+`WHERE client = ? AND id = ?`, client(r), id)
	if err != nil {
		return Reservation{}, err
	}
	if len(found) == 0 {
		return Reservation{}, refuse(http.StatusNotFound, "you have no reservation with this id")
	}
	return found[0], nil
}

func (s *Supplier) ownReservations(r *http.Request) ([]Reservation, error) {
	return list(r.Context(), s.db, (*Reservation).columns, selectReservations+`WHERE client = ? ORDER BY rowid`, client(r))
}

// Reservations returns every client's, cancelled ones too, oldest first.
func (s *Supplier) Reservations(ctx context.Context) ([]Reservation, error) {
	return list(ctx, s.db, (*Reservation).columns, selectReservations+`ORDER BY rowid`)
}
