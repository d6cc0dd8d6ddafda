package text

import (
	"strconv"
	"strings"
	"time"
)

// Money writes an amount with two to six decimal places. It names no currency, since prices name none.
func Money(amount float64) string {
	s := strconv.FormatFloat(amount, 'f', 6, 64)
	return s[:len(s)-4] + strings.TrimRight(s[len(s)-4:], "0")
}

// Duration writes how long something took, to about three digits.
func Duration(d time.Duration) string {
	switch {
	case d >= time.Minute:
		return d.Round(time.Second).String()
	case d >= time.Second:
		return d.Round(10 * time.Millisecond).String()
	}
	return max(d.Round(time.Millisecond), time.Millisecond).String()
}
