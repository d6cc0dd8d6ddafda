package permit

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// String describes the permit, as in: one call of send_mail, with to "jane@example.com" and body free text.
func (p Permit) String() string {
	s := "one call of " + p.Tool
	if p.Times > 1 {
		s = fmt.Sprintf("%d calls of %s", p.Times, p.Tool)
	}
	link := ", with "
	for _, name := range slices.Sorted(maps.Keys(p.Arguments)) {
		s, link = s+link+name+" "+p.Arguments[name].String(), "; "
	}
	return s
}

func (r Rule) String() string {
	var s string
	switch {
	case r.Open:
		return "free text"
	case r.From != "":
		s = "any of " + r.From
	case r.Min != nil:
		s = "from " + brief(r.Min) + " to " + brief(r.Max)
	default:
		values := make([]string, len(r.OneOf))
		for i, v := range r.OneOf {
			values[i] = brief(v)
		}
		s = strings.Join(values, " or ")
	}
	if r.MaxItems > 1 {
		s += fmt.Sprintf(" (up to %d)", r.MaxItems)
	}
	return s
}

// brief returns JSON, cut short if it is long.
func brief(value json.RawMessage) string {
	const most = 120
	if short := fmt.Sprintf("%.*s", most, value); len(short) < len(value) {
		return short + "…"
	}
	return string(value)
}
