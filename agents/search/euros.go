package search

import (
	"fmt"
	"math"
)

// Euros is an amount as people write and read it. Sums are done in cents.
type Euros float64

// FromCents returns so many cents as euros.
func FromCents(cents int64) Euros { return Euros(cents) / 100 }

// Cents returns the amount to the nearest cent.
func (e Euros) Cents() int64 { return int64(math.Round(float64(e) * 100)) }

// String returns the amount as in "€529.90".
func (e Euros) String() string { return fmt.Sprintf("€%.2f", float64(e)) }

// affords reports whether a trip of so many cents is within the budget, if there is one.
func (r Request) affords(cents int64) bool { return r.Budget == nil || FromCents(cents) <= *r.Budget }
