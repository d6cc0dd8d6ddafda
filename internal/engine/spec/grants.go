package spec

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/security"
)

// Permitting is what a tool allows a permit to say.
type Permitting struct {
	// Times is the most calls that one permit can allow. Build makes zero 1.
	Times int `json:"times"`
	// Open names the arguments that may hold free text.
	Open []string `json:"open_arguments,omitempty"`
}

// A ReaderRule says who may read the parts of a value at Path.
type ReaderRule struct {
	Path security.Path `json:"path"`
	// Names lead to the readers' names: from the part itself or, if they start
	// with "input", from the run's input. Each ends at a name or a list of names.
	Names []security.Path `json:"names"`
}

// FromInput returns the rest of a path of [ReaderRule.Names] that starts at the run's input.
func FromInput(names security.Path) (security.Path, bool) {
	if len(names) > 0 && names[0] == InputRoot {
		return names[1:], true
	}
	return names, false
}

// EarlierCalls stands, where an argument is named, for the earlier calls that a check reads.
const EarlierCalls = "(earlier calls)"

// OwnerFact begins the name of each fact that chooses whose MCP server takes a
// call. A tool's code is given such a fact only if it is trusted.
const OwnerFact = "mcp-owner-"

// NamesReaders reports whether the graph declares any readers or audience.
func (g *Graph) NamesReaders() bool {
	for _, t := range g.Tools {
		if len(t.Readers)+len(t.Audience) > 0 {
			return true
		}
	}
	return len(g.Input.Readers) > 0
}

// grants validates what a tool declares about permits, approvers, readers and facts.
func (s site) grants(t *Tool) {
	for _, name := range slices.Sorted(maps.Keys(t.Facts)) {
		s.checkName(name)
		s.require(!slices.Contains(t.Input.Fields(), name), "%q is both an argument and a fact; bind the argument, or rename the fact", name)
	}
	for _, name := range t.Audience {
		if _, isFact := t.Facts[name]; !isFact {
			s.argument(t, name)
		}
	}
	if p := t.Permits; p != nil {
		p.Times = cmp.Or(p.Times, 1)
		s.require(p.Times > 0, "a permit must be good for at least one call")
		s.require(!t.Policy.AcceptsUntrusted, "it accepts untrusted calls, so it needs no permits")
		for _, name := range p.Open {
			s.argument(t, name)
			s.require(!slices.Contains(t.Audience, name), "%q says who receives the call, so it cannot be open", name)
		}
	}
	for _, path := range t.Choices {
		s.check(t.Output.CheckPath(path))
	}
	s.check(t.Approvers.Check())
	s.require(t.MaxCalls >= 0, "its limit of calls cannot be negative")
	s.require(!t.ReadsCalls || t.Check != nil, "it lets its check read earlier calls, but has no check")
	s.readers(t.Readers, t.Output, t.Source)
}

// readers validates the rules of a source, whose values as a whole have the given label.
func (s site) readers(rules []ReaderRule, schema *Schema, whole security.Label) {
	named := slices.ContainsFunc(rules, func(r ReaderRule) bool { return len(r.Path) == 0 })
	for _, rule := range rules {
		s.check(schema.CheckPath(rule.Path))
		s.require(named || whole.Confidentiality() == security.Public,
			"it names readers for %s, inside a value that is %s and names none, so nobody could read it; name readers for the whole too, or make the whole public",
			rule.Path, whole.Confidentiality())
		for _, names := range rule.Names {
			if path, ok := FromInput(names); ok {
				s.check(s.b.Input.Schema.CheckPath(path))
			} else {
				s.check(schema.CheckPath(slices.Concat(rule.Path, path)))
			}
		}
	}
}
