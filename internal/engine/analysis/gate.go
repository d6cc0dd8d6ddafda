package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/security"
)

// A gate holds the policy of one sink, and the facts of all the data that can reach it.
type gate struct {
	node    *node
	tool    string
	kind    SinkKind
	policy  security.Policy
	checked bool
	context facts
	args    []argument
	// offered is the data that a model could be shown, if its cap allows.
	offered facts
	hiding  bool
	// permitting says that an agent calls a tool that takes permits, and addressed that the tool names its audience.
	permitting, addressed bool
	// question says that an HTTP caller's clearance caps the sink, and lowered that the prediction covers such callers.
	question, lowered bool
}

// strictest returns the policy that stops the most calls.
func (g *gate) strictest() security.Policy {
	p := g.policy
	if g.lowered {
		p.Cap = security.Public
	}
	return p
}

// all returns the facts of all that can reach the sink.
func (g *gate) all() facts {
	all := union(g.context, g.offered)
	for _, arg := range g.args {
		all = union(all, arg.holds)
	}
	return all
}

func (g *gate) sink() Sink {
	s := Sink{Node: g.node.Name, Tool: g.tool, Kind: g.kind, Cap: g.policy.Cap, Checked: g.checked, Prediction: g.predict(notCaller), Paths: []Path{}}
	all, seen := g.all(), map[Source]bool{}
	for _, first := range all {
		if seen[first.source] {
			continue
		}
		seen[first.source] = true
		same := func(f fact) bool { return f.source == first.source }
		p := Path{Source: first.source, Label: all.where(same).label(), Via: first.via.nodes(), Prediction: g.predict(same)}
		if notCaller(first) {
			p.Why = g.why(p, same)
			s.Paths = append(s.Paths, p)
		} else if len(p.Violations) > 0 || g.question && all.label().Confidentiality() > security.Public {
			overHTTP := *g
			overHTTP.lowered = g.question
			s.OverHTTP = new(overHTTP.predict(func(fact) bool { return true }))
		}
	}
	return s
}

// call returns a call that is labelled with all the chosen facts at once.
func (g *gate) call(chosen func(fact) bool) security.Call {
	c := security.Call{Context: g.context.where(chosen).label()}
	for _, arg := range g.args {
		c.Arguments = append(c.Arguments, security.Argument{Name: arg.name, Label: arg.holds.where(chosen).label(), Bound: arg.bound})
	}
	if g.checked {
		c.Check = security.CheckAllow
	}
	return c
}

// mayPermit reports whether a permit can cover a call. An agent whose control is untrusted gets none.
func (g *gate) mayPermit(chosen func(fact) bool) bool { return g.permitting && !g.steered(chosen) }

// steered reports whether, of the chosen facts, an untrusted one decides in every run that the node runs.
func (g *gate) steered(chosen func(fact) bool) bool {
	return slices.ContainsFunc(g.node.control, func(f fact) bool { return f.sure && chosen(f) && isUntrusted(f) })
}

// violations returns all that a call can have. Judge names only one confidential part, so each is judged apart.
func (g *gate) violations(call security.Call) (all []security.Violation) {
	whole := call.Context
	for _, arg := range call.Arguments {
		whole = whole.Join(arg.Label)
	}
	// Beside data that names its readers, nobody may read what is not public and names none.
	beside := func(l security.Label) security.Label {
		if l.Confidentiality() == security.Public {
			return l
		}
		return l.WithReaders(whole.Readers())
	}
	all = security.Judge(g.strictest(), security.Call{Context: beside(call.Context)}).Violations
	for _, arg := range call.Arguments {
		arg.Label = beside(arg.Label)
		all = append(all, security.Judge(g.strictest(), security.Call{Arguments: []security.Argument{arg}}).Violations...)
	}
	return all
}

// best returns the call that is most likely to run: it has only the labels that
// it must, its check allows it, it fits a permit, and its audience are readers.
func (g *gate) best(chosen func(fact) bool) security.Call {
	readable := g.addressed && g.all().label().Readers().Named()
	c := g.call(func(f fact) bool { return f.sure && chosen(f) && (!readable || isUntrusted(f)) })
	c.Permit = g.mayPermit(chosen)
	return c
}

// predict asks the gate about the best call that the chosen facts allow, and the worst.
func (g *gate) predict(chosen func(fact) bool) (p Prediction) {
	call := g.call(chosen)
	call.Check = security.CheckAbstain
	p.Violations = g.violations(call)
	switch best, worst := security.Judge(g.policy, g.best(chosen)).Outcome, security.Judge(g.strictest(), call).Outcome; {
	case best == security.Blocked:
		p.Outcome = Blocked
	case best == security.Ask:
		p.Outcome = AlwaysAsks
	case worst == security.Blocked:
		p.Outcome = MayBlock
	case worst == security.Ask || g.checked:
		p.Outcome = MayAsk
	case worst == security.Unenforced:
		p.Outcome = DryRun
	default:
		p.Outcome = Runs
	}
	return p
}

// why puts a path's prediction into words.
func (g *gate) why(p Path, chosen func(fact) bool) string {
	if len(p.Violations) == 0 {
		return g.whyNot(p)
	}
	var decides bool
	var filled []string
	for _, v := range p.Violations {
		switch {
		case v.Argument == "":
			decides = true
		case v.Argument == AnyArgument:
			filled = append(filled, "any argument")
		case !slices.Contains(filled, v.Argument):
			filled = append(filled, v.Argument)
		}
	}
	var ways []string
	switch {
	case !decides:
	case len(g.node.control.where(chosen)) > 0:
		ways = append(ways, "decides whether "+g.node.Name+" runs")
	case g.hiding && p.Label.Integrity() == security.Untrusted:
		ways = append(ways, "decides the call if the model inspects it")
	default:
		ways = append(ways, "decides the call once the model has read it")
	}
	if len(filled) > 0 {
		ways = append(ways, "can be in "+strings.Join(slices.Compact(filled), ", "))
	}
	why := "it " + strings.Join(ways, ", and ")
	if !security.Cleared(g.policy.Cap, p.Label) {
		why += "; the cap is " + g.policy.Cap.String()
	} else if !security.Cleared(g.strictest().Cap, p.Label) {
		why += "; the cap is an HTTP caller's clearance"
	}
	if p.Label.Readers().Named() && g.addressed {
		why += "; it may go to its own readers"
	} else if p.Label.Readers().Named() && !g.policy.AnyReaders {
		why += "; it names its readers, and " + g.tool + " names no audience"
	}
	call := g.call(chosen)
	if security.Judge(g.policy, call).Outcome == security.Waived {
		why += "; the check can allow that"
	}
	if call.Check, call.Permit = security.NoCheck, g.mayPermit(chosen); security.Judge(g.policy, call).Outcome == security.Permitted {
		why += "; a permit can allow that"
	}
	return why
}

func (g *gate) whyNot(p Path) string {
	switch {
	case !security.Cleared(g.policy.Cap, p.Label):
		return fmt.Sprintf("it stays hidden, since the cap is %s", g.policy.Cap)
	case p.Label.Integrity() == security.Trusted || g.kind == ToModel:
		return "within the cap"
	case g.policy.AcceptsUntrusted:
		return g.tool + " accepts untrusted data"
	}
	return "it reaches only arguments that may be untrusted"
}
