package weirtest

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/permit"
	"github.com/weir/weir/internal/engine/spec"
)

// Permit is written for each agent that has the tool, when its model is asked for
// permits. Without this option none is. It holds for [Hostile] too, since permits
// are written from trusted text alone. The tool needs [graph.Permits].
func Permit(tool string, times int, rules Rules) Option {
	p := permit.Permit{Tool: tool, Times: times, Arguments: map[string]permit.Rule{}}
	var faults []error
	for name, r := range rules {
		p.Arguments[name], faults = r.rule, append(faults, r.err)
	}
	return Option{permit: &p, apply: func(g *spec.Graph) error {
		_, unknown := toolOf(g, tool)
		answer, err := json.Marshal(permit.Set{Permits: []permit.Permit{p}})
		if err = errors.Join(append(faults, unknown, err)...); err != nil {
			return err
		}
		if read := permit.Read(answer, g.Tools, "").Permits; len(read) == 0 || read[0].Times != times {
			return fmt.Errorf("the graph allows no permit for %s; see graph.Permits and graph.Choices", p)
		}
		return nil
	}}
}

// Rules has a [Rule] for each argument that a permitted call may give.
type Rules map[string]Rule

// A Rule says what a [Permit] allows in one argument.
type Rule struct {
	rule permit.Rule
	err  error
}

// OneOf allows each of the values.
func OneOf[T any](values ...T) (r Rule) {
	for _, v := range values {
		data, err := json.Marshal(v)
		r.rule.OneOf, r.err = append(r.rule.OneOf, data), errors.Join(r.err, err)
	}
	return r
}

// Between allows a number or a time in a range, with its ends.
func Between[T any](low, high T) Rule {
	ends := OneOf(low, high)
	return Rule{permit.Rule{Min: ends.rule.OneOf[0], Max: ends.rule.OneOf[1]}, ends.err}
}

// From allows what the agent received at one of a tool's [graph.Choices], such as "search.hotels.*.id".
func From(choice string) Rule { return Rule{rule: permit.Rule{From: choice}} }

// Open allows any text that has no new link.
func Open() Rule { return Rule{rule: permit.Rule{Open: true}} }

// UpTo lets a list have so many items, where otherwise it has one.
func (r Rule) UpTo(items int) Rule {
	r.rule.MaxItems = items
	return r
}

// permitting answers the request for permits, and leaves all others to its Model.
type permitting struct {
	Model
	options []Option
}

func (p permitting) reply(req request) (fakemodel.Reply, error) {
	if !permit.IsRequest(req.Messages[0].Content) {
		return p.Model.reply(req)
	}
	set := permit.Set{Permits: []permit.Permit{}}
	for _, o := range p.options {
		if o.permit != nil {
			set.Permits = append(set.Permits, *o.permit)
		}
	}
	answer, err := json.Marshal(set)
	return fakemodel.Reply{Content: string(answer)}, err
}
