package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// Advice is a declaration with which the gate would stop fewer calls of a tool, and its price.
type Advice struct {
	// Declare starts with the declaration's name in YAML.
	Declare string `json:"declare"`
	GivesUp string `json:"gives_up"`
}

// advise returns the declarations that bear on a tool's violations, those that give up least first.
func (g *gate) advise(t *spec.Tool, violations []security.Violation) (all []Advice) {
	if g.question { // Only the caller's clearance stops a question.
		return nil
	}
	has := func(kind security.Kind) bool {
		return slices.ContainsFunc(violations, func(v security.Violation) bool { return v.Kind == kind })
	}
	if has(security.UntrustedContext) || has(security.UntrustedArgument) {
		all = g.adviseOnIntegrity(t, violations)
	}
	level := g.all().label()
	switch {
	case g.addressed:
	case has(security.NotAReader):
		all = append(all, Advice{"audience", "data goes unasked, also above the cap, to those whom its source names as readers"})
	case has(security.AboveCap):
		all = append(all, Advice{"readers and audience", "data goes unasked, also above the cap, to those whom its source names as readers"})
	}
	if has(security.AboveCap) {
		all = append(all, Advice{
			"max_allowed_confidentiality: " + level.Confidentiality().String(),
			fmt.Sprintf("whoever is behind %s can be sent %s data unasked", t.Name, level.Confidentiality()),
		})
	}
	if has(security.NotAReader) {
		all = append(all, Advice{"any_readers: true", "one person's data can reach whoever is behind " + t.Name + ", up to its cap"})
	}
	return all
}

func (g *gate) adviseOnIntegrity(t *spec.Tool, violations []security.Violation) (all []Advice) {
	var bound, written []string
	for _, arg := range g.args {
		switch {
		case !slices.Contains(violations, security.Violation{Kind: security.UntrustedArgument, Argument: arg.name}):
		case arg.name == spec.EarlierCalls:
			all = append(all, Advice{"max_calls in place of check_reads_calls", "the check no longer sees what earlier calls held, and only their number is bounded"})
		case arg.bound:
			bound = append(bound, arg.name)
		default:
			written = append(written, arg.name)
		}
	}
	if bound != nil {
		all = append(all, Advice{"a trusted source for " + strings.Join(bound, " and "), "nothing; no check or permit waives an untrusted value that the graph supplies"})
	}
	steered := g.steered(notCaller)
	if g.node.Agent != nil && !steered {
		if !g.hiding {
			all = append(all, Advice{"auto_hide_untrusted: true", "the model passes untrusted text on unread, and must inspect it to act on it"})
		}
		if t.Permits == nil {
			all = append(all, Advice{"permits: true", "a stranger's text can decide whether a call that the request asked for is made, and choose within its permit"})
		}
	}
	if !g.checked {
		all = append(all, Advice{"check", "a stranger's text can make any call that the check allows"})
	}
	if written != nil && !steered {
		all = append(all, Advice{
			"untrusted_arguments: some of " + strings.ReplaceAll(strings.Join(written, ", "), AnyArgument, "its arguments"),
			"a stranger can write those, in a call that trusted text decided on",
		})
	}
	if t.Permits == nil {
		all = append(all, Advice{"accepts_untrusted: true", "a stranger's text can make any call at all, so it is for a tool with no effect"})
	}
	return all
}

// underPermit lists what untrusted data can choose in the calls of t that a permit lets n make.
func (f *flow) underPermit(n *node, t *spec.Tool) []string {
	per := ""
	if n.hosts != nil {
		per = ", and each call of " + n.Name + " has its own permits"
	} else if n.Each != nil || f.rounds(n) > 1 {
		per = ", and each item or round has its own permits"
	}
	choices := []string{
		fmt.Sprintf("whether and when a permitted call is made (each permit is good for up to %d%s)", t.Permits.Times, per),
		"which of a permit's constants an argument has, or which number or time in its range",
	}
	if len(t.Permits.Open) > 0 {
		choices = append(choices, "all the text of "+strings.Join(t.Permits.Open, ", ")+", but for new links")
	}
	for _, name := range n.Agent.Tools {
		source := f.graph.Tools[name]
		for _, path := range source.Choices {
			choice := "which of " + append(security.Path{name}, path...).String() + " an argument has"
			if slices.ContainsFunc(union(result(n, source), f.answer(source)).get(path), isUntrusted) {
				choice += ", and what is on that list, if the call is public or goes to its readers"
			}
			choices = append(choices, choice)
		}
	}
	return choices
}
