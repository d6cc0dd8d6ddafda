package mcpclient

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

const (
	defaultMaxOwners = 16
	defaultIdle      = 5 * time.Minute
	maxOwnerValue    = 4096
)

// PerOwner has a server started, or a session opened, for each owner of runs.
type PerOwner struct {
	// From selects values in the run's input. Each takes the place of {NAME} in Env and Headers.
	From map[string]spec.Selector
	// ListAs has the values with which the tools are listed. A variable or header that needs one that is not here is then left out.
	ListAs map[string]string
	// Max bounds the servers that run at once, and Idle how long one runs unused. Zero means the default.
	Max  int
	Idle time.Duration
}

var (
	// placeholder also matches a variable that a graph loaded offline has not expanded, so that it is not taken for one.
	placeholder = regexp.MustCompile(`\$?\{([A-Za-z]\w*)\}`)
	adjacent    = regexp.MustCompile(`(^|[^$])\{[A-Za-z]\w*\}([^/]*[^/$])?\{[A-Za-z]\w*\}`)

	// These are all that a value may be. It cannot add a folder to a path, an option to a command or an item to a list.
	inVariable = regexp.MustCompile(`^[A-Za-z0-9_][\w.@+=-]*$`)
	inHeader   = regexp.MustCompile(`^[\w+=-][\w.@+=~/:-]*$`)
)

func namesIn(template string) (names []string) {
	for _, m := range placeholder.FindAllStringSubmatch(template, -1) {
		if m[0][0] != '$' {
			names = append(names, m[1])
		}
	}
	return names
}

// check refuses what would let two owners share what should be one's, as a misspelt name would.
func (o *PerOwner) check(c *Config) error {
	if o == nil {
		return nil
	}
	if len(o.From) == 0 || o.Max < 0 || o.Idle < 0 {
		return errors.New("per_owner needs at least one value under from, and its max and idle cannot be negative")
	}
	known := slices.Sorted(maps.Keys(o.From))
	used := slices.Sorted(maps.Keys(o.ListAs))
	var placed []string
	for _, templates := range []map[string]string{c.Env, c.Headers} {
		for _, key := range slices.Sorted(maps.Keys(templates)) {
			if placed = append(placed, namesIn(templates[key])...); adjacent.MatchString(templates[key]) {
				return fmt.Errorf("%s has two of the owner's values with no / between them, so two owners could give it the same text", key)
			}
		}
	}
	for _, name := range append(used, placed...) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("per_owner has no value %q under from; %s", name, spec.Suggest(name, known))
		}
	}
	for _, name := range known {
		switch {
		case o.From[name].Root != spec.InputRoot:
			return fmt.Errorf("the owner's %s must come from the run's input, as input.%[1]s does", name)
		case !slices.Contains(placed, name):
			return fmt.Errorf("the owner's %s is not used; write {%[1]s} in a value under env or headers", name)
		}
	}
	return nil
}

// Declare has t's calls carry the values that name their owner. o may be nil.
func (o *PerOwner) Declare(t *spec.Tool) {
	if o == nil {
		return
	}
	if t.Facts == nil {
		t.Facts = map[string]spec.Selector{}
	}
	for name, from := range o.From {
		t.Facts[spec.OwnerFact+name] = from
	}
}

// values returns what names the owner of a call. Its errors quote no value.
func (o *PerOwner) values(inv *spec.Invocation) (map[string]string, error) {
	values := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(o.From)) {
		data, trusted := inv.Facts[spec.OwnerFact+name]
		switch v := security.NewValue(data, security.Taint{}); {
		case !trusted:
			return nil, fmt.Errorf("%s chooses whose MCP server is used, and is untrusted", o.From[name])
		case !strings.ContainsRune(`"0123456789`, rune(v.JSON()[0])) || v.String() == "":
			return nil, fmt.Errorf("%s chooses whose MCP server is used, and must be a text or a number", o.From[name])
		default:
			values[name] = v.String()
		}
	}
	return values, nil
}

// forOwner returns c with an owner's values in their places.
func (c *Config) forOwner(values map[string]string) (_ *Config, err error) {
	own := *c
	own.Secrets = map[string]string{}
	maps.Copy(own.Secrets, c.Secrets)
	fill := func(templates map[string]string, allowed *regexp.Regexp, marks string) map[string]string {
		filled := map[string]string{}
		for key, template := range templates {
			if slices.ContainsFunc(namesIn(template), func(name string) bool { return values[name] == "" }) {
				continue
			}
			filled[key] = placeholder.ReplaceAllStringFunc(template, func(match string) string {
				if match[0] == '$' {
					return match
				}
				name := strings.Trim(match, "{}")
				if value := values[name]; len(value) > maxOwnerValue || !allowed.MatchString(value) || strings.Contains(value, "..") || strings.Contains(value, "/./") {
					err = fmt.Errorf("the owner's %s may hold only up to %d ASCII letters, digits and %s, with no .. in it; start it with a letter or a digit", name, maxOwnerValue, marks)
				}
				if strings.Contains(values[name], "/") && len(namesIn(template)) > 1 { // Otherwise a/b with c would equal a with b/c.
					err = fmt.Errorf("the owner's %s cannot hold a /, since that is what separates it from another value in %s", name, key)
				}
				own.Secrets[values[name]] = match
				return values[name]
			})
		}
		return filled
	}
	own.Env, own.Headers = fill(c.Env, inVariable, "_.@+=-"), fill(c.Headers, inHeader, "_.@+=-~/:")
	return &own, err
}
