package supplier

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/internal/problem"
)

const maxNights = 60

// Dates are a trip's first and last day. A flight leaves on the first and
// returns on the last.
type Dates struct {
	Checkin  string `json:"checkin" validate:"date"`
	Checkout string `json:"checkout" validate:"date"`
}

// nights returns the date on which each night of the stay begins.
func (d Dates) nights() ([]string, error) {
	day, err := time.Parse(time.DateOnly, d.Checkin)
	if err != nil {
		return nil, err
	}
	var nights []string
	for ; day.Format(time.DateOnly) < d.Checkout && len(nights) <= maxNights; day = day.AddDate(0, 0, 1) {
		nights = append(nights, day.Format(time.DateOnly))
	}
	if len(nights) == 0 || len(nights) > maxNights {
		return nil, invalid(problem.Field{Field: "checkout", Detail: fmt.Sprintf("must be 1 to %d days after checkin", maxNights)})
	}
	return nights, nil
}

// An offer is one room or one seat for a trip. It takes one of each unit, and
// each unit can be sold capacity times.
type offer struct {
	units    []string
	capacity int
	cents    int64
	soldOut  string
}

func (h hotel) offer(nights []string) offer {
	o := offer{capacity: h.Rooms, cents: h.NightlyCents * int64(len(nights)), soldOut: "the hotel is sold out on these dates"}
	for _, night := range nights {
		o.units = append(o.units, h.ID+"/night/"+night)
	}
	return o
}

func (f flight) offer(d Dates) offer {
	return offer{
		units:    []string{f.ID + "/out/" + d.Checkin, f.ID + "/back/" + d.Checkout},
		capacity: f.Seats,
		cents:    f.TotalCents,
		soldOut:  "the flight is sold out on these dates",
	}
}

// querier is the database or a transaction.
type querier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func (o offer) available(ctx context.Context, db querier) (bool, error) {
	for _, unit := range o.units {
		var sold int
		err := db.QueryRowContext(ctx, `SELECT count(*) FROM holds WHERE unit = ?`, unit).Scan(&sold)
		if err != nil || sold >= o.capacity {
			return false, err
		}
	}
	return true, nil
}

// require is available as an error.
func (o offer) require(ctx context.Context, db querier) error {
	ok, err := o.available(ctx, db)
	if err == nil && !ok {
		return refuse(http.StatusGone, o.soldOut)
	}
	return err
}
