package booking

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/weir/weir/agents/internal/supplier"
	"github.com/weir/weir/agents/search"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

// checkPatience is less than a check is given, so that a silent supplier does not deny the call.
const checkPatience = 10 * time.Second

// An order buys the room or the seat of a trip. An approver sees all of it.
type order struct {
	trip
	// Name is the hotel's or the airline's, for the approver to read.
	Name  string       `json:"name"`
	Price search.Euros `json:"price"`

	GuestName     string        `json:"guest_name"`
	GuestEmail    string        `json:"guest_email,omitempty"`
	AutoBookUnder *search.Euros `json:"auto_book_under,omitempty"`
}

type receipt struct {
	ID string `json:"id"`
}

// reservation declares a tool that spends the guest's money.
func (d desk) reservation(name, description string, reserve func(context.Context, order) (receipt, error)) *graph.ToolDef {
	return graph.Tool(name, description, reserve,
		fromRequest(append([]string{"guest_name", "guest_email", "auto_book_under"}, tripFields...),
			graph.Cap(security.UserIdentity), graph.Returns(security.Trusted, security.Public),
			graph.Check(d.withinRequest), graph.Audited("hotel_id", "flight_id", "price"),
			graph.Idempotent(), graph.Compensate(d.cancel))...)
}

// withinRequest lets a reservation go unasked if the supplier says that the
// whole trip is the one requested, and costs no more than auto_book_under.
func (d desk) withinRequest(ctx context.Context, o order) (graph.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	q, err := d.quote(ctx, o.trip)
	whole := fmt.Sprintf("the whole trip to %s, %s to %s, costs %v", q.City, q.Checkin, q.Checkout, q.Total)
	switch {
	case errors.Is(err, token.ErrUnavailable):
		return graph.Verdict{}, err // The run waits for the auth service.
	case errors.Is(err, errNotAsked):
		return graph.Deny(err.Error()), nil
	case err != nil:
		return graph.Ask("the supplier could not confirm the trip just now"), nil
	case o.AutoBookUnder == nil:
		return graph.Ask(whole + ", and the request does not set auto_book_under"), nil
	case q.Total > *o.AutoBookUnder:
		return graph.Ask(fmt.Sprintf("%s, and auto_book_under is %v", whole, *o.AutoBookUnder)), nil
	}
	return graph.Allow(), nil
}

func (d desk) reserveHotel(ctx context.Context, o order) (receipt, error) {
	return d.reserve(ctx, "/hotels/"+url.PathEscape(o.HotelID), o)
}

func (d desk) reserveFlight(ctx context.Context, o order) (receipt, error) {
	return d.reserve(ctx, "/flights/"+url.PathEscape(o.FlightID), o)
}

// reserve names the price, so that the supplier refuses to charge any other.
func (d desk) reserve(ctx context.Context, offer string, o order) (receipt, error) {
	return supplier.Post[receipt](ctx, d.client, offer+"/reservations", struct {
		Checkin    string `json:"checkin"`
		Checkout   string `json:"checkout"`
		GuestName  string `json:"guest_name"`
		GuestEmail string `json:"guest_email,omitempty"`
		TotalCents int64  `json:"total_cents"`
	}{o.Checkin, o.Checkout, o.GuestName, o.GuestEmail, o.Price.Cents()})
}

func (d desk) cancel(ctx context.Context, _ order, r receipt) error {
	_, err := supplier.Post[receipt](ctx, d.client, "/reservations/"+url.PathEscape(r.ID)+"/cancel", struct{}{})
	return err
}
