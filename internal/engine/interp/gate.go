package interp

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// arguments returns the arguments that hold a variable or an input above
// trusted/public, in a fixed order.
func (c *call) arguments() []security.Argument {
	if c.Prepared == nil {
		return nil
	}
	var args []security.Argument
	for _, name := range slices.Sorted(maps.Keys(c.Prepared.Taints)) {
		args = append(args, security.Argument{Name: name, Label: c.Prepared.Taints[name].Label(), Bound: slices.Contains(c.Prepared.Bound, name)})
	}
	return args
}

// gateCall returns all that the gate is told of a call, but for a permit.
func (c *call) gateCall() security.Call {
	return security.Call{Context: c.Context.Label(), Arguments: c.arguments(), Check: c.Prepared.Check, Audience: c.Prepared.Audience}
}

// decision is the gate's, except that a call which could repeat an effect of a fork's original never runs unasked.
func (c *call) decision() security.Decision {
	d := security.Judge(c.Prepared.Policy, c.gateCall())
	if c.Prepared.Repeats && d.Outcome != security.Blocked {
		d.Outcome, d.Violations = security.Ask, append(d.Violations, security.Violation{Kind: wire.RepeatedEffect})
	}
	return d
}

// judge puts a prepared call to the gate. Nothing else clears a call to run.
func (m *Machine) judge(c *call) {
	if !m.checkTally(c) {
		return
	}
	d := c.decision()
	approved := d.Outcome == security.Ask && c.Consent.covers(d, c.Prepared.Ask)
	if (d.Outcome == security.Ask || d.Outcome == security.Blocked) && !approved && m.usePermit(c) {
		return
	}
	switch d.Outcome {
	case security.Allowed:
		m.clear(c, wire.Allowed)
	case security.Waived:
		m.clear(c, wire.Waived)
	case security.Unenforced:
		m.clear(c, wire.DryRun)
	case security.Ask:
		if !m.hold(c, d, approved) {
			c.Cleared = true
			m.count(c)
		}
	default:
		m.auditCall(c, wire.Blocked, wire.Decider{})
		f := &wire.Failure{Kind: wire.Refused, ByPolicy: m.labelsOutcomes() && c.Prepared.Check == security.NoCheck, Message: c.Tool + " was blocked by policy: " + kinds(d.Violations)}
		if c.Prepared.Check == security.CheckDeny {
			f.Message, f.Detail = c.Tool+" was denied by its check", c.Prepared.Reason
		}
		m.fail(c, f)
	}
}

func (m *Machine) clear(c *call, ruling wire.Ruling) {
	m.auditCall(c, ruling, wire.Decider{})
	c.Cleared = true
	m.count(c)
}

func (m *Machine) auditCall(c *call, ruling wire.Ruling, who wire.Decider) {
	c.Record = m.audit(c.auditRecord(ruling, who))
}

func (c *call) auditRecord(ruling wire.Ruling, who wire.Decider) wire.Audit {
	p := c.Prepared
	record := wire.Audit{
		Node: c.job.node.spec.Name, Tool: c.Tool, Call: c.ID, Policy: p.Version,
		Context: c.Context.Label(), Label: c.label().Label(),
		Violations: c.decision().Violations, Check: p.Check, Outcome: ruling, Decider: who,
		Arguments: map[string]wire.Handle{},
	}
	if ruling == wire.Permitted {
		record.Permit = c.Permit
	}
	if c.reused() && !p.Reuse.Judged {
		record.Outcome, record.Violations = wire.Reused, nil
	}
	for _, name := range p.Audited {
		if arg, ok := p.Args[name]; ok {
			record.Arguments[name] = arg
		}
	}
	return record
}

// kinds lists violations briefly: "untrusted_context, confidentiality (body)".
func kinds(violations []security.Violation) string {
	names := make([]string, len(violations))
	for i, v := range violations {
		if names[i] = string(v.Kind); v.Argument != "" {
			names[i] += " (" + v.Argument + ")"
		}
	}
	return strings.Join(names, ", ")
}

// explain says in plain words what is wrong, and which way the data took.
func (c *call) explain(v security.Violation) wire.Explained {
	if v.Kind == wire.RepeatedEffect {
		return wire.Explained{Violation: v, Explanation: "this run is a fork of one that may have called " + c.Tool + " already, so its effect could happen twice"}
	}
	t, subject := c.Context, "the decision to call "+c.Tool
	if v.Argument != "" {
		t, subject = c.Prepared.Taints[v.Argument], "the argument "+v.Argument
		if arg, isArgument := c.Prepared.Args[v.Argument]; v.Argument == spec.EarlierCalls {
			subject = "an earlier call, which its check reads,"
		} else if !isArgument {
			subject = "the fact " + v.Argument
		} else if arg.Ref == "" && arg.Value.IsNull() {
			subject = "the absence of " + subject
		}
	}
	e := wire.Explained{Violation: v, Path: t.WhyUntrusted(), Explanation: subject + " depends on untrusted data"}
	if v.Kind == security.AboveCap {
		e.Path = t.WhyConfidential()
		e.Explanation = fmt.Sprintf("%s depends on %s data, and %s may receive only %s", subject, t.Label().Confidentiality(), c.Tool, c.Prepared.Policy.Cap)
	}
	if v.Kind == security.NotAReader {
		e.Path = t.WhyConfidential()
		e.Explanation = subject + " depends on data that only certain people may read, and " + c.Tool + " may go to somebody else"
	}
	e.Explanation += wire.Origin(e.Path)
	return e
}
