package permit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"mvdan.cc/xurls/v2"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// A Call is an attempt that a permit may cover.
type Call struct {
	Tool string
	// Arguments are the real ones, with variables filled in. Bound ones need no rule.
	Arguments map[string]json.RawMessage
	// Label is the call's, and Audience who will receive it.
	Label    security.Label
	Audience security.Readers
	// Results returns all that a tool has given this agent.
	Results func(tool string) []security.Value
}

// Fit returns the index of each permit that covers the call, however often it
// has been used. It also says in plain words why the call might still ask.
func (s Set) Fit(c Call, tools Tools) (fits []int, why string) {
	var nearest []string
	why = "The request allowed no call of " + c.Tool + "."
	for i, p := range s.Permits {
		if p.Tool != c.Tool || !p.allowed(tools) { // A deploy may have changed the declarations.
			continue
		}
		switch departures := s.departures(p, c, tools); {
		case len(departures) == 0:
			fits, why = append(fits, i), "The request allowed "+p.String()+". That has been used."
		case fits == nil && (nearest == nil || len(departures) < len(nearest)):
			nearest, why = departures, "The request allowed "+p.String()+". This one "+strings.Join(departures, ", and ")+"."
		}
	}
	return fits, why
}

// departures lists the ways in which a call breaks a permit.
func (s Set) departures(p Permit, c Call, tools Tools) (all []string) {
	for _, name := range slices.Sorted(maps.Keys(p.Arguments)) {
		// The tool's default would escape the rule.
		if _, given := c.Arguments[name]; !given && !p.Arguments[name].Open {
			all = append(all, "leaves out "+name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Arguments)) {
		value := c.Arguments[name]
		switch r := p.Arguments[name]; {
		case !tools[c.Tool].Binds[name].IsZero():
		case r.Open:
			if link := s.foreignLink(value); link != "" {
				all = append(all, fmt.Sprintf("has the link %.80q in %s", link, name))
			}
		case !r.covers(value, c, tools): // With no rule, r is empty and covers nothing.
			all = append(all, fmt.Sprintf("has %.80s %s", name, brief(value)))
		}
	}
	return all
}

// covers reports whether a value, or each item of a list, is within the rule.
func (r Rule) covers(value json.RawMessage, c Call, tools Tools) bool {
	items := []json.RawMessage{value}
	if bytes.HasPrefix(value, []byte("[")) {
		items = nil
		if json.Unmarshal(value, &items) != nil || len(items) == 0 || len(items) > max(r.MaxItems, 1) {
			return false
		}
	}
	allowed := r.OneOf
	if r.From != "" {
		allowed = c.choices(r.From, tools)
	}
	for _, item := range items {
		low, isLow := compare(r.Min, item)
		high, isHigh := compare(item, r.Max)
		inRange := isLow && isHigh && low <= 0 && high <= 0
		if !inRange && !slices.ContainsFunc(allowed, func(other json.RawMessage) bool { return equal(item, other) }) {
			return false
		}
	}
	return true
}

// choices returns the values that the agent has received at a tool's path, and that the call may take.
func (c Call) choices(from string, tools Tools) (values []json.RawMessage) {
	tool, path, _ := tools.choice(from)
	// A stranger can get onto an untrusted list, and must be sent nothing by that.
	safe := c.Label.Confidentiality() == security.Public || c.Label.ReadableBy(c.Audience)
	for _, result := range c.Results(tool) {
		for _, v := range result.All(path) {
			// Whether a call runs must not tell of a list that is more confidential than the call.
			l := v.Taint().Label()
			if (safe || l.Integrity() == security.Trusted) && c.Label.Join(l).Secrecy() == c.Label.Secrecy() {
				values = append(values, v.JSON())
			}
		}
	}
	return values
}

// equal compares two JSON values, numbers by what they are worth.
func equal(a, b json.RawMessage) bool {
	x, y := decode(a), decode(b)
	if _, isNumber := x.(json.Number); isNumber {
		order, ok := compare(a, b)
		return ok && order == 0
	}
	return reflect.DeepEqual(x, y)
}

func decode(data json.RawMessage) (v any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&v) // Nothing at all stays nil.
	return v
}

// compare orders two numbers, or two times of which both or neither have a zone.
func compare(a, b json.RawMessage) (order int, ok bool) {
	switch x := decode(a).(type) {
	case json.Number:
		y, _ := decode(b).(json.Number)
		m, okX := text.Exact(x)
		if n, okY := text.Exact(y); okX && okY {
			return m.Cmp(n), true
		}
	case string:
		y, _ := decode(b).(string)
		for _, layouts := range timeLayouts {
			if s, t := parseTime(x, layouts), parseTime(y, layouts); !s.IsZero() && !t.IsZero() {
				return s.Compare(t), true
			}
		}
	}
	return 0, false
}

// timeLayouts lists the ways to write a time with a zone, and without one.
var timeLayouts = [][]string{
	{time.RFC3339},
	{time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04"},
}

func parseTime(s string, layouts []string) time.Time {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, s); err == nil {
			return t
		}
	}
	return time.Time{}
}

// anyLink matches what a browser would follow although its end is no known domain.
var anyLink = regexp.MustCompile(`(?i)(?:[a-z][a-z\d+.-]*:[/\\]{2}|\]\(|\bwww\.)\S+`)

// links returns the web addresses in a text, with a scheme or without. Mail addresses are none.
func links(s string) (found []string) {
	pattern := xurls.Relaxed()
	rest := pattern.ReplaceAllStringFunc(s, func(link string) string {
		if match := pattern.FindStringSubmatch(link); match == nil || match[pattern.SubexpIndex("relaxedEmail")] == "" {
			found = append(found, link)
		}
		return " "
	})
	return append(found, anyLink.FindAllString(rest, -1)...)
}

// maxFreeText bounds the text that is searched for links. A longer one fits no permit.
const maxFreeText = 256 << 10

// foreignLink returns a link in a value that the trusted text does not have, or "".
func (s Set) foreignLink(value json.RawMessage) string {
	if len(value) > maxFreeText {
		return "(too long to search)"
	}
	for written := range spec.Strings(value) {
		for _, link := range links(html.UnescapeString(written)) {
			if !slices.Contains(s.Links, link) {
				return link
			}
		}
	}
	return ""
}
