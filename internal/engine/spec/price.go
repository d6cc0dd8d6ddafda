package spec

import "math"

// A Price is what a million tokens of a model cost, in a currency of your choice.
type Price struct {
	Input float64
	// CachedInput is for input that the provider had in its cache. Zero means the same as Input.
	CachedInput float64
	// Output includes reasoning.
	Output float64
}

// maxAmount bounds a price and a limit in money, so that no sum overflows.
const maxAmount = 1e12

// ValidAmounts reports whether each number can be an amount of money.
func ValidAmounts(amounts ...float64) bool {
	for _, amount := range amounts {
		if math.IsNaN(amount) || amount < 0 || amount > maxAmount {
			return false
		}
	}
	return true
}
