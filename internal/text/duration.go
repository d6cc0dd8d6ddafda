package text

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// ParseDuration reads a Go duration that is not negative, or a number of days such as 30d.
func ParseDuration(s string) (d time.Duration, ok bool) {
	const day = 24 * time.Hour
	if digits, inDays := strings.CutSuffix(s, "d"); inDays {
		days, err := strconv.ParseUint(digits, 10, 32)
		return time.Duration(days) * day, err == nil && days < uint64(math.MaxInt64/day)
	}
	d, err := time.ParseDuration(s)
	return d, err == nil && d >= 0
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

// RetryAfter returns the wait that a Retry-After header asks for, in seconds or
// as a date, up to an hour. It is zero for a value that cannot be read.
func RetryAfter(value string, now time.Time) time.Duration {
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), time.Hour)
	}
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, time.Hour.Seconds()) * float64(time.Second))
	}
	return 0
}
