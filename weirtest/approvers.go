package weirtest

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/cases"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

// StartedBy names who starts the run, for [graph.NotStarter]. By default that is somebody who decides nothing.
func StartedBy(name string) Option {
	return Option{apply: func(*spec.Graph) error { return nil }, starter: name}
}

func starterIn(options []Option) string {
	name := "the starter"
	for _, o := range options {
		name = cmp.Or(o.starter, name)
	}
	return name
}

// ApproveAs has a person with these roles say yes to the oldest pending call of a
// tool. The call stays in Pending if they may not decide it, or if it needs another yes.
func (r *Result[Out]) ApproveAs(tool, name string, roles ...string) *Result[Out] {
	r.t.Helper()
	r.run.Decide(wire.Decision{ID: r.oldest(tool).ID, Approve: new(true), Grant: cases.GrantOf(name, roles)})
	return r.settle()
}

// DenyAs is [Result.ApproveAs] with a no.
func (r *Result[Out]) DenyAs(tool, name string, roles ...string) *Result[Out] {
	r.t.Helper()
	r.run.Decide(wire.Decision{ID: r.oldest(tool).ID, Approve: new(false), Grant: cases.GrantOf(name, roles)})
	return r.settle()
}

// decide has as many people as a call needs decide it, each with the roles that it needs.
func (r *Result[Out]) decide(tool string, approve bool, reason string) *Result[Out] {
	r.t.Helper()
	cases.Decide(r.run, r.oldest(tool), wire.Decision{Approve: &approve, By: r.t.Name(), Reason: reason})
	return r.settle()
}

func (r *Result[Out]) oldest(tool string) wire.Approval {
	r.t.Helper()
	pending := r.run.Approvals()
	i := slices.IndexFunc(pending, func(a wire.Approval) bool { return a.Tool == tool })
	if i < 0 {
		r.t.Fatalf("no call of %s waits for a person\n%s", tool, r)
	}
	return pending[i]
}
