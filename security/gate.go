package security

import "slices"

// Mode says what happens to a call with a violation.
type Mode uint8

// The modes. The zero Mode is Approve.
const (
	Approve Mode = iota // The call waits for a person.
	Block               // The call is refused.
	DryRun              // The call runs, and the violation is recorded.
)

var modes = levels[Mode]{"on_violation", []string{"approve", "block", "dry_run"}}

// String returns the mode's name.
func (m Mode) String() string { return modes.name(m) }

// MarshalText returns the mode's name.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText accepts a mode's name and nothing else.
func (m *Mode) UnmarshalText(text []byte) error { return modes.parse(text, m) }

// A Policy is what a sink declares. The zero Policy accepts only trusted,
// public calls, and asks about any other.
type Policy struct {
	// AcceptsUntrusted lets untrusted data decide the call and all its arguments.
	AcceptsUntrusted bool `json:"accepts_untrusted,omitempty"`
	// UntrustedArguments may hold untrusted data in a call that a trusted context decided.
	UntrustedArguments []string `json:"untrusted_arguments,omitempty"`
	// Cap is the most confidential data that the sink may receive.
	Cap Confidentiality `json:"max_allowed_confidentiality,omitempty"`
	// AnyReaders exempts the sink from the rule that only its readers receive data that names some.
	AnyReaders bool `json:"any_readers,omitempty"`
	// CheckWaivesCap lets the sink's check allow a call above Cap.
	CheckWaivesCap bool `json:"check_waives_confidentiality,omitempty"`
	OnViolation    Mode `json:"on_violation,omitempty"`
}

// Verdict is the answer of a sink's own check.
type Verdict string

// The verdicts. Any other denies.
const (
	NoCheck    Verdict = ""
	CheckAllow Verdict = "allow"
	CheckAsk   Verdict = "ask"
	CheckDeny  Verdict = "deny"
	// CheckAbstain leaves the call to its labels and permits, as if there were no check.
	CheckAbstain Verdict = "no_opinion"
)

// A Call is all that the gate knows of an attempt to reach a sink.
type Call struct {
	// Context is the label of whatever decided to make the call.
	Context   Label
	Arguments []Argument
	Check     Verdict
	// Audience is who will receive the call, if the sink says.
	Audience Readers
	// Permit says that the call fits a permit which has a use left.
	Permit bool
}

// An Argument is labelled with the variables and node inputs that it holds.
type Argument struct {
	Name  string
	Label Label
	// Bound says that the graph supplies it, not the model.
	Bound bool
}

// Kind names the rule that a call breaks.
type Kind string

// The kinds of violation.
const (
	UntrustedContext  Kind = "untrusted_context"
	UntrustedArgument Kind = "untrusted_argument"
	AboveCap          Kind = "confidentiality"
	NotAReader        Kind = "readers"
)

// A Violation is one broken rule.
type Violation struct {
	Kind Kind `json:"kind"`
	// Argument is the argument at fault, or empty when the context is.
	Argument string `json:"argument,omitempty"`
}

// Outcome is what the gate says of a call.
type Outcome uint8

// The outcomes. The zero Outcome blocks.
const (
	Blocked    Outcome = iota
	Ask                // Runs only if a person approves.
	Allowed            // Has no violation.
	Waived             // Has only violations that its check waived.
	Unenforced         // Has violations, and runs because this is a dry run.
	Permitted          // Has only violations that a permit waived.
)

// A Decision is an outcome and all its reasons.
type Decision struct {
	Outcome    Outcome
	Violations []Violation
}

// Judge is the gate: it decides whether a call may reach a sink.
func Judge(p Policy, c Call) Decision {
	var found []Violation
	var bound bool // A check or a permit measures the call against its bound arguments, so those must be trusted.
	if !p.AcceptsUntrusted {
		if c.Context.integrity != Trusted {
			found = append(found, Violation{Kind: UntrustedContext})
		}
		for _, arg := range c.Arguments {
			if arg.Label.integrity != Trusted && !slices.Contains(p.UntrustedArguments, arg.Name) {
				found = append(found, Violation{UntrustedArgument, arg.Name})
				bound = bound || arg.Bound
			}
		}
	}
	s := secrecyOf(c)
	mayRead := s.named && !s.foreign
	aboveCap, notAReader := s.highest > p.Cap && !mayRead, s.named && !mayRead && !p.AnyReaders
	if aboveCap {
		found = append(found, Violation{AboveCap, s.highestIn})
	}
	if notAReader {
		found = append(found, Violation{NotAReader, s.foreignIn})
	}
	checkWaives := !bound && !notAReader && (!aboveCap || p.CheckWaivesCap)
	permitWaives := c.Permit && !bound && !notAReader && !aboveCap
	return Decision{outcome(p.OnViolation, c.Check, len(found) == 0, checkWaives, permitWaives), found}
}

// secrecy sums up how confidential a call is. An empty name stands for its context.
type secrecy struct {
	highest   Confidentiality
	highestIn string
	// named says that some part names its readers, and foreign that the audience may not read some part.
	named, foreign bool
	foreignIn      string
}

func secrecyOf(c Call) (s secrecy) {
	s.add("", c.Context, c.Audience)
	for _, arg := range c.Arguments {
		s.add(arg.Name, arg.Label, c.Audience)
	}
	return s
}

func (s *secrecy) add(name string, l Label, audience Readers) {
	if l.confidentiality > s.highest {
		s.highest, s.highestIn = l.confidentiality, name
	}
	s.named = s.named || l.readers.Named()
	if !s.foreign && l.confidentiality != Public && !l.ReadableBy(audience) {
		s.foreign, s.foreignIn = true, name
	}
}

func outcome(mode Mode, check Verdict, clean, checkWaives, permitWaives bool) Outcome {
	switch check {
	case NoCheck, CheckAllow, CheckAbstain:
	case CheckAsk:
		// A check that may waive a violation may also put it to a person.
		// It cannot reopen one that blocks whatever it says.
		if checkWaives || mode == Approve || mode == DryRun {
			return Ask
		}
		return Blocked
	default:
		return Blocked
	}
	switch {
	case clean:
		return Allowed
	case check == CheckAllow && checkWaives:
		return Waived
	case permitWaives:
		return Permitted
	case mode == Approve:
		return Ask
	case mode == DryRun:
		return Unenforced
	}
	return Blocked
}

// Clearance is the policy of a sink that only reads, such as a model or whoever
// fetches a result: it accepts anything up to limit, and blocks the rest.
func Clearance(limit Confidentiality) Policy {
	return Policy{AcceptsUntrusted: true, AnyReaders: true, Cap: limit, OnViolation: Block}
}

// Cleared reports whether a reader with the given clearance may receive data labelled l.
func Cleared(clearance Confidentiality, l Label) bool {
	return Judge(Clearance(clearance), Call{Context: l}).Outcome == Allowed
}

// Withhold returns v with null in place of each part above the clearance.
// Those parts keep their labels, so the receiver can tell what is missing.
func Withhold(v Value, clearance Confidentiality) Value {
	if !Cleared(clearance, v.own.label) {
		return Value{own: v.own}
	}
	return v.rebuild(func(_ string, part Value) Value { return Withhold(part, clearance) })
}
