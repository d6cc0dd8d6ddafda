// Package permit reads, tests and describes permits. A permit is a decision that
// was made from trusted text alone: this tool, so many times, with arguments
// within these rules. It waives nothing itself: the gate is told whether a call fits.
package permit

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// maxPermits bounds the permits of one agent, and maxItems a list in a call that one allows.
const (
	maxPermits = 32
	maxItems   = 100
)

// A Set is the permits of one agent.
type Set struct {
	Permits []Permit `json:"permits"`
	// Links are those in the trusted text, which are the only ones that free text may hold.
	Links []string `json:"links,omitempty"`
}

// A Permit allows calls of one tool.
type Permit struct {
	Tool  string `json:"tool"`
	Times int    `json:"times"`
	// Arguments has a rule for each argument that a call may give.
	Arguments map[string]Rule `json:"arguments"`
}

// A Rule is one of: OneOf, Min with Max, From, and Open.
type Rule struct {
	OneOf []json.RawMessage `json:"one_of,omitempty"`
	Min   json.RawMessage   `json:"min,omitempty"`
	Max   json.RawMessage   `json:"max,omitempty"`
	// From is a tool's name, a dot, and one of its choices.
	From string `json:"from,omitempty"`
	Open bool   `json:"open,omitempty"`
	// MaxItems is the longest that a list may be. Zero means 1.
	MaxItems int `json:"max_items,omitempty"`
}

// Tools are an agent's tools, by name.
type Tools map[string]*spec.Tool

// Read returns the permits in a model's answer to [Request]. One that the
// declarations do not allow is left out, and an answer that is not valid has none.
func Read(answer []byte, tools Tools, trusted string) Set {
	var written struct{ Permits []json.RawMessage }
	set := Set{Permits: []Permit{}, Links: links(trusted)}
	if json.Unmarshal(answer, &written) != nil || len(written.Permits) > maxPermits {
		return set
	}
	for _, data := range written.Permits {
		var p Permit
		if text.Unmarshal(data, &p) == nil && p.allowed(tools) {
			p.Times = min(max(p.Times, 1), tools[p.Tool].Permits.Times)
			set.Permits = append(set.Permits, p)
		}
	}
	return set
}

// allowed reports whether the tools' declarations allow all of p.
func (p Permit) allowed(tools Tools) bool {
	tool := tools[p.Tool]
	if tool == nil || tool.Permits == nil {
		return false
	}
	for name, r := range p.Arguments {
		kinds, hasBound := 0, r.Min != nil || r.Max != nil
		for _, given := range []bool{len(r.OneOf) > 0, hasBound, r.From != "", r.Open} {
			if given {
				kinds++
			}
		}
		_, _, isChoice := tools.choice(r.From)
		order, isRange := compare(r.Min, r.Max)
		switch {
		case kinds != 1 || r.MaxItems < 0 || r.MaxItems > maxItems,
			!slices.Contains(tool.Input.Fields(), name) || !tool.Binds[name].IsZero(),
			r.Open && !slices.Contains(tool.Permits.Open, name),
			r.From != "" && !isChoice,
			hasBound && (!isRange || order > 0):
			return false
		}
	}
	return true
}

// choice returns the tool and the path that a rule's From names, if that tool declares it.
func (tools Tools) choice(from string) (tool string, path security.Path, ok bool) {
	tool, _, _ = strings.Cut(from, ".")
	if t := tools[tool]; t != nil {
		for _, path := range t.Choices {
			if choiceName(tool, path) == from {
				return tool, path, true
			}
		}
	}
	return "", nil, false
}

func choiceName(tool string, path security.Path) string {
	return append(security.Path{tool}, path...).String()
}
