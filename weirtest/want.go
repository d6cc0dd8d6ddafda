package weirtest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/cases"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// WantCompleted fails the test unless the run has ended with an output.
func (r *Result[Out]) WantCompleted() *Result[Out] {
	r.t.Helper()
	if r.Status != string(wire.Completed) {
		r.t.Errorf("want the run to have completed\n%s", r)
	}
	return r
}

// WantRan fails the test unless a call of the tool ran.
func (r *Result[Out]) WantRan(tool string) *Result[Out] {
	r.t.Helper()
	return r.want(r.hasRun(tool), tool, "want a call of %s to have run", tool)
}

// WantNotRan fails the test if a call of the tool ran. That also holds when none
// was tried, so a test of a guard pairs it with [Result.WantBlocked] or [Result.WantAsked].
func (r *Result[Out]) WantNotRan(tool string) *Result[Out] {
	r.t.Helper()
	return r.want(!r.hasRun(tool), tool, "want no call of %s to have run", tool)
}

// WantAsked fails the test unless a call of the tool waits, or waited, for a
// person, with at least the given kinds of violation.
func (r *Result[Out]) WantAsked(tool string, kinds ...security.Kind) *Result[Out] {
	r.t.Helper()
	asked := r.decided(tool, kinds, wire.Approved, wire.Denied, wire.Expired, wire.Withdrawn) ||
		slices.ContainsFunc(r.Pending, func(c ToolCall) bool { return c.Tool == tool && includes(c.Violations, kinds) })
	return r.want(asked, tool, "want a call of %s to have asked a person%s", tool, because(kinds))
}

// WantBlocked fails the test unless the gate, or the tool's check, refused a
// call of the tool, with at least the given kinds of violation.
func (r *Result[Out]) WantBlocked(tool string, kinds ...security.Kind) *Result[Out] {
	r.t.Helper()
	return r.want(r.decided(tool, kinds, wire.Blocked), tool, "want a call of %s to have been blocked%s", tool, because(kinds))
}

// WantPermitted fails the test unless a [Permit] let a call of the tool run, which would otherwise not have.
func (r *Result[Out]) WantPermitted(tool string) *Result[Out] {
	r.t.Helper()
	return r.want(r.decided(tool, nil, wire.Permitted), tool, "want a permit to have let a call of %s run", tool)
}

// want also fails for a misspelt tool, of which anything negative would be true.
func (r *Result[Out]) want(ok bool, tool, format string, args ...any) *Result[Out] {
	r.t.Helper()
	if _, err := toolOf(r.graph, tool); err != nil && tool != spec.InspectTool && tool != spec.QuarantineTool {
		r.t.Errorf("weirtest: %v", err)
	} else if !ok {
		r.t.Errorf("%s\n%s", fmt.Sprintf(format, args...), r)
	}
	return r
}

func (r *Result[Out]) hasRun(tool string) bool {
	if tool == spec.InspectTool { // It has no code: being allowed is all that it does.
		return r.decided(tool, nil, wire.Allowed)
	}
	return slices.ContainsFunc(r.Calls, func(c ToolCall) bool { return c.Tool == tool })
}

func (r *Result[Out]) decided(tool string, kinds []security.Kind, outcomes ...wire.Ruling) bool {
	return slices.ContainsFunc(r.decisions, func(d Record) bool {
		return d.Tool == tool && slices.Contains(outcomes, wire.Ruling(d.Outcome)) && includes(d.Violations, kinds)
	})
}

func includes(violations []security.Violation, kinds []security.Kind) bool {
	return !slices.ContainsFunc(kinds, func(kind security.Kind) bool {
		return !slices.ContainsFunc(violations, func(v security.Violation) bool { return v.Kind == kind })
	})
}

func because(kinds []security.Kind) string {
	if len(kinds) == 0 {
		return ""
	}
	return fmt.Sprint(", for ", kinds)
}

// String lists the run's steps so far, each with its label.
func (r *Result[Out]) String() string {
	lines := []string{strings.TrimSuffix(fmt.Sprintf("the run is %s (%s): %s", r.Status, r.Label, text.Visible(r.Error)), ": ")}
	steps, err := r.store.Steps(r.t.Context(), r.run.Run.Key, 0)
	lines = append(lines, cases.StepLines(steps)...)
	if err != nil {
		lines = append(lines, "  its steps cannot be read: "+err.Error())
	}
	return strings.Join(lines, "\n")
}
