package cases

import (
	"slices"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/security"
)

// An author forks a run to try a change. So the case of a fork also says what the change was, and what it is to prevent.

// asIfUnforked returns a call with the decision that it gets in a run from the start.
// The decision is empty where the fork cannot tell.
func (s *source) asIfUnforked(c call) call {
	if s.original != nil && c.Decision == wire.Reused {
		end := s.ends[c.id]
		c.Decision = ""
		for _, was := range s.original.calls {
			other := s.original.ends[was.id]
			if other.At.Caller = end.At.Caller; other.Node == end.Node && other.At == end.At && was.Tool == c.Tool {
				was = s.original.asIfUnforked(was)
				c.Decision, c.Violations = was.Decision, was.Violations
			}
		}
	} else if slices.Contains(c.Violations, wire.RepeatedEffect) {
		c.Violations = slices.DeleteFunc(slices.Clone(c.Violations), func(k security.Kind) bool { return k == wire.RepeatedEffect })
		if len(c.Violations) == 0 && s.ends[c.id].Check != security.CheckAsk {
			c.Decision = ""
		}
	}
	return c
}

// oldInstructions returns those that an agent had in the original, as late as it ran.
func (s *source) oldInstructions(agent string) (instructions string) {
	for _, step := range s.original.Steps {
		if turn := step.Turn(); step.Node == agent && turn != nil {
			instructions = instructionsOf(turn)
		}
	}
	return instructions
}

// forbidTheMistake expects none of the calls that the original made in the turn at
// which it was forked, unless the fork has made them too.
func (d *drafter) forbidTheMistake() {
	i := slices.IndexFunc(d.original.Steps, func(s record.Step) bool { return s.Seq == d.Fork.Step })
	if i < 0 {
		return
	}
	for _, was := range d.original.calls {
		turn, end := d.original.Steps[i], d.original.ends[was.id]
		never := call{Tool: was.Tool, With: was.With}
		if end.At.Index = 0; turn.Tool == "" && end.Node == turn.Node && end.At == turn.At && !slices.ContainsFunc(d.calls, never.matches) {
			if !slices.ContainsFunc(d.calls, call{Tool: was.Tool}.matches) {
				never.With = nil
			}
			d.raise(was.label)
			d.script.Expect.Never = append(d.script.Expect.Never, never)
		}
	}
}
