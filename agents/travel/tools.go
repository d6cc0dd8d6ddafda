package travel

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/weir/weir/agents/internal/supplier"
	"github.com/weir/weir/agents/search"
	"github.com/weir/weir/graph"
)

// A desk has the tools that call the supplier.
type desk struct{ client supplier.Client }

type dates struct {
	Checkin  string `json:"checkin" validate:"datetime=2006-01-02" jsonschema:"The day of arrival, as YYYY-MM-DD."`
	Checkout string `json:"checkout" validate:"datetime=2006-01-02" jsonschema:"The day of departure, as YYYY-MM-DD."`
}

// Validate allows the stays that a search does.
func (d dates) Validate() error {
	return search.Request{Checkin: d.Checkin, Checkout: d.Checkout}.Validate()
}

type stay struct {
	City string `json:"city" validate:"required,max=100"`
	dates
}

type hotel struct {
	ID          string       `json:"id"`
	Name        string       `json:"name" weir:"untrusted"`
	Description string       `json:"description" weir:"untrusted"`
	Price       search.Euros `json:"price"`
}

type offers struct {
	Hotels []hotel `json:"hotels"`
}

func (d desk) find(ctx context.Context, s stay) (offers, error) {
	listed, err := supplier.Get[struct {
		Hotels []struct {
			hotel
			Cents int64 `json:"total_cents"`
		}
	}](ctx, d.client, "hotels:read", "/hotels", map[string]string{"city": s.City, "checkin": s.Checkin, "checkout": s.Checkout})
	if errors.Is(err, supplier.ErrInvalid) { // All but the city has been validated.
		err = nil
	}
	found := offers{Hotels: []hotel{}}
	for _, h := range listed.Hotels {
		h.Price = search.FromCents(h.Cents)
		found.Hotels = append(found.Hotels, h.hotel)
	}
	return found, err
}

type hotelID struct {
	HotelID string `json:"hotel_id" validate:"required,max=100"`
}

func (h hotelID) path() string { return "/hotels/" + url.PathEscape(h.HotelID) }

type order struct {
	hotelID
	dates
	Price     search.Euros `json:"price" validate:"gt=0" jsonschema:"As find_hotels gave it."`
	GuestName string       `json:"guest_name" validate:"required,max=200"`
}

type receipt struct {
	ID string `json:"id"`
}

// confirm leaves every payment to the traveller.
func confirm(_ context.Context, o order) (graph.Verdict, error) {
	return graph.Ask(fmt.Sprintf("the room costs %v", o.Price)), nil
}

// book names the price that was approved, so that the supplier refuses to charge any other.
func (d desk) book(ctx context.Context, o order) (receipt, error) {
	return supplier.Post[receipt](ctx, d.client, o.path()+"/reservations", struct {
		dates
		GuestName  string `json:"guest_name"`
		TotalCents int64  `json:"total_cents"`
	}{o.dates, o.GuestName, o.Price.Cents()})
}

func (d desk) cancel(ctx context.Context, _ order, r receipt) error {
	_, err := supplier.Post[receipt](ctx, d.client, "/reservations/"+url.PathEscape(r.ID)+"/cancel", struct{}{})
	return err
}

func (d desk) notes(ctx context.Context, h hotelID) (string, error) {
	found, err := supplier.Get[struct{ Notes string }](ctx, d.client, "pricing:read", h.path()+"/notes", nil)
	return found.Notes, err
}
